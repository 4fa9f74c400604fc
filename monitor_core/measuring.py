"""The pipeline's second step: a window's metrics, estimates and checks, with a record of where they come from."""

from dataclasses import replace

from monitor_core.engines.base import Reading, Request
from monitor_core.explain.sampling import periods_to_sample, sampled_request
from monitor_core.hashing import digest
from monitor_core.metrics import measuring
from monitor_core.observation import Due, Observation, Provenance, Stamp
from monitor_core.plan import Plan
from monitor_core.privacy.concealment import common_versions
from monitor_core.privacy.rules import anonymous
from monitor_core.quality.inspector import Inspector
from monitor_core.reading import Readings
from monitor_core.sources.timestamps import merged
from monitor_core.windows import Window


def measure(plan: Plan, due: Due, readings: Readings, inspector: Inspector | None) -> Observation:
    monitor, window = plan.monitor, due.window
    against, sampled = {}, []
    for baseline, (_, reading) in zip(plan.baselines, readings, strict=True):
        against[baseline.setting] = measured = measuring.measure(reading.summary, monitor.measured.values())
        sampled.append([] if due.labels_only else periods_to_sample(plan.log, baseline, reading.summary))
        if monitor.estimates:
            from monitor_core.explain.measurements import add_estimates

            request = sampled_request(baseline, window, sampled[-1])
            add_estimates(measured, plan.engines, plan.log, request, plan.now, plan.privacy)
    request, reading = readings[0]
    stamp, provenance = _stamp(plan, reading), _provenance(plan, request, reading, sampled[0])
    checks = inspector.results(window, stamp.rows, stored=due.labels_only) if inspector else []
    main = against[monitor.main_baseline]
    return Observation(window, due.labels_only, main, against, reading.engine, stamp, provenance, checks)


def _stamp(plan: Plan, reading: Reading) -> Stamp:
    summary = reading.summary
    stamp = plan.stamp(summary.window, plan.probe.tallies(plan.watched(summary.window)), summary.baseline_rows)
    sizes = sorted((repr(anonymous(one.group)), one.current.rows, one.baseline.rows) for one in summary.groups)
    return replace(stamp, groups=digest(sizes))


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
