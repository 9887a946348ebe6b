"""Whatever would make Airflow schedule a DAG otherwise than Millrace can is refused, by name."""

import os
import re
from pathlib import Path
from typing import Any

import attrs
from airflow.sdk import DAG, BaseOperator
from airflow.sdk.configuration import conf


class Unsupported(Exception):  # noqa: N818 - reads as a verdict
    """Its message is the file's import error."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Millrace carries these out, or they act inside the task's process, or they only describe.
DAG_OPTIONS = words("""
    dag_id description default_args start_date end_date timezone schedule timetable catchup max_active_tasks
    max_active_runs dagrun_timeout on_success_callback on_failure_callback has_on_success_callback
    has_on_failure_callback params is_paused_upon_creation tags template_searchpath template_undefined
    user_defined_macros user_defined_filters jinja_environment_kwargs render_template_as_native_obj doc_md owner_links
    auto_register dag_display_name task_dict task_group fileloc relative_fileloc partial edge_info last_loaded
    sla_miss_callback
""")
TASK_OPTIONS = words("""
    task_id owner email email_on_retry email_on_failure retries retry_delay retry_exponential_backoff max_retry_delay
    retry_policy start_date end_date depends_on_past ignore_first_depends_on_past wait_for_downstream params
    default_args priority_weight weight_rule queue pool pool_slots execution_timeout on_execute_callback
    on_failure_callback on_success_callback on_retry_callback on_skipped_callback trigger_rule resources
    map_index_template max_active_tis_per_dag max_active_tis_per_dagrun executor_config do_xcom_push multiple_outputs
    inlets outlets task_group doc doc_md doc_json doc_yaml doc_rst logger_name allow_nested_operators
    render_template_as_native_obj is_setup is_teardown template_fields template_ext template_fields_renderers
    deserialization_allowed_class_fields operator_extra_links ui_color ui_fgcolor partial overwrite_rtif_after_execution
    start_trigger_args start_from_trigger shallow_copy_attrs
""")
INSTEAD = {
    "access_control": "Give people grants in Millrace.",
    "deadline": "Use dagrun_timeout with on_failure_callback.",
    "executor": "Use queue to choose where it runs.",
    "run_as_user": "Run a worker as that user, and send the task to its queue.",
}
POD_SETTINGS = ("pod_override", "pod_template_file", "KubernetesExecutor")

RENAMED = {
    "schedule_interval": "Airflow 3 calls it schedule.",
    "timetable": "Airflow 3 takes it as schedule.",
    "concurrency": "Airflow 3 calls it max_active_tasks.",
    "task_concurrency": "Airflow 3 calls it max_active_tis_per_dag.",
    "execution_date": "Airflow 3 calls it logical_date.",
    "provide_context": "Airflow 3 always provides the context: remove it.",
    "default_view": "Airflow 3 has no such option: remove it.",
    "orientation": "Airflow 3 has no such option: remove it.",
    "days_ago": "Airflow 3 has no days_ago: give a fixed start_date.",
    "apply_defaults": "Airflow 3 applies defaults by itself: remove it.",
    "none_failed_or_skipped": "Airflow 3 calls it none_failed_min_one_success.",
    "airflow.operators.dummy": "Airflow 3 has EmptyOperator, in airflow.providers.standard.operators.empty.",
    "airflow.operators.dummy_operator": "Airflow 3 has EmptyOperator, in airflow.providers.standard.operators.empty.",
    "airflow.operators.bash_operator": "Airflow 3 calls it airflow.providers.standard.operators.bash.",
    "airflow.operators.python_operator": "Airflow 3 calls it airflow.providers.standard.operators.python.",
    "airflow.operators.subdag": "Airflow 3 has TaskGroup in its place.",
    "airflow.providers.postgres.operators": "Airflow 3 has SQLExecuteQueryOperator, in the common.sql provider.",
}


def advice_for(error: BaseException) -> str:
    """The new name of what an error names, if that is Airflow 2's."""
    known = (RENAMED[name] for name in re.findall(r"'([\w.]+)'", str(error)) if name in RENAMED)
    advice = next(known, None)
    return f"\n{advice}" if advice else ""


def unsupported(subject: str, what: str, instead: str = "") -> Unsupported:
    return Unsupported(f"{subject} uses {what}, which Millrace does not support. {instead}".strip())


def subject_of(task: Any) -> str:
    return f'The task "{task.task_id}" of DAG "{task.dag_id}"'


def check_options(subject: str, holder: object, options: set[str]) -> None:
    for name in sorted(options):
        if not name.startswith("_") and getattr(holder, name, None):
            raise unsupported(subject, name, INSTEAD.get(name, ""))


def check_dag(dag: DAG) -> None:
    check_options(f'DAG "{dag.dag_id}"', dag, {field.name for field in attrs.fields(DAG)} - DAG_OPTIONS)


def check_task(task: Any) -> None:
    subject = subject_of(task)
    check_options(subject, task, set(BaseOperator.__annotations__) - TASK_OPTIONS)
    if conf.get("core", "default_impersonation", fallback=None):
        raise unsupported(subject, "default_impersonation", "Run Millrace as that user, and unset it.")
    for name in POD_SETTINGS:
        if name in (task.executor_config or {}):
            raise unsupported(subject, f"executor_config with {name}", "Use queue to choose where it runs.")
    if task.start_from_trigger and getattr(task, "operator_class", type(task)).execute is BaseOperator.execute:
        raise unsupported(subject, "start_from_trigger with no execute method", "Defer from execute.")
    if sum(1 for _ in task.iter_mapped_task_groups()) + task.is_mapped > 1:
        raise unsupported(subject, "mapping inside a mapped group")


def check_ignore_syntax(root: str, file: str) -> None:
    ignoring = any(os.path.exists(os.path.join(root, folder, ".airflowignore")) for folder in Path(file).parents)
    if ignoring and conf.get("core", "dag_ignore_file_syntax") != "glob":
        raise unsupported(".airflowignore", "dag_ignore_file_syntax = regexp", "Rewrite it as globs, and unset that.")
