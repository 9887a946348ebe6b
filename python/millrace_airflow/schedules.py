"""What starts a DAG's runs: time, assets, or both."""

from datetime import datetime, timedelta, timezone
from typing import Any

from airflow.sdk import DAG
from airflow.sdk.configuration import conf
from airflow.sdk.definitions.asset import Asset, AssetAlias, AssetAll, AssetAny, AssetNameRef, AssetUriRef
from airflow.serialization.encoders import coerce_to_core_timetable

from .assets import alias_uri
from .channel import Json, milliseconds
from .refusals import subject_of, unsupported

# The task SDK declares each timetable, and Airflow's core has another class of the same name.
OWN_MODULES = ("airflow.sdk.definitions.timetables.", "airflow.timetables.")


def kind_of(timetable: object) -> str:
    kind = type(timetable)
    return kind.__name__ if kind.__module__.startswith(OWN_MODULES) else f"{kind.__module__}.{kind.__name__}"


def field(timetable: object, name: str) -> Any:
    return getattr(timetable, name if hasattr(timetable, name) else f"_{name}")


def zone_name(subject: str, zone: Any) -> str:
    name = zone if isinstance(zone, str) else getattr(zone, "key", None) or zone.tzname(None)
    if not name:
        raise unsupported(subject, f"the time zone {zone!r}", "Name it, as in pendulum.timezone('Europe/Oslo').")
    return "UTC" if name == "+00:00" else str(name)


def timetable_of(subject: str, timetable: Any) -> Json | None:
    def span(name: str) -> int:
        value = field(timetable, name)
        if not isinstance(value, timedelta):
            raise unsupported(subject, f"a schedule with {value!r}", "Use a timedelta or a cron expression.")
        return milliseconds(value)

    match kind_of(timetable):
        case "NullTimetable" | "AssetTriggeredTimetable" | "PartitionedAssetTimetable" | "PartitionedAtRuntime":
            return None
        case "OnceTimetable":
            return {"kind": "once"}
        case "CronTriggerTimetable" | "CronPartitionTimetable":
            if field(timetable, "run_immediately") is not False:
                raise unsupported(subject, "run_immediately", "Trigger its first run by hand.")
            return {"kind": "cron_trigger", "cron": field(timetable, "expression"), "intervalMs": span("interval")}
        case "CronDataIntervalTimetable":
            return {"kind": "cron_data_interval", "cron": field(timetable, "expression")}
        case "DeltaTriggerTimetable":
            return {"kind": "delta_trigger", "deltaMs": span("delta"), "intervalMs": span("interval")}
        case "DeltaDataIntervalTimetable":
            return {"kind": "delta_data_interval", "deltaMs": span("delta")}
        case other:
            raise unsupported(subject, f"the timetable {other}", "Use a cron expression, a timedelta or assets.")


def bounds_of(dag: DAG, scheduled: bool) -> tuple[datetime | None, datetime | None]:
    """Airflow schedules from the earliest start of the DAG and its tasks, and leaves out tasks outside their own."""
    start = min(filter(None, [dag.start_date, *(task.start_date for task in dag.tasks)]), default=None)
    ends = [dag.end_date, *(task.end_date for task in dag.tasks)]
    end = max(filter(None, ends), default=None)
    for task in dag.tasks if scheduled else ():
        late = task.start_date and task.start_date != start
        if late and task.start_date and (dag.catchup or task.start_date > datetime.now(timezone.utc)):
            raise unsupported(subject_of(task), "a later start_date than its DAG's", "Skip it with a short circuit.")
        if task.end_date and any(other.end_date is None or other.end_date > task.end_date for other in dag.tasks):
            raise unsupported(subject_of(task), "an earlier end_date than other tasks", "Skip it with a short circuit.")
    return start, end


def schedule_of(dag: DAG) -> Json:
    subject = f'DAG "{dag.dag_id}"'
    table: Any = dag.timetable
    if kind_of(table) == "AssetOrTimeSchedule":
        table = table.timetable
    timetable = timetable_of(subject, table)
    if "Partition" in kind_of(table):
        if table is not dag.timetable:
            raise unsupported(subject, f"AssetOrTimeSchedule with {kind_of(table)}")
        # Airflow refuses here a mapper or a window that no plugin has registered.
        coerce_to_core_timetable(table)
    zone = field(table, "timezone") if timetable and "cron" in timetable else dag.timezone
    start, end = bounds_of(dag, timetable is not None)
    bounds = {"start": milliseconds(start), "end": milliseconds(end)}
    return {"timetable": timetable, "timezone": zone_name(subject, zone), "catchup": dag.catchup, **bounds}


class Assets:
    """Collects the assets that one DAG names."""

    def __init__(self, dag: DAG, neighbours: list[DAG]) -> None:
        self.neighbours = neighbours
        self.subject = f'DAG "{dag.dag_id}"'
        self.specs: dict[str, Json] = {}

    def uri_of(self, asset: object) -> str:
        if isinstance(asset, AssetUriRef):
            return asset.uri
        if isinstance(asset, AssetNameRef):
            outlets = (one for dag in self.neighbours for task in dag.tasks for one in task.outlets)
            for outlet in outlets:
                if isinstance(outlet, Asset) and outlet.name == asset.name:
                    return outlet.uri
            what = f'a schedule on Asset.ref(name="{asset.name}") that its file does not produce'
            raise unsupported(self.subject, what, "Refer to it by uri.")
        if not isinstance(asset, Asset | AssetAlias):
            raise unsupported(self.subject, f"a schedule on {type(asset).__name__}")
        if isinstance(asset, Asset) and asset.access_control.producer_teams and conf.getboolean("core", "multi_team"):
            raise unsupported(self.subject, f'access_control on the asset "{asset.name}"')
        uri = asset.uri if isinstance(asset, Asset) else alias_uri(asset.name)
        self.specs[uri] = {"uri": uri, "name": asset.name, "group": asset.group}
        return uri

    def condition_of(self, condition: object) -> Any:
        if isinstance(condition, AssetAll | AssetAny):
            return {"all" if isinstance(condition, AssetAll) else "any": [*map(self.condition_of, condition.objects)]}
        if isinstance(condition, Asset) and condition.watchers:
            instead = "Post its events through the API, or produce it from a sensor."
            raise unsupported(self.subject, f'an AssetWatcher on "{condition.name}"', instead)
        return self.uri_of(condition)

    def consumed_by(self, dag: DAG) -> Any:
        if kind_of(dag.timetable) not in (
            "AssetTriggeredTimetable",
            "AssetOrTimeSchedule",
            "PartitionedAssetTimetable",
        ):
            return None
        condition = self.condition_of(dag.timetable.asset_condition)
        return None if condition in ({"all": []}, {"any": []}) else condition
