"""Numbers as a message gives them."""

WAITING = "waiting for labels"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}" if abs(value) < 100 else f"{value:.4g}"


def percent(share: float) -> str:
    points = 100 * share
    return f"{points:,.0f}%" if abs(points) >= 10 and not 99 < points < 100 else f"{round(points, 2):.3g}%"


def movement(name: str, before: float | None, now: float, *, is_percent: bool = False) -> str:
    """`nulls 0.2% to 41%`, or only the new value where there is no old one."""
    show = percent if is_percent else number
    if before is None:
        return f"{name} {show(now)}"
    if before != now and show(before) == show(now):
        return f"{name} {before:.12g} to {now:.12g}"
    return f"{name} {show(before)} to {show(now)}"


def too_few(rows: int, needed: int, what: str = "rows") -> str | None:
    return f"too few {what}: {rows:,} of the {needed:,} needed" if rows < needed else None
