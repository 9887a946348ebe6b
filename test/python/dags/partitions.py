from datetime import datetime

from airflow.sdk import (
    DAG, Asset, CronPartitionTimetable, DayWindow, FanOutMapper, IdentityMapper, MinimumCount,
    PartitionedAssetTimetable, RollupMapper, SegmentWindow, StartOfDayMapper, task,
)

hours, days = Asset("s3://lake/hours"), Asset("s3://lake/days")


@task
def which(dag_run, triggering_asset_events):
    events = [event for some in triggering_asset_events.values() for event in some]
    return [dag_run.partition_key, str(dag_run.partition_date), sorted(event.partition_key for event in events)]


with DAG(
    "hourly", schedule=CronPartitionTimetable("0 * * * *", timezone="UTC", run_offset=-1), catchup=True,
    start_date=datetime(2024, 1, 1, 23), end_date=datetime(2024, 1, 2, 1),
):
    which.override(outlets=[hours])()

rollup = RollupMapper(upstream_mapper=StartOfDayMapper(), window=DayWindow(), wait_policy=MinimumCount(2))
with DAG("rolled_up", schedule=PartitionedAssetTimetable(assets=hours, default_partition_mapper=rollup)):
    which.override(outlets=[days])()

fan = FanOutMapper(upstream_mapper=IdentityMapper(), window=SegmentWindow(["eu", "us"]), downstream_mapper=IdentityMapper())
with DAG("fanned_out", schedule=PartitionedAssetTimetable(assets=days, default_partition_mapper=fan)):
    which()

with DAG("unpartitioned", schedule=hours):
    which()
