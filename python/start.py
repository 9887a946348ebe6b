"""Millrace starts this with the user's interpreter, of any version, so it checks before it imports."""

import json
import os
import sys

INSTALL = '"' + sys.executable + '" -m pip install "apache-airflow==3.3.*"'
OTHER = "Or set MILLRACE_PYTHON to an interpreter that has it."


def unfitness() -> str:
    """Why this interpreter cannot run DAGs, or nothing."""
    if sys.version_info[:2] < (3, 10):  # noqa: UP036 - the interpreter is the user's choice
        return "Airflow 3.3 needs Python 3.10 or later, and " + sys.executable + " is older. Set MILLRACE_PYTHON."
    from importlib.metadata import PackageNotFoundError, version

    for name in ("apache-airflow-core", "apache-airflow"):
        try:
            found = version(name)
        except PackageNotFoundError:
            continue
        if found.startswith("3.3."):
            return ""
        return f"Python DAGs need Airflow 3.3, and {sys.executable} has {found}. Install it with: {INSTALL}\n{OTHER}"
    return f"Python DAGs need Airflow 3.3, and {sys.executable} has no Airflow. Install it with: {INSTALL}\n{OTHER}"


if __name__ == "__main__":
    reason = unfitness()
    if reason:
        os.write(3, json.dumps({"type": "unfit", "reason": reason}).encode() + b"\n")
    else:
        from millrace_airflow.warm import serve

        serve(*sys.argv[1:])
