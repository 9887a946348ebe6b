"""Loads Airflow DAG files and runs their tasks for Millrace, which does all of the scheduling."""
