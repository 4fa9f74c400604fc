"""The front end as one HTML document, which is the same for the server and for a report."""

import base64
import hashlib
import re
from functools import cache
from graphlib import TopologicalSorter
from html import escape
from pathlib import Path

from pydantic_core import to_json

from monitor_core.dashboard.records import Json

_WEB = Path(__file__).parent / "web"
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w-]+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?(?:function|const|class) (\w+))", re.MULTILINE)
_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Crect width='24' height='24' "
    "rx='6' fill='%230b66c3'/%3E%3Cpath d='M4 15h5l3-8 3 9 2-4h3' fill='none' "
    "stroke='white' stroke-width='2'/%3E%3C/svg%3E"
)


def encode(content: object) -> bytes:
    return to_json(content, inf_nan_mode="null")


def document(title: str, boot: Json) -> str:
    """The application, which starts from `boot`."""
    # Inside a script element, only "<" can end the data early.
    data = encode(boot).decode().replace("<", "\\u003c")
    scripts = "".join(f"<script>{script}</script>\n" for script in _scripts())
    body = (
        f'<noscript>Driftline needs JavaScript.</noscript>\n<script type="application/json" id="boot">{data}</script>'
    )
    return _html(title, f"{body}\n{scripts}", served="root" in boot)


def notice(title: str, text: str, action: str = "") -> str:
    """A page with no script, for those who may not come in. `action` is HTML."""
    body = f'<main class="card gate"><h1>{escape(title)}</h1><p>{escape(text)}</p>{action}</main>'
    return _html(f"{title} · Driftline", body, served=True)


@cache
def security_policy(*, served: bool) -> str:
    """Only our own script and styles run, and a report can reach nothing at all."""
    own = "'self'" if served else "'none'"
    return (
        f"default-src 'none'; script-src {' '.join(map(_hash, _scripts()))}; style-src {_hash(_styles())}; "
        f"img-src data:; connect-src {own}; form-action {own}; base-uri 'none'"
    )


def _html(title: str, body: str, *, served: bool) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{security_policy(served=served)}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<link rel="icon" href="{_ICON}">
<style>{_styles()}</style>
</head>
<body>
{body}
</body>
</html>
"""


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _styles() -> str:
    return "".join(file.read_text("utf-8") for file in sorted(_WEB.glob("*.css")))


@cache
def _scripts() -> tuple[str, str]:
    """The chart library, and our modules joined into one script, since a page on file:// cannot import any."""
    sources = {file.stem: file.read_text("utf-8") for file in sorted(_WEB.glob("*.js"))}
    needs = {name: [needed for _, needed in _IMPORT.findall(source)] for name, source in sources.items()}
    parts = []
    for name in TopologicalSorter(needs).static_order():
        body = _EXPORT.sub("", _IMPORT.sub(r'const \1 = modules["\2"];', sources[name]))
        parts.append(
            f'modules["{name}"] = (() => {{\n{body}return {{ {", ".join(_EXPORT.findall(sources[name]))} }};\n}})();'
        )
    licences = "\n".join(file.read_text("utf-8") for file in sorted(_WEB.glob("vendor/*.LICENSE.md")))
    library = (_WEB / "vendor/chart.umd.min.js").read_text("utf-8")
    return f"/*\n{licences}*/\n{library}", "\n".join(['"use strict";', "const modules = {};", *parts])
