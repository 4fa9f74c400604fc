"""The rows of the table that is printed."""

Line = tuple[str, str, str, str]
"""What was measured, both figures, their ratio, and the goal."""


def faster(what: str, theirs: float, ours: float, goal: float | None = None) -> Line:
    return what, f"{theirs:.2f} s against {ours:.2f} s", f"{theirs / ours:.1f}x faster", f"{goal}x" if goal else ""


def costs(what: str, more: float, less: float, goal: float | None = None) -> Line:
    return what, f"{more:.2f} s against {less:.2f} s", f"{more / less:.2f}x the time", f"{goal:.3g}x" if goal else ""


def smaller(what: str, theirs: float, ours: float, goal: float | None = None) -> Line:
    return what, f"{theirs:,.1f} MB against {ours:,.1f} MB", f"{theirs / ours:.1f}x less", f"{goal}x" if goal else ""
