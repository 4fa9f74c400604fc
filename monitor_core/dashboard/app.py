"""The web application: the API and the pages, all behind one gate."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException as RoutingError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor_core.dashboard import api, page
from monitor_core.dashboard.access import COOKIE, Gate, TokenGate, refuse_cross_site
from monitor_core.dashboard.records import Json, NotFoundError
from monitor_core.errors import ConfigError, DriftlineError
from monitor_core.store.database import Store

MOST_BODY_BYTES = 16_384
PAGES = ("/", "/incidents", "/monitors/{name}")

_SESSION_SECONDS = 30 * 86_400
_TITLES = {401: "Sign in", 403: "Not allowed", 404: "Not found"}


def create_app(store: Callable[[], Store], gate: Gate, *, airflow: APIRouter | None = None) -> FastAPI:
    """`store` is called for each request, and gives the same open store each time. `airflow` has its own routes."""

    async def admit(request: Request) -> None:
        request.state.viewer = await gate.admit(request)

    def show(request: Request, visit: api.Visiting) -> Response:
        if name := request.path_params.get("name"):
            visit.check(name)
        # A relative root holds behind any proxy and under any prefix.
        boot: Json = {"root": "../" if name else "./", "airflow": airflow is not None}
        return HTMLResponse(page.document("Driftline", boot))

    def refuse(request: Request, error: Exception) -> Response:
        status, text = _failure(error)
        headers = error.headers if isinstance(error, RoutingError) else None
        if "text/html" not in request.headers.get("accept", ""):
            return JSONResponse({"error": text}, status, headers)
        action = gate.sign_in(request) if status == 401 else ""
        return HTMLResponse(page.notice(_TITLES.get(status, "That did not work"), text, action), status, headers)

    # The generated documentation's routes would stand outside the gate.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.store = store
    pages = APIRouter()
    for path in PAGES:
        pages.add_api_route(path, show)
        if isinstance(gate, TokenGate):
            app.add_api_route(path, _sign_in(gate), methods=["POST"], dependencies=[Depends(refuse_cross_site)])
    for router in filter(None, (api.router, pages, airflow)):
        app.include_router(router, dependencies=[Depends(admit)])
    for kind in (RoutingError, RequestValidationError, DriftlineError):
        app.add_exception_handler(kind, refuse)
    app.add_middleware(_Guard)
    return app


def _sign_in(gate: TokenGate) -> Callable[[Request], Any]:
    async def sign_in(request: Request) -> Response:
        """The form posts to the page that was asked for, so a link from an alert survives signing in."""
        given = parse_qs((await request.body()).decode(errors="replace")).get("token", [""])[0]
        if not gate.accepts(given):
            raise HTTPException(401, "That is not the token. Try again.")
        response = RedirectResponse(f"?{request.url.query}", 303)
        is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        response.set_cookie(COOKIE, gate.session, _SESSION_SECONDS, secure=is_secure, httponly=True, samesite="lax")
        return response

    return sign_in


def _failure(error: Exception) -> tuple[int, str]:
    if isinstance(error, RoutingError):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 400, " ".join(f"{one['loc'][-1]}: {one['msg']}." for one in error.errors())
    return 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, ConfigError) else 503, str(error)


class _Guard:
    """Bounds a request's body, which is read before the gate is asked, and gives each response its headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def bounded() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MOST_BODY_BYTES:
                raise HTTPException(413, f"A request holds at most {MOST_BODY_BYTES:,} bytes.")
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {
                        "Content-Security-Policy": f"{page.security_policy(served=True)}; frame-ancestors 'self'",
                        "X-Content-Type-Options": "nosniff",
                        "Referrer-Policy": "same-origin",
                        "Cache-Control": "no-store",
                    }
                )
            await send(message)

        await self._app(scope, bounded, with_headers)
