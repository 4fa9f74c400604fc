# Airflow, Driftline's store and a mail catcher. The secrets come from .env; docs/deployment.md says how to make it.
name: driftline

x-airflow: &airflow
  build: .
  environment: &environment
    AIRFLOW__API__BASE_URL: ${AIRFLOW_URL:-http://localhost:8080}
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?Make .env first}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?Make .env first}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?Make .env first}
    AIRFLOW__CORE__LOAD_EXAMPLES: "False"
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${AIRFLOW_DB_PASSWORD:?Make .env first}@postgres:5432/airflow
    AIRFLOW_CONN_DRIFTLINE_STORE: postgres://driftline:${STORE_PASSWORD:?Make .env first}@postgres:5432/driftline
    AIRFLOW_CONN_MAIL: smtp://mail:1025?disable_ssl=true
    AIRFLOW_CONN_WAREHOUSE: &warehouse postgres://warehouse:${WAREHOUSE_PASSWORD:?Make .env first}@postgres:5432/warehouse
    # Driftline's key must outlast the containers and stay out of the databases, as the Fernet key does.
    DRIFTLINE_KEY: ${FERNET_KEY:?Make .env first}
  volumes:
    - ./dags:/opt/airflow/dags:ro
    - logs:/opt/airflow/logs
  depends_on:
    init: {condition: service_completed_successfully}
  restart: unless-stopped

x-pace: &pace {interval: 30s, timeout: 30s, retries: 5, start_period: 90s}

services:
  postgres:
    image: postgres:16
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Make .env first}
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that runs the script above listens on a socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      retries: 20
    restart: unless-stopped

  mail:
    image: axllent/mailpit:v1.21
    ports: ["127.0.0.1:8025:8025"]
    healthcheck:
      <<: *pace
      test: [CMD, /mailpit, readyz]
    restart: unless-stopped

  init:
    <<: *airflow
    # The second command loads the logs that the example monitor reads.
    command: [bash, -c, "airflow db migrate && python -m monitor_core.demo.warehouse"]
    environment:
      <<: *environment
      WAREHOUSE_URL: *warehouse
    depends_on:
      postgres: {condition: service_healthy}
    restart: "no"

  api-server:
    <<: *airflow
    command:
      - bash
      - -c
      - >-
        printf '{"admin": "%s"}' "$$ADMIN_PASSWORD" > "$$AIRFLOW_HOME/simple_auth_manager_passwords.json.generated"
        && exec airflow api-server
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?Make .env first}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *pace
      test: [CMD, curl, --fail, "http://localhost:8080/api/v2/monitor/health"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    depends_on:
      api-server: {condition: service_healthy}
    healthcheck:
      <<: *pace
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *pace
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *pace
      test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]

configs:
  databases:
    content: |
      CREATE USER airflow PASSWORD '${AIRFLOW_DB_PASSWORD:?Make .env first}';
      CREATE DATABASE airflow OWNER airflow;
      CREATE USER driftline PASSWORD '${STORE_PASSWORD:?Make .env first}';
      CREATE DATABASE driftline OWNER driftline;
      CREATE USER warehouse PASSWORD '${WAREHOUSE_PASSWORD:?Make .env first}';
      CREATE DATABASE warehouse OWNER warehouse;

volumes:
  logs:
  postgres:
