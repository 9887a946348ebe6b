import os
import signal
import time
from datetime import timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Variable, task
from airflow.sdk.configuration import conf


def note(name):
    def callback(context):
        key = f"{context['task'].task_id}.{name}" if name != "dag" else name
        Variable.set(key, Variable.get(key, "") + f"[{context.get('exception') or context['reason']}]")

    return callback


told = {"on_retry_callback": note("retry"), "on_failure_callback": note("failure"), "retry_delay": 0}

with DAG("failing", on_failure_callback=note("dag")):
    @task(retries=1, email="ops@example.com", email_on_retry=False, **told)
    def raises(ti):
        raise ValueError(f"try {ti.try_number}")

    @task(**told)
    def dies():
        os.kill(os.getpid(), signal.SIGKILL)

    @task(on_success_callback=lambda context: os._exit(1))
    def callback_dies():
        return 1

    @task(execution_timeout=timedelta(seconds=0.1))
    def stubborn():
        while True:
            try:
                time.sleep(60)
            except BaseException:
                pass

    raises(), dies(), callback_dies(), stubborn()


def check_conf(context):
    Variable.set("reversed", context["dag_run"].conf["password"][::-1])


with DAG("secret_conf", on_success_callback=check_conf):
    @task
    def settings():
        print(conf.get("smtp", "smtp_password"), conf.getjson("secrets", "backend_kwargs")["token"], conf.get("team", "db_password"))

    settings()

with DAG("shell"):
    BashOperator(task_id="sleep", bash_command="sleep 600 & echo $! > {{ dag_run.conf.fifo }}; wait")
