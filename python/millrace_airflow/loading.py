"""Runs a DAG file as Airflow's DagBag does, but lets its errors through whole."""

import contextlib
import importlib.util
import os
import sys
import traceback
from importlib.machinery import ModuleSpec

from airflow.dag_processing.dagbag import DagBag
from airflow.exceptions import AirflowClusterPolicySkipDag
from airflow.sdk import DAG
from airflow.sdk.definitions._internal.contextmanager import DagContext
from airflow.utils.file import get_unique_dag_module_name

from .channel import Json
from .pinned import Overlay

MAX_CAUSES = 5


def load_dags(overlay: Overlay, file: str) -> dict[str, DAG]:
    path = os.path.join(overlay.root, file)
    name = get_unique_dag_module_name(path)
    spec: ModuleSpec = overlay.spec_of(name, os.path.join(overlay.copies, file))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if overlay.root not in sys.path:
        sys.path.append(overlay.root)
    DagContext.current_autoregister_module_name = name
    assert spec.loader
    spec.loader.exec_module(module)
    DagContext.current_autoregister_module_name = None
    found = [value for value in vars(module).values() if isinstance(value, DAG)]
    bag = DagBag(collect_dags=False, load_op_links=False)
    # Of two with one id, the one that the file names wins.
    for dag in {id(dag): dag for dag in [*(dag for dag, _ in DagContext.autoregistered_dags), *found]}.values():
        dag.fileloc, dag.relative_fileloc = path, file
        dag.validate()
        with contextlib.suppress(AirflowClusterPolicySkipDag):
            bag.bag_dag(dag)
    return dict(sorted(bag.dags.items()))


def frames_of(error: BaseException, overlay: Overlay) -> list[Json]:
    """Innermost first, and the user's before the rest."""
    frames: list[Json] = []
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        own = None if frame.filename.startswith("<") else overlay.relative(frame.filename)
        place = {"function": frame.name, "file": own or frame.filename, "line": frame.lineno or 0, "own": bool(own)}
        frames.append({**place, "source": frame.line or ""} if own else place)
    if isinstance(error, SyntaxError) and error.filename and (own := overlay.relative(error.filename)):
        frames.insert(0, {"file": own, "line": error.lineno or 0, "own": True, "source": (error.text or "").strip()})
    return sorted(frames, key=lambda frame: not frame["own"])[:50]


def failure_of(error: BaseException, overlay: Overlay, depth: int = 0) -> Json:
    failure = {"name": type(error).__name__, "message": str(error), "frames": frames_of(error, overlay)}
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return {**failure, "cause": failure_of(cause, overlay, depth + 1)} if cause and depth < MAX_CAUSES else failure
