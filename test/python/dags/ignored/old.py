raise RuntimeError("This airflow dag is ignored.")
