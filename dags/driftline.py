"""One Airflow DAG for each monitor file in monitors/."""

from pathlib import Path

from driftline_airflow.dags import monitor_dags

monitor_dags(Path(__file__).parent / "monitors")
