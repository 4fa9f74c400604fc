"""Turns Airflow's connections into URLs, and says which store a deployment uses."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import sqlalchemy as sa
from airflow.sdk import Connection, conf
from airflow.sdk.exceptions import AirflowException, AirflowNotFoundException

from monitor_core.errors import ConfigError
from monitor_core.secrets import remember, remember_url

STORE_CONNECTION = "driftline_store"

# These extras steer Airflow's own hooks, and a driver would refuse them.
_HOOK_EXTRAS = frozenset(
    {
        "aws_conn_id",
        "azure_conn_id",
        "cluster-identifier",
        "cursor",
        "iam",
        "redshift",
        "redshift-serverless",
        "sqlalchemy_query",
        "sqlalchemy_scheme",
        "workgroup-name",
    }
)
_PLAIN_SMTP_PORTS = (25, 587)
# Channels are served side by side, and a task has one line to its supervisor.
_one_at_a_time = threading.Lock()


def connection_url(connection_id: str) -> str:
    """A SQLAlchemy, smtp(s):// or webhook URL with the connection's extras. From now on its secrets are masked."""
    if (url := _url(connection_id)) is None:
        raise ConfigError(f"There is no Airflow connection {connection_id!r}. Add it under Admin, Connections.")
    return url


def store_url() -> str:
    """DRIFTLINE_STORE, else the connection `driftline_store`, else a SQLite file in Airflow's home."""
    if url := os.environ.get("DRIFTLINE_STORE") or _url(STORE_CONNECTION):
        return url
    executors = conf.get("core", "executor")
    # A Kubernetes worker is told that its executor is the local one.
    is_pod = bool(os.environ.get("AIRFLOW_IS_K8S_EXECUTOR_POD"))
    if is_pod or not all(name.strip().endswith("LocalExecutor") for name in executors.replace(";", ",").split(",")):
        raise ConfigError(
            f"Under {'KubernetesExecutor' if is_pod else executors} each worker would get a SQLite store of its own. "
            f"Name a PostgreSQL database in the Airflow connection {STORE_CONNECTION!r}, or in DRIFTLINE_STORE."
        )
    return str(Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser() / "driftline.db")


def _url(connection_id: str) -> str | None:
    with _one_at_a_time:
        if (connection := _find(connection_id)) is None:
            return None
        remember(connection.password or "")
        kind = (connection.conn_type or "").lower()
        if kind in ("smtp", "smtps", "email"):
            url = _mail_server(connection)
        elif kind in ("slackwebhook", "http", "https") or (kind == "generic" and "://" in (connection.password or "")):
            url = _webhook(connection)
        else:
            url = _database(connection, kind).render_as_string(hide_password=False)
    remember_url(url)
    return url


def _find(connection_id: str) -> Any:
    with suppress(AirflowNotFoundException):
        return Connection.get(connection_id)
    # For the plain command the SDK leaves Airflow's database out. A task is barred from it, and there may be none.
    with suppress(RuntimeError, sa.exc.SQLAlchemyError):
        from airflow.secrets.metastore import MetastoreBackend

        return MetastoreBackend().get_connection(connection_id)
    return None


def _mail_server(connection: Any) -> str:
    """As for Airflow's SMTP hook, TLS is implicit unless `disable_ssl` is set; but never on a port for STARTTLS."""
    extras = connection.extra_dejson
    is_plain = str(extras.get("disable_ssl")).lower() in ("true", "1") or connection.port in _PLAIN_SMTP_PORTS
    login = ""
    if connection.login and connection.password:
        login = f"{quote(connection.login, safe='')}:{quote(connection.password, safe='')}@"
    port = f":{connection.port}" if connection.port else ""
    sender = f"?{urlencode({'from': extras['from_email']})}" if extras.get("from_email") else ""
    return f"{'smtp' if is_plain else 'smtps'}://{login}{connection.host or ''}{port}{sender}"


def _webhook(connection: Any) -> str:
    """The whole URL may stand as the password. Else Slack's token is the password, and any other path is the schema."""
    secret: str = (connection.password or "").strip()
    if "://" in secret:
        return secret
    is_slack = connection.conn_type == "slackwebhook"
    scheme, path = "https" if is_slack else connection.conn_type, connection.schema or ""
    if path in ("http", "https"):
        scheme, path = path, ""
    host = connection.host or ("hooks.slack.com/services" if is_slack else "")
    parts = urlsplit(host if "://" in host else f"{scheme}://{host}")
    place = f"{parts.netloc}:{connection.port}" if connection.port and not parts.port else parts.netloc
    steps = (parts.path, path, secret if is_slack else "")
    # A URL that was given as the connection's URI has its query among the extras.
    query = parts.query or (urlencode(connection.extra_dejson) if path else "")
    whole_path = "".join(f"/{step.strip('/')}" for step in steps if step)
    return parts._replace(netloc=place, path=whole_path, query=query).geturl()


def _database(connection: Any, kind: str) -> sa.URL:
    if kind in ("sqlite", "duckdb"):
        return sa.URL.create(kind, database=connection.host or connection.schema)
    extras = connection.extra_dejson
    is_postgresql = kind in ("postgres", "postgresql")
    # Only a provider knows what its extras mean, and how to get a token.
    from_provider = _providers_url(connection) if extras.get("iam") or not is_postgresql else None
    if from_provider and not is_postgresql:
        return from_provider
    url = from_provider or sa.URL.create(
        extras.get("sqlalchemy_scheme") or ("postgresql" if is_postgresql else kind),
        connection.login or None,
        connection.password or None,
        connection.host or None,
        connection.port,
        connection.schema or None,
    )
    options = {key: value for key, value in extras.items() if key not in _HOOK_EXTRAS}
    options |= extras.get("sqlalchemy_query", {})
    return url.update_query_dict({key: str(value) for key, value in options.items() if value not in (None, "")})


def _providers_url(connection: Any) -> sa.URL | None:
    try:
        hook = connection.get_hook()
    except AirflowException:
        return None
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise ConfigError(
            f"The Airflow connection {connection.conn_id!r} has the type {connection.conn_type}, which is neither a "
            "SQL database, smtp, slackwebhook nor http."
        )
    try:
        return sa.make_url(hook.sqlalchemy_url)
    except NotImplementedError:
        return sa.make_url(hook.get_uri())
