"""Keeps credentials out of errors, logs, pages and the store."""

import re
from urllib.parse import unquote

MASK = "***"

_URL_PASSWORD = re.compile(r"(://[^/\s:]*:)(\S+)(@)")
_NAMED_SECRET = re.compile(r"((?:password|passwd|pwd|secret|token|api_?key)=)([^&;\s]+)", re.IGNORECASE)
# Masking a shorter one wherever it occurs would blank parts of ordinary words, and so give it away.
_SHORTEST = 5
_known: set[str] = set()


def remember(secret: str) -> None:
    """Mask this text from now on, in whatever a driver or a server says back."""
    _known.update(form for form in (secret, unquote(secret)) if len(form) >= _SHORTEST)


def remember_url(url: str) -> None:
    """Remember the password and the secret parameters of a URL."""
    for pattern in (_URL_PASSWORD, _NAMED_SECRET):
        for match in pattern.finditer(url):
            remember(match[2])


def mask(text: str) -> str:
    """The text without URL passwords or remembered secrets."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _NAMED_SECRET.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}\3", text))


def holds_secret(url: str) -> bool:
    """Whether a URL has a password or a secret parameter written out, rather than as `${VAR}`."""
    found = (match[2] for pattern in (_URL_PASSWORD, _NAMED_SECRET) for match in pattern.finditer(url))
    return any(not re.fullmatch(r"\$\{\w+\}", secret) for secret in found)


def without_credentials(url: str) -> str:
    """The URL without its user, password and secret parameters, to tell one database from another."""
    return _NAMED_SECRET.sub("", re.sub(r"://\S*@", "://", url))
