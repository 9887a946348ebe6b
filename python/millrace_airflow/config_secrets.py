"""The secrets in Airflow's own settings, for Millrace to mask in every job."""

import configparser
import contextlib
import json
import os
import re
from collections.abc import Iterator

from airflow.sdk._shared.configuration.exceptions import AirflowConfigException
from airflow.sdk.configuration import conf

from .supervisor import secrets_in

# For options that Airflow does not know, such as a team's own, and a backend's arguments given one by one.
SECRET_OPTION = re.compile(r"(password|secret|token|api_key)$|backend_kwarg__")


def secret_options() -> set[tuple[str, str]]:
    in_file = {(section, key) for section in conf.sections() for key in conf.options(section)}
    variables = (re.fullmatch(r"airflow__(.+?)__(.+)", name.lower()) for name in os.environ)
    options = in_file | {(match[1], match[2]) for match in variables if match}
    return {*conf.sensitive_config_values, *(option for option in options if SECRET_OPTION.search(option[1]))}


def config_secrets() -> Iterator[str]:
    for section, key in secret_options():
        with contextlib.suppress(AirflowConfigException, configparser.Error, json.JSONDecodeError):
            value = conf.get(section, key, fallback="", suppress_warnings=True) or ""
            if value.lower() != "false" and value != conf.get_default_value(section, key):
                yield from secrets_in(value, None)
                yield from secrets_in(json.loads(value), None)
