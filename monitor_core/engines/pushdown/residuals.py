"""A regression's errors: two queries for their medians and quantiles, and one for their moments."""

import math
from collections.abc import Callable
from functools import partial

from monitor_core.engines.pushdown.numeric import HUGE
from monitor_core.engines.pushdown.outputs import Outputs
from monitor_core.engines.pushdown.plan import Part, Plan
from monitor_core.engines.pushdown.ranks import Ranked, Wanted, find_ranks
from monitor_core.engines.pushdown.scope import FIRST_PERIOD, Column, Scan, among
from monitor_core.engines.pushdown.values import dialect_of
from monitor_core.summary.outcomes import CURVE_POINTS, Errors
from monitor_core.warehouse.base import LARGEST
from monitor_core.warehouse.log import Log

_BY_RANK = {"median_absolute_error", "mad"}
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


def summarize_errors(plan: Plan, outputs: Outputs) -> None:
    def held(output: Callable[[Log], str], log: Log) -> str:
        return dialect_of(log).sql(_HELD, x=output(log))

    def column(template: str) -> Column:
        return Column(lambda log: template.format(prediction(log), label(log)), True, plan.waiting)

    label, prediction = partial(held, outputs.label), partial(held, outputs.prediction)
    error, rank = column("({} - {})"), partial(find_ranks, plan.scope, most_rows=plan.most_rows, periods=True)
    ranked = rank([error, column("ABS({} - {})")], Wanted(frozenset({CURVE_POINTS - 1})))
    medians = {(group, side): _median(one) for (group, at, side), one in ranked.items() if at == 0}
    deviations = rank([error], Wanted(frozenset({2})), centres=medians)

    parts = {part.number: part for part in plan.parts}
    centres = {
        key: (median, _label_centre(plan, parts[key[0]], key[1])) for key, median in medians.items() if key[0] in parts
    }

    def query(scan: Scan) -> str:
        rows = scan.rows(["y", "p"], lambda log: [label(log), prediction(log)], labels=True)
        table = [(*key, *pair) for key, pair in centres.items()] or [(0, 0, 0.0, 0.0)]
        return scan.dialect.sql(
            _MOMENTS,
            rows=scan.by_side(rows, periods=True),
            waiting=f"({among('b', plan.waiting)})",
            centres=scan.dialect.table(("cg", "cside", "e_centre", "y_centre"), table),
        )

    for group, side, count, *moments in plan.scope.ask(query):
        e_low, e_high, mean, e_var, y_low, y_high, y_mean, y_var, p_low, p_high, p_var, covariance, *sums = moments
        series = ranked.get((group, 0, side)), ranked.get((group, 1, side)), deviations.get((group, 0, side))
        signed, absolute, deviation = series
        if not (signed and absolute and deviation and (result := parts[group].outcomes().get(side))):
            continue
        if max(map(abs, (y_low, y_high, p_low, p_high))) >= HUGE:
            mean = e_var = y_mean = y_var = p_var = covariance = sums[0] = sums[1] = sums[3] = math.nan
        steps = range(CURVE_POINTS if side < FIRST_PERIOD else 0)
        # A constant's sum would round, and leave it a tiny spread.
        result.errors = Errors(
            count,
            mean=e_low if e_low == e_high else mean,
            spread=0.0 if e_low == e_high else count * e_var,
            absolute=sums[0],
            relative=sums[1],
            nonzero_labels=sums[2],
            absolute_labels=sums[3],
            label_mean=y_low if y_low == y_high else centres[group, side][1] + y_mean,
            label_spread=0.0 if y_low == y_high else count * y_var,
            prediction_spread=0.0 if p_low == p_high else count * p_var,
            co_spread=0.0 if y_low == y_high or p_low == p_high else count * covariance,
            median_absolute=_median(absolute),
            median_deviation=_median(deviation),
            quantiles=signed.quantiles(steps, CURVE_POINTS - 1),
            absolute_quantiles=absolute.quantiles(steps, CURVE_POINTS - 1),
        )
        result.approximate |= _BY_RANK if signed.sampled else set()


def _median(ranked: Ranked) -> float:
    return ranked.quantiles([1], 2)[0]


def _label_centre(plan: Plan, part: Part, side: int) -> float:
    column = part.summary.columns[str(plan.monitor.label_column)]
    mean = [column.current, column.baseline, *column.history][side].mean or 0.0
    return mean if abs(mean) <= HUGE else 0.0
