"""Who may see and change what. Airflow brings its own rules; those here are for `driftline serve`."""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from monitor_core.actors import system_user
from monitor_core.config.channels import is_loopback

COOKIE = "driftline_session"


class Viewer(Protocol):
    """Someone who has been let in."""

    @property
    def name(self) -> str: ...

    def readable(self, monitors: Sequence[str]) -> list[str]: ...

    def may_edit(self, monitor: str) -> bool: ...


class Gate(Protocol):
    async def admit(self, request: Request) -> Viewer:
        """The request's viewer, or an HTTPException."""

    def sign_in(self, request: Request) -> str:
        """HTML that leads a stranger to sign in."""


@dataclass(frozen=True, slots=True)
class Owner:
    """May do everything."""

    name: str

    def readable(self, monitors: Sequence[str]) -> list[str]:
        return list(monitors)

    def may_edit(self, monitor: str) -> bool:
        return True


class LoopbackGate:
    """Lets in whoever can reach the port, but not a web page that points its own host name at this machine."""

    async def admit(self, request: Request) -> Viewer:
        with suppress(ValueError):
            if is_loopback(urlsplit(f"//{request.headers.get('host', '')}").hostname or ""):
                return Owner(system_user())
        raise HTTPException(403, "Open the dashboard as localhost, or serve it with a token.")

    def sign_in(self, request: Request) -> str:
        return ""


class TokenGate:
    """Programs send the token as a bearer; browsers trade it for a cookie."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()
        # Cookies go to every port of a host, so this one is not the token itself.
        self.session = hmac.new(self._token, b"session", "sha256").hexdigest()

    def accepts(self, token: str) -> bool:
        return hmac.compare_digest(token.strip().encode(), self._token)

    async def admit(self, request: Request) -> Viewer:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        has_session = hmac.compare_digest(request.cookies.get(COOKIE, "").encode(), self.session.encode())
        if has_session or (scheme.lower() == "bearer" and self.accepts(token)):
            return Owner("dashboard")
        raise HTTPException(401, "This dashboard needs its token.", {"WWW-Authenticate": "Bearer"})

    def sign_in(self, request: Request) -> str:
        return (
            '<form method="post"><input type="password" name="token" aria-label="Token" placeholder="Token" required '
            'autofocus autocomplete="current-password"><button class="primary">Sign in</button></form>'
        )


def refuse_cross_site(request: Request) -> None:
    """Browsers say where a request comes from; a program sends neither header, and has no cookies to abuse."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        is_own = site == "same-origin"
    else:
        is_own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not is_own:
        raise HTTPException(403, "A change must come from the dashboard's own pages.")
