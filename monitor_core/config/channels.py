"""Channels: where messages go."""

from monitor_core.config.fields import Section


class Channel(Section):
    """One destination."""

    name: str | None = None
    connection: str | None = None
