"""The pipeline's second step: a window's metrics, estimates and checks, with a record of where they come from."""

from dataclasses import replace

from monitor_core.baselines.typical import typical_periods
from monitor_core.engines.base import Reading, Request
from monitor_core.explain.sampling import needs_estimates, sampled_request
from monitor_core.hashing import digest
from monitor_core.metrics import measuring
from monitor_core.observation import Due, Observation, Provenance
from monitor_core.plan import Plan
from monitor_core.privacy.concealment import common_versions
from monitor_core.privacy.rules import anonymous
from monitor_core.quality.inspector import Inspector
from monitor_core.reading import Readings
from monitor_core.sources.timestamps import merged
from monitor_core.windows import Window

# An estimate's interval takes the variance between periods, and an explanation needs only their rows.
_PERIODS_FOR_ESTIMATES = 3


def measure(plan: Plan, due: Due, readings: Readings, inspector: Inspector | None) -> Observation:
    monitor, window = plan.monitor, due.window
    against, sampled = {}, []
    for baseline, (_, reading) in zip(plan.baselines, readings, strict=True):
        against[baseline.setting] = measured = measuring.measure(reading.summary, monitor.measured.values())
        is_large = not due.labels_only and baseline.is_large(window)
        fewest = (
            _PERIODS_FOR_ESTIMATES
            if needs_estimates(monitor, reading.summary.groups, final=reading.summary.final)
            else 1
        )
        sampled.append(typical_periods(reading.summary, baseline.periods(window), fewest) if is_large else [])
        if monitor.estimates:
            from monitor_core.explain.measurements import add_estimates

            request = sampled_request(baseline, window, sampled[-1])
            add_estimates(measured, plan.engines, plan.log, request, plan.now, plan.privacy)
    request, reading = readings[0]
    stamp = plan.stamp(
        window, plan.probe.tallies(plan.watched(window)) | reading.tallies, reading.summary.baseline_rows
    )
    sizes = sorted((repr(anonymous(one.group)), one.current.rows, one.baseline.rows) for one in reading.summary.groups)
    stamp = replace(stamp, groups=digest(sizes))
    checks = inspector.results(window, stamp.rows, stored=due.labels_only) if inspector else []
    provenance = _provenance(plan, request, reading, sampled[0])
    return Observation(
        window, due.labels_only, against[monitor.main_baseline], against, reading.engine, stamp, provenance, checks
    )


def _provenance(plan: Plan, request: Request, reading: Reading, sampled: list[Window]) -> Provenance:
    zone, watched = plan.monitor.calendar.zone, plan.baselines[0].watched(request.window)
    origin = ("sketches" if watched else "store") if request.stored else "table" if request.table else "periods"
    periods = [span.isoformat(zone) for span in merged(watched or request.periods)]
    return Provenance(
        replace(plan.privacy, hidden=plan.hidden).definition(plan.monitor.definition),
        plan.now.astimezone(zone).isoformat(),
        {"from": origin, "periods": periods},
        [
            {"model": summary.group.model, "version": version, "rows": rows}
            for summary in reading.summary.groups
            for version, rows in common_versions(summary.versions).items()
        ],
        [period.isoformat(zone) for period in sampled],
    )
