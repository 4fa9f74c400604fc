"""Database URLs as users write them."""

from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError

from monitor_core.errors import ConfigError
from monitor_core.secrets import has_bare_at, remember_url


def database_url(text: str, setting: str) -> sa.URL:
    """The URL, with its password masked from now on. SQLAlchemy's own error would quote it."""
    remember_url(text)
    with suppress(ArgumentError, ValueError):
        if not has_bare_at(text):
            return sa.make_url(text)
    raise ConfigError(
        f"{setting}: Write it like postgresql://user:password@host:5432/name, with %40 for an @ in the password."
    )
