"""Puts the dashboard in Airflow's UI: an entry in the menu, and a tab on each monitor's DAG."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin

_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Cpath fill='none' "
    "stroke='%237a8699' stroke-width='1.5' stroke-linejoin='round' d='M1 10.5h4l2-7 2.5 9 1.5-4h4'/%3E%3C/svg%3E"
)


class Dashboard:
    """Every Airflow process loads the plugin, tasks too, so the application is only imported by its first request."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from driftline_airflow.ui import application

        await application()(scope, receive, send)


class DriftlinePlugin(AirflowPlugin):
    name = "driftline"

    def __init__(self) -> None:
        self.fastapi_apps = [{"name": "Driftline", "app": Dashboard(), "url_prefix": "/driftline"}]
        # Relative addresses hold where Airflow is served under a path.
        self.external_views = [
            {"name": "Driftline", "href": "driftline/", "destination": "nav", "url_route": "driftline", "icon": _ICON},
            {
                "name": "Driftline",
                "href": "driftline/dags/{DAG_ID}",
                "destination": "dag",
                "url_route": "driftline-monitor",
                "applies_to": {"dag.tags.name": ["driftline"]},
            },
        ]
