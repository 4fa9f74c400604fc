FROM apache/airflow:slim-3.4.1-python3.12

COPY --chown=airflow:root pyproject.toml requirements.lock README.md /tmp/driftline/
COPY --chown=airflow:root monitor_core /tmp/driftline/monitor_core
COPY --chown=airflow:root plugins /tmp/driftline/plugins
RUN pip install --no-cache-dir --constraint /tmp/driftline/requirements.lock "/tmp/driftline[all]"
