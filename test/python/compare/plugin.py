"""Loaded by both sides. It registers what the examples expect of plugins, and makes their random numbers repeat."""

import random
from typing import Any

from airflow.example_dags.plugins.business_day_window import *  # noqa: F403
from airflow.example_dags.plugins.custom_partition_mapper import *  # noqa: F403
from airflow.example_dags.plugins.custom_partition_timetable import *  # noqa: F403
from airflow.example_dags.plugins.decreasing_priority_weight_strategy import *  # noqa: F403
from airflow.example_dags.plugins.workday import *  # noqa: F403
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin


class Seeder:
    @hookimpl
    def on_task_instance_running(self, previous_state: Any, task_instance: Any) -> None:
        random.seed(f"{task_instance.task_id} {task_instance.map_index}")


class SeedPlugin(AirflowPlugin):
    name = "seed"
    listeners = [Seeder()]  # noqa: RUF012 - as Airflow declares it
