"""Keeps credentials out of errors, logs, pages and the store."""

import re
from urllib.parse import quote, unquote

MASK = "***"
SECRET_NAME = r"(?:password|passwd|pwd|secret|token|(?:api|access|private)_?key|credentials\w*)"

_URL_PASSWORD = re.compile(r"(://[^/\s:]*:)(\S+)(@)")
_NAMED_SECRET = re.compile(rf"({SECRET_NAME}(?:=|%3D))([^&;\s]+)()", re.IGNORECASE)
# In a text that is known to be one URL, a secret does not end at a space.
_IN_ONE_URL = (
    re.compile(r"(^\s*[\w+.-]+://[^/:]*:)(.+)(@)", re.DOTALL),
    re.compile(rf"({SECRET_NAME}(?:=|%3D))([^&]+)()", re.IGNORECASE),
)
_IS_URL = re.compile(r"\s*[\w+.-]+://")
# Masking a shorter one wherever it occurs would blank parts of ordinary words, and so give it away.
_SHORTEST = 5
_known: set[str] = set()
_variables: dict[str, str] = {}
_WORD = re.compile(r"\w+")


def remember(secret: str) -> None:
    """Mask this text from now on, in whatever a driver or a server says back."""
    plain = unquote(secret)
    _known.update(form for form in (secret, plain, quote(plain, safe="", errors="replace")) if len(plain) >= _SHORTEST)


def remember_url(url: str) -> None:
    """Remember the password and the secret parameters of a URL."""
    for secret in _secrets(url):
        remember(secret)


def remember_variable(name: str, value: str) -> None:
    """The value of a `${VAR}` that was filled into SQL."""
    _variables[name] = value


def without_variables(cause: str) -> str:
    """A server's error with `${VAR}` for each such value. Servers quote SQL in pieces, so single words count too."""
    for name, value in _variables.items():
        words = {word.lower() for word in _WORD.findall(value) if len(word) > 2}
        if pieces := sorted(words | ({value} if len(value) > 2 else set()), key=len, reverse=True):
            found = rf"(?<![\w{{])(?:{'|'.join(map(re.escape, pieces))})(?!\w)"
            cause = re.sub(found, f"${{{name}}}", cause, flags=re.IGNORECASE)
    return cause


def mask(text: str) -> str:
    """The text without URL passwords or remembered secrets."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _blanked(text, (_URL_PASSWORD, _NAMED_SECRET))


def mask_setting(value: str) -> str:
    """One value of a monitor file, which may be a URL."""
    return _blanked(value, _IN_ONE_URL if _IS_URL.match(value) else (_URL_PASSWORD, _NAMED_SECRET))


def holds_secret(url: str) -> bool:
    """Whether a URL has a password or a secret parameter written out, rather than as `${VAR}`."""
    return any(not re.fullmatch(r"\$\{\w+\}", secret) for secret in _secrets(url))


def has_bare_at(url: str) -> bool:
    """Whether the password has an @ that is not encoded. Its rest would be taken for the host, and looked up."""
    return bool(re.match(r"[^:]*://[^:/]*:[^@]*@(?:[^?]*|[^=]*)@", url))


def without_credentials(url: str) -> str:
    """The URL without its user, password and secret parameters, to tell one database from another."""
    return _NAMED_SECRET.sub("", re.sub(r"://.*@", "://", url))


def _secrets(url: str) -> list[str]:
    return [match[2] for pattern in (*_IN_ONE_URL, _NAMED_SECRET) for match in pattern.finditer(url)]


def _blanked(text: str, patterns: tuple[re.Pattern[str], ...]) -> str:
    for pattern in patterns:
        text = pattern.sub(rf"\1{MASK}\3", text)
    return text
