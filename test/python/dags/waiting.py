from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import ApprovalOperator, HITLOperator
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.sdk import DAG, Param, task
from helpers.waits import Wait

with DAG("sensors"):
    @task.sensor(mode="reschedule", poke_interval=0.05)
    def third_time(task_reschedule_count):
        return task_reschedule_count == 2

    @task.sensor(mode="reschedule", poke_interval=0.05, timeout=0.01, retries=3)
    def never():
        return False

    third_time()
    never()
    FileSensor(task_id="gives_up", filepath="/no/such/file", deferrable=True, timeout=0.2, soft_fail=True)

with DAG("deferrals"):
    for word in ("one", "crash", "end"):
        Wait(task_id=word, word=word)
    Wait(task_id="secret", word="{{ conn.api.password }}")

with DAG("approvals"):
    ApprovalOperator(task_id="approve", subject="Ship?") >> EmptyOperator(task_id="ship")
    HITLOperator(task_id="choose", subject="Which?", options=["a", "b"], params={"why": Param("", type="string")})
    HITLOperator(task_id="late", subject="Any?", options=["a", "b"], defaults="b", response_timeout=timedelta(seconds=0.1))
