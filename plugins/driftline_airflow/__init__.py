"""Driftline in Airflow: the DAG factory in `dags`, connections, and the pages inside the Airflow UI."""
