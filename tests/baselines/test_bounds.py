"""Numbers that are merged from sketches keep their stated bounds, on awkward columns too."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import monitor_core
from monitor_core.summary import sketches
from monitor_core.summary.numeric import PERCENTILE_METRICS
from tests.support.logs import day, find, make_log, on_day

pytestmark = pytest.mark.usefixtures("large")

SHAPES = {
    "ties": lambda draw, size: draw.poisson(3, size).astype(float),
    "fine_ties": lambda draw, size: draw.normal(0, 3, size).round(2),
    "long_tail": lambda draw, size: draw.pareto(0.3, size) * draw.choice([-1, 1], size),
    "wide": lambda draw, size: 10.0 ** draw.uniform(-140, 140, size),
    "far": lambda draw, size: 1e9 + draw.normal(0, 0.01, size),
    "zeros": lambda draw, size: np.where(draw.random(size) < 0.7, 0, draw.lognormal(size=size)),
    "clusters": lambda draw, size: draw.integers(0, 37, size) * 1e6 + draw.normal(0, 1e-3, size),
    "sparse": lambda draw, size: np.where(
        draw.random(size) < 0.9, draw.choice([np.nan, np.inf], size), draw.random(size)
    ),
    "rising": lambda draw, size: np.linspace(0, 1, size) + draw.normal(0, 0.05, size),
    "constant": lambda _, size: np.full(size, 0.1),
}
BY_RANK = ("ks", "wasserstein", "median_absolute_error", "mad", "chi2_p", "hellinger")


def awkward(task, rows, seed=0):
    draw, log = np.random.default_rng(seed), make_log(task, days=8, rows=rows, seed=seed)
    log = log.assign(**{name: shape(draw, len(log)) for name, shape in SHAPES.items()})
    log["shop"] = [f"shop {number}" for number in draw.zipf(1.5, len(log)) % 400]
    log["city"] = log["city"].mask(draw.random(len(log)) < 0.02, "Nuuk")
    log.loc[on_day(log, 7), "x"] += 0.7
    return log


def both(warehouse, log, task, **settings):
    """The eighth day against a merge of sketches, and against the rows."""
    warehouse.write(log)
    settings = {"baseline": {"previous": 7}, "explain": "never", **settings}
    return [
        monitor_core.run(warehouse.monitor(task, name=f"exact-{exact}", exact=exact, **settings), as_of=day(8))
        for exact in (False, True)
    ]


def assert_within_bounds(merged, exact, log):
    baseline, expected = log[~on_day(log, 7)], {one_key(one): one for one in exact.values}
    assert {one_key(one) for one in merged.values} == expected.keys()
    for one in merged.values:
        true = expected[one_key(one)]
        assert (one.value is None, one.baseline is None, one.reason) == (
            true.value is None,
            true.baseline is None,
            true.reason,
        ), one
        assert not true.approximate
        if one.value is None and one.baseline is None:
            continue
        if one.metric in ("psi", "js"):
            bounds = {"abs": 0.002, "rel": 0.01} if one.approximate else {"rel": 1e-9}
            assert one.value == pytest.approx(true.value, **bounds), one
        elif one.metric in PERCENTILE_METRICS:
            assert (one.value, one.approximate) == (pytest.approx(true.value), True)
            rows = baseline[baseline["city"] == one.segment[0][1]] if one.segment else baseline
            values = rows[one.column][np.isfinite(rows[one.column])]
            # Linear interpolation between rows is itself up to a row off.
            slack, wanted = 0.001 + 1 / len(values), int(one.metric[1:]) / 100
            assert (values < one.baseline).mean() - slack <= wanted <= (values <= one.baseline).mean() + slack, one
        elif one.metric in ("rocauc", "modelgini", "average_precision"):
            assert one.approximate
            assert (one.value, one.baseline) == (
                pytest.approx(true.value),
                pytest.approx(true.baseline, abs=0.0005 if one.metric == "rocauc" else 0.001),
            )
        elif one.metric in BY_RANK:
            assert one.approximate or one.value == pytest.approx(true.value)
        else:
            assert sides(one) == pytest.approx(sides(true), rel=1e-9, abs=1e-12), one


def sides(one):
    return one.value or 0, one.baseline or 0


def one_key(one):
    return one.model, one.segment, one.column, one.metric


@pytest.mark.parametrize(("rows", "bins"), [(2000, 10), (30_000, 10), (30_000, 50)])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_awkward_columns(files, task, rows, bins):
    log = awkward(task, rows)
    merged, exact = both(files, log, task, segments="city", bins=bins, columns={"show": ["far", "clusters"]})
    assert find(merged, "psi", "x").approximate
    assert_within_bounds(merged, exact, log)
    assert [(one.subject, one.severity) for one in merged.breached] == [
        (one.subject, one.severity) for one in exact.breached
    ]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_sketches_that_a_warehouse_makes(warehouse_of, task):
    log = awkward(task, 5000).drop(columns=["wide", "clusters", "rising"])
    warehouse = warehouse_of("postgresql")
    settings = {"segments": "city", "baseline": {"previous": 7}, "explain": "never", "metrics": ["ks"]}
    merged, exact = both(warehouse, log, task, compute="local", **settings)
    pushed = monitor_core.run(warehouse.monitor(task, compute="pushdown", **settings), as_of=day(8))
    assert pushed.engine == "pushdown"
    assert_within_bounds(pushed, exact, log)
    theirs = {one_key(one): sides(one) for one in merged.values}
    assert all(sides(one) == pytest.approx(theirs[one_key(one)], rel=1e-8, abs=1e-11) for one in pushed.values)


@pytest.mark.parametrize("compute", ["local", "pushdown"])
def test_a_tie_that_ends_just_at_an_edge(files, compute):
    """The bin after it then has a few rows, fewer than lie between two steps of the grid."""
    log, draw = make_log("data", days=8, rows=100_000)[["id", "ts"]], np.random.default_rng(0)
    is_tied = (log["id"] % 10 < 7) & (log["id"] % 5000 > 0)
    log = log.assign(zeros=np.where(is_tied, 0, draw.lognormal(size=len(log))))
    log = log.assign(sentinel=np.where(is_tied, 999, draw.normal(size=len(log))))
    files.write(log)
    settings = {"baseline": {"previous": 7}, "explain": "never"}
    merged = monitor_core.run(files.monitor("data", compute=compute, **settings), as_of=day(8))
    assert_within_bounds(merged, monitor_core.run(files.monitor("data", exact=True, **settings), as_of=day(8)), log)


@pytest.mark.parametrize("rare", [0.5, 0.005])
@pytest.mark.parametrize("digits", [2, 15])
def test_areas_agree_with_scikit_learn(files, digits, rare):
    log, draw = make_log(days=8, rows=30_000), np.random.default_rng(1)
    chance = 1 / (1 + (1 - rare) / rare * np.exp(-3 * log["x"]))
    log = log.assign(score=(1 - chance).round(digits), label=(draw.random(len(log)) < chance) * 1)
    settings = {"positive_scores": "low", "columns": {"prediction": None}, "metrics": ["average_precision"]}
    merged, _ = both(files, log, "binary", **settings)
    rows = log[~on_day(log, 7)]
    assert find(merged, "rocauc").baseline == pytest.approx(roc_auc_score(rows["label"], -rows["score"]), abs=0.0005)
    expected = average_precision_score(rows["label"], -rows["score"])
    assert find(merged, "average_precision").baseline == pytest.approx(expected, abs=0.005)


def test_a_regression_far_from_zero_and_its_medians(files):
    log = make_log("regression", days=8, rows=20_000)
    log = log.assign(label=1e9 + log["label"] / 100 + log["id"] / 1e7, prediction=1e9 + log["prediction"] / 100)
    merged, exact = both(files, log, "regression", metrics=["ks", "wasserstein"])
    assert_within_bounds(merged, exact, log)
    for metric in ("median_absolute_error", "mad"):
        assert find(merged, metric).baseline == pytest.approx(find(exact, metric).baseline, rel=0.005)
    for metric in ("ks", "wasserstein"):
        assert find(merged, metric, "x").value == pytest.approx(find(exact, metric, "x").value, abs=0.002)


@pytest.mark.parametrize("compute", ["local", "pushdown"])
def test_too_many_distinct_values_are_estimated_and_marked(files, monkeypatch, compute):
    monkeypatch.setattr(sketches, "MOST_HASHES", 2000)
    monkeypatch.setattr(sketches, "LISTED_VALUES", 20)
    log = make_log("data", days=8, rows=20_000)
    log["item"] = (np.random.default_rng(0).zipf(1.15, len(log)) % 200_000).astype(str)
    merged, exact = both(files, log, "data", columns={"categorical": ["item"]}, compute=compute)
    assert find(merged, "unique", "item").approximate
    assert find(merged, "unique", "item").baseline == pytest.approx(find(exact, "unique", "item").baseline, rel=0.05)
    assert find(merged, "unseen_share", "item").value == pytest.approx(
        find(exact, "unseen_share", "item").value, abs=0.04
    )
    assert find(merged, "psi", "item").value == pytest.approx(find(exact, "psi", "item").value, abs=0.002)
