from datetime import datetime

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, AssetAlias, task
from airflow.timetables.interval import CronDataIntervalTimetable

with DAG("calls_typescript"):
    TriggerDagRunOperator(
        task_id="call", trigger_dag_id="typescript", conf={"n": 20}, logical_date="{{ logical_date }}",
        wait_for_completion=True, deferrable=True, poke_interval=0.05,
    )
    ExternalTaskSensor(task_id="sense", external_dag_id="typescript", external_task_id="publish", poke_interval=0.05)

with DAG("consumes", schedule=Asset("s3://lake/orders")):
    @task(outlets=[AssetAlias("reports")])
    def read(triggering_asset_events, outlet_events):
        [event] = triggering_asset_events[Asset("s3://lake/orders")]
        outlet_events[AssetAlias("reports")].add(Asset("s3://lake/report"), extra={"rows": event.extra["rows"] + 1})
        outlet_events[AssetAlias("reports")].add(Asset("s3://lake/undeclared"))
        return event.source_dag_id

    read()

with DAG("consumes_alias", schedule=AssetAlias("reports")):
    @task(inlets=[AssetAlias("reports")])
    def latest(inlet_events):
        event = inlet_events[AssetAlias("reports")][0]
        return [event.asset.uri, event.extra]

    latest()

with DAG(
    "daily", schedule=CronDataIntervalTimetable("0 6 * * *", "Europe/Oslo"), catchup=True,
    start_date=datetime(2024, 3, 29), end_date=datetime(2024, 3, 31),
):
    @task(wait_for_downstream=True)
    def interval(data_interval_start, data_interval_end, ti):
        earlier = ti.xcom_pull(task_ids="count", include_prior_dates=True, map_indexes=-1)
        return [(data_interval_end - data_interval_start).in_hours(), earlier]

    @task
    def count(result):
        return (result[1] or 0) + 1

    count(interval())

with DAG("narrow", max_active_tasks=1):
    @task
    def work(x):
        pass

    work.expand(x=[1, 2, 3])
