"""Each class's score against the labels: areas, losses and curves from one sort."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor_core.engines.pushdown import ranks
from monitor_core.engines.pushdown.outputs import SqlOutputs
from monitor_core.engines.pushdown.parts import Job, outcomes_by_side
from monitor_core.engines.pushdown.scope import FIRST_PERIOD, Scan, SqlColumn
from monitor_core.engines.pushdown.values import number
from monitor_core.sources.base import LARGEST
from monitor_core.sources.log import Log
from monitor_core.summary.outcomes import (
    CALIBRATION_BINS,
    CURVE_POINTS,
    PROBABILITY_FLOOR,
    RANKING_METRICS,
    ROUNDING,
    Scores,
)
from monitor_core.summary.quantiles import Quantiles
from monitor_core.summary.roc import curve_ranks
from monitor_core.summary.sketches import score_key

_CURVE_SIDE = CURVE_POINTS // 2
_EDGES = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1].tolist()
_BIN = f"CASE {' '.join(f'WHEN p <= {edge!r}e0 THEN {at}' for at, edge in enumerate(_EDGES))} ELSE {len(_EDGES)} END"
# Scores that are within 0.01% of each other, or whose distances from 1 are, share a cell.
_COARSE = """CASE WHEN v = 0 OR v = 1 THEN 1e8 + v WHEN v < 0 THEN 2e8 + FLOOR(LN(-v) * 1e4)
  WHEN v > 0.5 AND v < 1 THEN 3e8 + FLOOR(LN(1 - v) * 1e4) ELSE FLOOR(LN(v) * 1e4) END"""

# Counts numbered 0 are of negatives, and those numbered 1 of positives.
_SCORES = f"""
SELECT g, col, lane, bin, point, CAST(SUM(n0) AS BIGINT) AS negatives, CAST(SUM(n1) AS BIGINT) AS positives,
  MAX(u0) AS reached0, MAX(u1) AS reached1, MIN(v) AS least_score, MAX(high) AS greatest_score,
  SUM(n1 * (u0 - CAST(n0 AS DOUBLE) / 2)) AS concordant,
  SUM(n1 * CAST(t1 - u1 + n1 AS DOUBLE) / (t1 - u1 + n1 + t0 - u0 + n0)) AS precisions,
  SUM(loss) AS losses, SUM(squared) AS squares, SUM(total) AS totals, COUNT(CASE WHEN high > v THEN 1 END) AS merged
FROM (
  SELECT r.*, CASE WHEN lane < {FIRST_PERIOD} AND (t0 + t1 <= {CURVE_POINTS}
    OR (n0 > 0 AND {ranks.near_step(0, _CURVE_SIDE - 1, 1)}) OR (n1 > 0 AND {ranks.near_step(1, _CURVE_SIDE - 1, 1)}))
    THEN v END AS point
  FROM (
    SELECT g, col, lane, bin, v, high, loss, squared, total, {ranks.running(0)}, {ranks.running(1)} FROM (
      SELECT g, col, lane, bin, MIN(score) AS v, MAX(score) AS high,
        COUNT(CASE WHEN hit = 0 THEN 1 END) AS n0, COUNT(CASE WHEN hit = 1 THEN 1 END) AS n1,
        SUM(CASE WHEN hit = 1 THEN -LN(inside) WHEN inside < 1e-5 THEN inside + inside * inside / 2
          ELSE -LN(1 - inside) END) AS loss,
        SUM((chance - hit) * (chance - hit)) AS squared, SUM(chance) AS total
      FROM (
        SELECT g, col, side AS lane, v AS score, {{cell}} AS cell, {_BIN} AS bin,
          CASE WHEN own = col + {{first}} THEN 1 ELSE 0 END AS hit,
          CASE WHEN p < 1e-150 THEN 0 ELSE LEAST(p, 1) END AS chance,
          LEAST(GREATEST(p, {PROBABILITY_FLOOR}), {1 - PROBABILITY_FLOOR}e0) AS inside
        FROM (SELECT r.*, v + {{offset}} AS p FROM __rows__ AS r WHERE ABS(v) <= {LARGEST}) AS r
      ) AS r GROUP BY g, col, lane, bin, cell
    ) AS r
  ) AS r
) AS r GROUP BY g, col, lane, bin, point"""


class _Piece(NamedTuple):
    """One score that a curve may pass through, or all the others of a calibration bin."""

    bin: int
    point: float | None
    negatives: int
    positives: int
    negatives_reached: int
    positives_reached: int
    low: float
    high: float
    concordant: float
    precisions: float
    loss: float
    squared: float
    total: float
    merged: int


def summarize_scores(job: Job, outputs: SqlOutputs) -> dict[int, dict[str, Quantiles]]:
    """Gives each group's distributions, if the window is sketched."""
    monitor, outcomes = job.monitor, {group: outcomes_by_side(part) for group, part in job.parts.items()}
    places = [str(at) for at in range(len(outputs.scored))]
    own = SqlColumn(lambda log: outputs.by_label(log, places, "-1"), needs_labels=True)

    def query(names: Sequence[str], scan: Scan) -> str:
        columns = [SqlColumn(partial(_score, name), skipped=job.waiting) for name in names]
        rows = scan.by_side(scan.long(columns, {"own": own}, "own IS NOT NULL"), periods=True)
        is_large = job.most_rows > ranks.MOST_SORTED and not scan.dialect.always_exact
        first, offset = outputs.scored.index(names[0]), int(monitor.score_sign < 0)
        template = _SCORES.format(cell=_COARSE if is_large else "v", first=first, offset=offset)
        return scan.dialect.sql(template, rows=rows)

    for names in job.scope.batches(outputs.scored):
        found: defaultdict[tuple[int, int, int], list[_Piece]] = defaultdict(list)
        for group, column, side, *piece in job.scope.ask(partial(query, names)):
            found[group, column, side].append(_Piece(*piece))
        for (group, column, side), pieces in sorted(found.items()):
            if result := outcomes.get(group, {}).get(side):
                precision = "average_precision" in monitor.measured and names[column] == monitor.positive
                result.scores[names[column]] = _scores(
                    pieces, curves=side < FIRST_PERIOD, precision=precision, sign=monitor.score_sign
                )
                result.approximate |= RANKING_METRICS if any(piece.merged for piece in pieces) else set()
    return _distributions(job, outputs) if job.scope.request.sketch else {}


def _distributions(job: Job, outputs: SqlOutputs) -> dict[int, dict[str, Quantiles]]:
    def among_labels(name: str, is_positive: bool, log: Log) -> str:
        test = f"{outputs.label(log)} {'=' if is_positive else '<>'} {log.warehouse.syntax.text(name)}"
        return f"CASE WHEN {test} THEN {_score(name, log)} END"

    found: defaultdict[int, dict[str, Quantiles]] = defaultdict(dict)
    sides = [(name, is_positive) for name in outputs.scored for is_positive in (True, False)]
    for some in job.scope.batches(sides, ranks.columns_at_once(job.scope, len(job.parts))):
        columns = [SqlColumn(partial(among_labels, *side), needs_labels=True) for side in some]
        ranked = ranks.find_ranks(job.scope, columns, ranks.Wanted(sketch=True), most_rows=job.most_rows)
        for (group, at, _), one in ranked.items():
            name, is_positive = some[at]
            if group in job.parts and (scores := job.parts[group].summary.current.scores.get(name)):
                count = scores.positives if is_positive else scores.negatives
                found[group][score_key(name, positive=is_positive)] = one.grid(count)
    return found


def _score(name: str, log: Log) -> str:
    """Turned so that high is positive."""
    score = number(log, log.scores.get(name))
    return score if log.monitor.score_sign > 0 else f"(-{score})"


def _scores(pieces: Sequence[_Piece], *, curves: bool, precision: bool, sign: int) -> Scores:
    positives, negatives = sum(one.positives for one in pieces), sum(one.negatives for one in pieces)
    in_range = all(one.low + (sign < 0) >= -ROUNDING and one.high + (sign < 0) <= 1 + ROUNDING for one in pieces)
    result = Scores(positives, negatives, float(sum(one.concordant for one in pieces)), in_range)
    if in_range:
        result.log_loss, result.squared_error = sum(one.loss for one in pieces), sum(one.squared for one in pieces)
    if precision and positives:
        result.average_precision = sum(one.precisions for one in pieces) / positives
    if curves:
        points = sorted((one for one in pieces if one.point is not None), key=lambda one: one.low)
        result.roc = [(sign * level, false, true) for level, false, true in _roc(points, result)]
        for at in range(CALIBRATION_BINS if in_range else 0):
            inside = [one for one in pieces if one.bin == at]
            hits, total = sum(one.positives for one in inside), float(sum(one.total for one in inside))
            result.calibration.append((hits + sum(one.negatives for one in inside), total, hits))
    return result


def _roc(points: Sequence[_Piece], scores: Scores) -> list[tuple[float, int, int]]:
    if scores.positives + scores.negatives > CURVE_POINTS:
        sides = [
            (scores.negatives, [one.negatives_reached for one in points]),
            (scores.positives, [one.positives_reached for one in points]),
        ]
        chosen = [
            np.searchsorted(reached, curve_ranks(count, scores.positives + scores.negatives), "right")
            for count, reached in sides
            if count
        ]
        points = [points[at] for at in np.unique(np.concatenate(chosen))]
    return [
        (
            one.low,
            scores.negatives - one.negatives_reached + one.negatives,
            scores.positives - one.positives_reached + one.positives,
        )
        for one in reversed(points)
    ]
