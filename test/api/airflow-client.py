"""Drives a Millrace server through Airflow's official client, and fails on the first wrong answer."""
import json
import sys
from datetime import datetime, timezone

import airflow_client.client as airflow
from airflow_client.client.exceptions import ApiException

url, token = sys.argv[1:]
client = airflow.ApiClient(airflow.Configuration(host=url, access_token=token))
dags, runs, tasks = airflow.DAGApi(client), airflow.DagRunApi(client), airflow.TaskInstanceApi(client)
DAG = "sales_daily"


def same(actual, expected):
    assert actual == expected, f"expected {expected!r}, got {actual!r}"


def refused(status, call, *arguments):
    try:
        call(*arguments)
    except ApiException as error:
        return same(error.status, status)
    raise AssertionError(f"{call.__name__} was not refused")


def wait(run_id, dag=DAG, **options):
    # It gives one line as JSON, and several as text.
    answer = runs.wait_dag_run_until_finished(dag, run_id, interval=0.05, **options)
    return answer if isinstance(answer, dict) else json.loads(answer.splitlines()[-1])


def trigger(run_id, dag=DAG, **fields):
    return runs.trigger_dag_run(dag, airflow.TriggerDAGRunPostBody(dag_run_id=run_id, logical_date=None, **fields))


same(airflow.MonitorApi(client).get_health().scheduler.status, "healthy")
assert airflow.VersionApi(client).get_version().version

same([dag.dag_id for dag in dags.get_dags(tags=["sales_tag"]).dags], [DAG])
same(dags.get_dags(limit=1, order_by=["-dag_id"], dag_id_pattern="sales").total_entries, 3)
same(dags.patch_dag(DAG, airflow.DAGPatchBody(is_paused=True), update_mask=["is_paused"]).is_paused, True)
same([dag.dag_id for dag in dags.get_dags(paused=True).dags], [DAG])
same(dags.patch_dag(DAG, airflow.DAGPatchBody(is_paused=False)).is_paused, False)
same(dags.get_dag_details(DAG).params["region"]["value"], "eu")
same([task.task_id for task in airflow.TaskApi(client).get_tasks(DAG).tasks], ["extract", "load", "measure"])
assert "sales_daily" in airflow.DagSourceApi(client).get_dag_source(DAG).content
same(airflow.DagVersionApi(client).get_dag_versions(DAG).dag_versions[0].version_number, 1)
same(airflow.ImportErrorApi(client).get_import_errors().total_entries, 0)
refused(404, dags.get_dag, "nope")

same(trigger("first", conf={"region": "us"}, note="from Python").conf, {"region": "us"})
refused(409, trigger, "first")
refused(400, lambda: trigger("bad", conf={"region": "mars"}))
same(wait("first", result=["load", "measure"]), {"state": "success", "results": {"load": {"rows": 2}, "measure": [5, 5]}})
since = datetime(2020, 1, 1, tzinfo=timezone.utc)
listed = runs.get_dag_runs("~", state=["success"], run_type=["manual"], start_date_gte=since, order_by=["-start_date"])
same([(run.dag_run_id, run.note) for run in listed.dag_runs], [("first", "from Python")])

same({one.state.value for one in tasks.get_task_instances(DAG, "first").task_instances}, {"success"})
same(tasks.get_task_instance(DAG, "first", "load").try_number, 1)
same(tasks.get_mapped_task_instance(DAG, "first", "measure", 1).map_index, 1)
same(tasks.get_mapped_task_instances(DAG, "first", "measure").total_entries, 2)
same([line.event for line in tasks.get_log(DAG, "first", "extract", 1, full_content=True).content.actual_instance], ["extracting us"])
xcoms = airflow.XComApi(client)
same([entry.key for entry in xcoms.get_xcom_entries(DAG, "first", "extract").xcom_entries], ["return_value", "when"])
same(xcoms.get_xcom_entry(DAG, "load", "first", "return_value").actual_instance.value, {"rows": 2})

clearing = airflow.ClearTaskInstancesBody(dag_run_id="first", task_ids=[airflow.ClearTaskInstancesBodyTaskIdsInner("load")], only_failed=False)
same(tasks.post_clear_task_instances(DAG, clearing).total_entries, 1)
same(tasks.get_task_instance(DAG, "first", "load").state.value, "success")
clearing.dry_run = False
tasks.post_clear_task_instances(DAG, clearing)
same(wait("first")["state"], "success")
same([one.try_number for one in tasks.get_task_instance_tries(DAG, "first", "load").task_instances], [1, 2])
# Every valid task instance fits both of the client's models for this answer, which it refuses. So it is read raw.
same(runs.clear_dag_run_without_preload_content(DAG, "first", airflow.DAGRunClearBody()).json()["total_entries"], 4)
same(runs.clear_dag_run(DAG, "first", airflow.DAGRunClearBody(dry_run=False)).actual_instance.dag_run_id, "first")
same(wait("first")["state"], "success")
marked = tasks.patch_task_instance(DAG, "first", "load", airflow.PatchTaskInstanceBody(new_state="failed"))
same(marked.task_instances[0].state.value, "failed")
same(runs.patch_dag_run(DAG, "first", airflow.DAGRunPatchBody(state="success")).state.value, "success")

backfills = airflow.BackfillApi(client)
years = airflow.BackfillPostBody(dag_id=DAG, from_date=since, to_date=datetime(2021, 6, 1, tzinfo=timezone.utc))
same([one.logical_date.year for one in backfills.create_backfill_dry_run(years).backfills], [2020, 2021])
backfill = backfills.create_backfill(years)
same([one.id for one in backfills.list_backfills(DAG).backfills], [backfill.id])
same([wait(run.dag_run_id)["state"] for run in runs.get_dag_runs(DAG, run_type=["backfill"]).dag_runs], ["success"] * 2)
assert backfills.get_backfill(backfill.id).completed_at

assets = airflow.AssetApi(client)
asset = assets.get_assets().assets[0]
same(assets.create_asset_event(airflow.CreateAssetEventsBody(asset_id=asset.id, extra={"rows": 4})).extra, {"rows": 4})
same(assets.get_asset_events(source_run_id="first", limit=1).asset_events[0].created_dagruns[0].dag_id, "sales_report")

trigger("release", dag="sales_release")
while not (waiting := tasks.get_hitl_details("~", "~", response_received=False).hitl_details):
    pass
same(waiting[0].subject, "Ship it?")
tasks.update_hitl_detail("sales_release", "release", "sign_off", -1, airflow.UpdateHITLDetailPayload(chosen_options=["Approve"]))
same(wait("release", dag="sales_release", result=["ship"])["results"], {"ship": "shipped"})

variables = airflow.VariableApi(client)
same(variables.post_variable(airflow.VariableBody(key="team/region", value="eu", description="where")).value, "eu")
same(variables.patch_variable("team/region", airflow.VariableBody(key="team/region", value="us")).description, "where")
same(variables.post_variable(airflow.VariableBody(key="api_password", value="made-up")).value, "***")
same([(one.key, one.value) for one in variables.get_variables().variables], [("api_password", "***"), ("team/region", "us")])
variables.delete_variable("team/region")
refused(404, variables.get_variable, "team/region")

connections = airflow.ConnectionApi(client)
body = airflow.ConnectionBody(connection_id="warehouse", conn_type="postgres", host="db", password="made-up", var_schema="shop")
same(connections.post_connection(body).password, "***")
refused(409, connections.post_connection, body)
body.port = 5433
same(connections.patch_connection("warehouse", body).port, 5433)
same([one.var_schema for one in connections.get_connections().connections], ["shop"])
connections.delete_connection("warehouse")
refused(404, connections.get_connection, "warehouse")

pools = airflow.PoolApi(client)
same(pools.post_pool(airflow.PoolBody(name="db", slots=3)).open_slots, 3)
same(pools.patch_pool("db", airflow.PoolPatchBody(slots=5), update_mask=["slots"]).slots, 5)
same([pool.name for pool in pools.get_pools().pools], ["db", "default_pool"])
pools.delete_pool("db")
refused(404, pools.get_pool, "db")

same(airflow.EventLogApi(client).get_event_logs(event="trigger_dag_run").event_logs[0].run_id, "first")
same(airflow.DagStatsApi(client).get_dag_stats(dag_ids=[DAG]).total_entries, 1)
assert airflow.ProviderApi(client).get_providers().providers
runs.delete_dag_run(DAG, "first")
refused(404, runs.get_dag_run, DAG, "first")
print("done")
