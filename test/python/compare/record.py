"""Runs DAG files with Airflow's own `dag.test()`, and writes what happened: one JSON file for each.

Usage: record.py <answers folder> <logical date> <ids to leave out, with commas> <DAG file>...
"""

import json
import os
import sqlite3
import sys
import time
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from airflow import settings
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
from airflow.models.hitl import HITLDetail
from airflow.models.taskinstance import TaskInstance
from airflow.models.trigger import handle_event_submit
from airflow.models.xcom import XComModel
from airflow.triggers.base import TriggerEvent
from airflow.utils.db import initdb
from airflow.utils.session import create_session
from sqlalchemy import select

DATABASE = os.path.join(os.environ["AIRFLOW_HOME"], "airflow.db")
TRIGGERED = {"example_trigger_controller_dag.py": "example_trigger_target_dag.py"}
plain_sleep = time.sleep


def sleep_or_answer(seconds: float) -> None:
    """`dag.test()` sleeps while it waits for a person, who here takes the defaults or else the first option."""
    if sys._getframe(1).f_code.co_name != "test":
        return plain_sleep(seconds)
    with create_session(scoped=False) as session:
        for instance in session.scalars(select(TaskInstance).where(TaskInstance.state == "awaiting_input")).unique():
            detail: Any = session.get_one(HITLDetail, instance.id)
            detail.chosen_options = detail.defaults or detail.options[:1]
            detail.params_input = {name: param["value"] for name, param in detail.params.items()}
            detail.responded_at = datetime.now(timezone.utc)
            detail.responded_by = {"id": "test", "name": "test"}
            handle_event_submit(TriggerEvent(detail.as_resume_event_payload()), task_instance=instance, session=session)
    return plain_sleep(seconds)


def load(path: Path) -> DagBag:
    return DagBag(path, bundle_path=path.parent, bundle_name="dags-folder")


def test(dag: Any, date: datetime) -> dict[str, Any]:
    run = dag.test(logical_date=date)
    tasks: dict[str, Any] = {}
    with create_session(scoped=False) as session:
        for one in session.scalars(select(TaskInstance).filter_by(dag_id=dag.dag_id, run_id=run.run_id)).unique():
            place = {"dag_id": one.dag_id, "run_id": one.run_id, "task_id": one.task_id, "map_index": one.map_index}
            xcoms = {xcom.key: xcom.value for xcom in session.scalars(select(XComModel).filter_by(**place)).unique()}
            tasks[f"{one.task_id}[{one.map_index}]"] = {"state": one.state, "xcoms": xcoms}
    return {"state": run.state, "tasks": tasks}


def main(answers: str, date: str, left_out: str, *files: str) -> None:
    initdb()
    DagBundlesManager().sync_bundles_to_db()
    time.sleep = sleep_or_answer  # type: ignore[assignment]
    with closing(sqlite3.connect(":memory:")) as empty, closing(sqlite3.connect(DATABASE)) as live:
        live.backup(empty)
        for path in map(Path, files):
            bag = load(path)
            others = [load(path.with_name(TRIGGERED[path.name]))] if path.name in TRIGGERED else []
            dags = {}
            for dag_id in sorted(set(bag.dags) - set(left_out.split(","))):
                if settings.Session:
                    settings.Session.remove()
                empty.backup(live)
                for one in (bag, *others):
                    sync_bag_to_db(one, "dags-folder", None)
                try:
                    dags[dag_id] = test(bag.dags[dag_id], datetime.fromisoformat(date))
                except Exception as error:
                    dags[dag_id] = {"error": repr(error)}
            answer = {"dags": dags, "error": next(iter(bag.import_errors.values()), None)}
            Path(answers, f"{path.name}.json").write_text(json.dumps(answer, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
