"""Explains windows whose numbers are already in the store, within a time limit, and stores what it finds."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime

from monitor_core.config.monitor import Monitor
from monitor_core.deadlines import OutOfTimeError, time_budget
from monitor_core.errors import cause_of
from monitor_core.explain.rows import ModelRows, draw, nothing_to_explain
from monitor_core.explain.sampling import sampled_request
from monitor_core.explain.sentences import worst_loss
from monitor_core.plan import Plan
from monitor_core.policy.checks import blocker
from monitor_core.results import Result
from monitor_core.store import runs
from monitor_core.store.database import Store
from monitor_core.store.explanations import drop_explanation, explained_revision, load_explanation, save_explanation
from monitor_core.store.monitors import load_progress
from monitor_core.summary.explanations import Explanation
from monitor_core.windows import Window

_log = logging.getLogger(__name__)

LARGE_TABLE = "the baseline's table is large, so its rows are read only for a window with a breach"

Read = Callable[[Window, datetime], AbstractContextManager[Plan]]
"""Gives a plan for a window as of a moment: the run's own, or one that is opened for the purpose."""


def stored_result(monitor: Monitor, store: Store, window: Window) -> Result | None:
    with store.reading() as connection:
        if (run := runs.current_run(connection, monitor.name, window)) is None:
            return None
        result = runs.load_result(connection, run, monitor.calendar.zone)
    result.from_store = False
    return result


def explain_run(monitor: Monitor, store: Store, window: Window, read: Read, result: Result | None = None) -> list[str]:
    """Explain the window as the monitor's `explain` asks, and give the sentences for an alert. Never raises."""
    if monitor.explain == "never":
        return []
    try:
        if (result := result or stored_result(monitor, store, window)) is None:
            return []
        with time_budget(monitor.explain_timeout):
            if monitor.explain == "always" or result.breached:
                explain_result(monitor, store, result, read)
            elif not result.from_store:
                with store.writing(monitor.name) as connection:
                    drop_explanation(connection, monitor.name, window)
            own = result.explanation.sentences if result.explanation else []
            return own if result.final else [*_of_late_labels(monitor, store, window, read), *own]
    except Exception as error:
        _log.warning("%s could not be explained: %s", monitor.name, type(error).__name__)
        return []


def explain_result(monitor: Monitor, store: Store, result: Result, read: Read) -> None:
    """Give a stored result its explanation, and store that. Where the rows are gone, the stored one stands."""
    if result.window is None or result.revision is None:
        return
    fresh = None if result.from_store else _in_time(monitor, store, result, result.window, read)
    with store.writing(monitor.name) as connection:
        is_explained = explained_revision(connection, monitor.name, result.window) == result.revision
        if fresh and (fresh.models or not is_explained):
            save_explanation(connection, monitor.name, result.window, result.revision, fresh)
        stored = load_explanation(connection, monitor.name, result.window)
        result.explanation = stored and load_progress(connection, monitor.name).privacy.explanation(stored)


def _of_late_labels(monitor: Monitor, store: Store, window: Window, read: Read) -> list[str]:
    """While labels lag, an alert on performance is about the newest window that has them."""
    with store.reading() as connection:
        stamps = runs.stamps_since(connection, monitor.name, window.start - monitor.lookback)
        earlier = (runs.current_run(connection, monitor.name, one) for one in sorted(stamps)[::-1] if one < window)
        run = next((one for one in earlier if one and one.is_final), None)
    if run is None or run.status == "ok":
        return []
    late = Window(run.window_start, run.window_end)
    result = stored_result(monitor, store, late)
    measured = monitor.measured
    if not result or not any(
        one.metric in measured and measured[one.metric].family == "performance" for one in result.breached
    ):
        return []
    explain_result(monitor, store, result, read)
    models = result.explanation.models if result.explanation else []
    return [f"{late.describe(result.zone)}, now labelled. {said}" for model in models if (said := worst_loss(model))]


def _in_time(monitor: Monitor, store: Store, result: Result, window: Window, read: Read) -> Explanation:
    from monitor_core.explain.explaining import explain_models

    if reason := blocker(result.checks) or nothing_to_explain(result.summaries):
        return Explanation(reason=reason)
    with store.reading() as connection:
        run = runs.current_run(connection, monitor.name, window)
    now = datetime.fromisoformat(run.provenance["as_of"]) if run else window.end
    typical = [Window.from_isoformat(one) for one in run.provenance.get("sampled", ())] if run else []
    try:
        with time_budget(monitor.explain_timeout):
            with read(window, now) as plan:
                models = _drawn(plan, result, window, now, typical)
            if not any(len(one.current) for one in models):
                return Explanation(reason="the window's rows are no longer in the warehouse")
            return explain_models(models, result, None)
    except OutOfTimeError:
        seconds = monitor.explain_timeout.total_seconds()
        return Explanation(reason=f"it did not finish within explain_timeout, {seconds:g} seconds")
    except Exception as error:
        return Explanation(reason=f"it failed: {cause_of(error)}")


def _drawn(plan: Plan, result: Result, window: Window, now: datetime, typical: list[Window]) -> list[ModelRows]:
    baseline = plan.baselines[0]
    is_spared = baseline.table and not result.breached and not plan.monitor.estimates and baseline.is_large(window)
    request, unread = sampled_request(baseline, window, typical), LARGE_TABLE if is_spared else None
    return list(
        draw(plan.engines, plan.log, request, result.summaries, now, plan.privacy, final=result.final, unread=unread)
    )
