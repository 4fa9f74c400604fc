"""Text, numbers and tables for the terminal. What users wrote is never taken for markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text


def plain(text: object, style: str = "") -> Text:
    """Text from a warehouse, with nothing in it that Rich or the terminal would obey."""
    return Text("".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text)), style)


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Text | str | None]], *, most: int = 0) -> Table:
    """Columns with nothing in them are left out, and so are the rows past `most`."""
    listed = list(rows)
    shown = listed[: most or None]
    used = [at for at in range(len(headings)) if any(row[at] for row in shown)]
    caption = f"and {len(listed) - len(shown):,} more; --json has them all" if len(shown) < len(listed) else None
    result = Table(
        title=plain(title, "bold"), title_justify="left", caption=caption, caption_justify="left", box=box.SIMPLE_HEAD
    )
    for at in used:
        result.add_column(headings[at], overflow="fold")
    for row in shown:
        result.add_row(*(cell if isinstance(cell := row[at] or "", Text) else plain(cell) for at in used))
    return result
