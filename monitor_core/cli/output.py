"""Standard output and progress bars."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO


@contextmanager
def results_only() -> Iterator[TextIO]:
    """Standard output for results alone: whatever a library or a user's metric prints goes to standard error."""
    out = sys.stdout
    with redirect_stdout(sys.stderr):
        yield out


def print_json(content: Any, out: TextIO | None = None) -> None:
    print(json.dumps(content, allow_nan=False), file=out or sys.stdout, flush=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on standard error, if that is a terminal. Call what it gives for each step."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
