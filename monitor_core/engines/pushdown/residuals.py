"""A regression's errors: two queries for their medians and quantiles, and one for their moments."""

import math
from collections.abc import Callable
from functools import partial

from monitor_core.engines.assembly import Part
from monitor_core.engines.pushdown.numeric import HUGE
from monitor_core.engines.pushdown.outputs import SqlOutputs
from monitor_core.engines.pushdown.parts import Job, outcomes_by_side
from monitor_core.engines.pushdown.ranks import Wanted, find_ranks
from monitor_core.engines.pushdown.scope import CURRENT, FIRST_PERIOD, Scan, SqlColumn, among
from monitor_core.sources.base import LARGEST
from monitor_core.sources.log import Log
from monitor_core.summary.numeric import median, quantiles
from monitor_core.summary.outcomes import CURVE_POINTS, MEDIAN_METRICS, Errors
from monitor_core.summary.quantiles import Quantiles
from monitor_core.summary.sketches import ABSOLUTE_ERRORS, ERRORS

_HELD = f"CASE WHEN ABS(__x__) <= {HUGE} THEN __x__ WHEN ABS(__x__) <= {LARGEST} THEN SIGN(__x__) * {HUGE} END"
_MOMENTS = """
SELECT g, side, COUNT(*) AS n, MIN(e) AS e_low, MAX(e) AS e_high, AVG(e) AS e_mean, VAR_POP(e - e_centre) AS e_var,
  MIN(y) AS y_low, MAX(y) AS y_high, AVG(y - y_centre) AS y_mean, VAR_POP(y - y_centre) AS y_var,
  MIN(p) AS p_low, MAX(p) AS p_high, VAR_POP(p - y_centre - e_centre) AS p_var,
  COVAR_POP(y - y_centre, p - y_centre - e_centre) AS covariance, SUM(ABS(e)) AS errors,
  SUM(CASE WHEN y = 0 OR ABS(e) < 1e-150 THEN 0 ELSE ABS(e) / GREATEST(ABS(y), 1e-150) END) AS shares,
  COUNT(CASE WHEN y <> 0 THEN 1 END) AS nonzero, SUM(ABS(y)) AS sizes
FROM (SELECT g, side, y, p, p - y AS e FROM __rows__ AS r WHERE p - y IS NOT NULL AND NOT __waiting__) AS r
JOIN __centres__ AS c ON g = cg AND side = cside GROUP BY g, side"""


def summarize_errors(job: Job, outputs: SqlOutputs) -> dict[int, dict[str, Quantiles]]:
    """Gives each group's distributions, if the window is sketched."""

    def held(output: Callable[[Log], str], log: Log) -> str:
        return log.warehouse.syntax.sql(_HELD, x=output(log))

    def column(template: str) -> SqlColumn:
        return SqlColumn(lambda log: template.format(prediction(log), label(log)), True, job.waiting)

    label, prediction = partial(held, outputs.label), partial(held, outputs.prediction)
    error, rank = column("({} - {})"), partial(find_ranks, job.scope, most_rows=job.most_rows, periods=True)
    ranked = rank(
        [error, column("ABS({} - {})")], Wanted(frozenset({CURVE_POINTS - 1}), sketch=job.scope.request.sketch)
    )
    medians = {(group, side): median(one) for (group, at, side), one in ranked.items() if at == 0}
    deviations = rank([error], Wanted(frozenset({2})), centres=medians)

    parts, distributions = job.parts, {}
    centres = {
        key: (middle, _label_centre(job, parts[key[0]], key[1])) for key, middle in medians.items() if key[0] in parts
    }

    def query(scan: Scan) -> str:
        rows = scan.rows(["y", "p"], lambda log: [label(log), prediction(log)], labels=True)
        table = [(*key, *pair) for key, pair in centres.items()] or [(0, 0, 0.0, 0.0)]
        return scan.dialect.sql(
            _MOMENTS,
            rows=scan.by_side(rows, periods=True),
            waiting=f"({among('b', job.waiting)})",
            centres=scan.dialect.table(("cg", "cside", "e_centre", "y_centre"), table),
        )

    for group, side, count, *moments in job.scope.ask(query):
        e_low, e_high, mean, e_var, y_low, y_high, y_mean, y_var, p_low, p_high, p_var, covariance, *sums = moments
        series = ranked.get((group, 0, side)), ranked.get((group, 1, side)), deviations.get((group, 0, side))
        signed, absolute, deviation = series
        if not (signed and absolute and deviation and (result := outcomes_by_side(parts[group]).get(side))):
            continue
        if max(map(abs, (y_low, y_high, p_low, p_high))) >= HUGE:
            mean = e_var = y_mean = y_var = p_var = covariance = sums[0] = sums[1] = sums[3] = math.nan
        steps, centre = range(CURVE_POINTS if side < FIRST_PERIOD else 0), centres[group, side][1]
        # A constant's sum would round, and leave it a tiny spread.
        result.errors = Errors(
            count,
            mean=e_low if e_low == e_high else mean,
            spread=0.0 if e_low == e_high else count * e_var,
            absolute=sums[0],
            relative=sums[1],
            nonzero_labels=sums[2],
            absolute_labels=sums[3],
            label_mean=y_low if y_low == y_high else centre + y_mean,
            label_spread=0.0 if y_low == y_high else count * y_var,
            prediction_spread=0.0 if p_low == p_high else count * p_var,
            co_spread=0.0 if y_low == y_high or p_low == p_high else count * covariance,
            median_absolute=median(absolute),
            median_deviation=median(deviation),
            quantiles=quantiles(signed, steps, CURVE_POINTS - 1),
            absolute_quantiles=quantiles(absolute, steps, CURVE_POINTS - 1),
            label_offset=0.0 if y_low == y_high else centre - (centre + y_mean) + y_mean,
        )
        result.approximate |= MEDIAN_METRICS if signed.sampled else set()
        if job.scope.request.sketch and side == CURRENT:
            distributions[group] = {ERRORS: signed.grid(count), ABSOLUTE_ERRORS: absolute.grid(count)}
    return distributions


def _label_centre(job: Job, part: Part, side: int) -> float:
    column = part.summary.columns[str(job.monitor.label_column)]
    mean = [column.current, column.baseline, *column.history][side].mean or 0.0
    return mean if abs(mean) <= HUGE else 0.0
