"""The dashboard behind Airflow's login and its permissions on DAGs. Airflow itself guards no route of a plugin."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from urllib.parse import quote, urlencode

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from airflow.configuration import conf
from airflow.models.dag import DagModel
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from driftline_airflow.connections import store_url
from driftline_airflow.dags import dag_id
from monitor_core.dashboard.api import Visiting
from monitor_core.dashboard.app import create_app
from monitor_core.store.database import Store

_opening = threading.Lock()
_router = APIRouter()


@dataclass(frozen=True, slots=True)
class AirflowViewer:
    """May see a monitor whose DAG they may read, and respond to its incidents if they may edit that DAG."""

    user: BaseUser

    @property
    def name(self) -> str:
        return self.user.get_name()

    def readable(self, monitors: Sequence[str]) -> list[str]:
        manager = get_auth_manager()
        if conf.getboolean("core", "multi_team"):
            # Only DAGs that exist: one that is gone has no team, and would be open to every team.
            allowed = manager.get_authorized_dag_ids(user=self.user)
        else:
            allowed = manager.filter_authorized_dag_ids(dag_ids=set(map(dag_id, monitors)), user=self.user)
        return [monitor for monitor in monitors if dag_id(monitor) in allowed]

    def may_edit(self, monitor: str) -> bool:
        details = DagDetails(id=dag_id(monitor), team_name=DagModel.get_team_name(dag_id(monitor)))
        return get_auth_manager().is_authorized_dag(method="PUT", details=details, user=self.user)


class AirflowGate:
    async def admit(self, request: Request) -> AirflowViewer:
        return AirflowViewer(await get_user(request, None, await bearer_scheme(request)))

    def sign_in(self, request: Request) -> str:
        back = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        login = f"{get_auth_manager().get_url_login()}?{urlencode({'next': back})}"
        return f'<a class="button primary" href="{escape(login)}">Sign in to Airflow</a>'


@_router.get("/dags/{dag}")
def _tab(visit: Visiting, dag: str) -> Response:
    """Airflow can fill in only the DAG's id. A DAG of the user's own that carries the tag gets the overview."""
    name = dag.removeprefix(dag_id(""))
    if name == dag:
        return RedirectResponse("../")
    visit.check(name)
    return RedirectResponse(f"../monitors/{quote(name, safe='')}")


@cache
def _opened() -> Store:
    return Store(store_url())


def _store() -> Store:
    with _opening:
        return _opened()


@cache
def application() -> FastAPI:
    return create_app(_store, AirflowGate(), airflow=_router)
