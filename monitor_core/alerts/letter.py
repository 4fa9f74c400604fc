"""A message as an HTML e-mail.

Mail clients drop scripts and SVG, block images and ignore most CSS, so the layout and the chart are tables.
"""

from functools import cache
from typing import Any

import jinja2

from monitor_core.alerts.message import MOST_SHOWN, Message, Tone

CHART_PIXELS = 56

_COLOURS: dict[Tone, str] = {"critical": "#b42318", "warning": "#b45309", "ok": "#067647", "closed": "#475467"}


def as_html(message: Message) -> str:
    return _template().render(message=message, shown=MOST_SHOWN, colours=_COLOURS, heights=heights, tall=CHART_PIXELS)


def heights(chart: dict[str, Any]) -> list[int]:
    """Each bar's height in pixels above the chart's floor; 0 where it has no value."""
    values = [bar["value"] for bar in chart["bars"]]
    span = max(value for value in values if value is not None) - chart["floor"]
    scale = CHART_PIXELS / span if 0 < span < float("inf") else 0
    return [0 if value is None else max(round((value - chart["floor"]) * scale) if scale else 0, 2) for value in values]


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("monitor_core.alerts", ".")
    options: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "undefined": jinja2.StrictUndefined}
    return jinja2.Environment(loader=loader, autoescape=True, **options).get_template("letter.html")
