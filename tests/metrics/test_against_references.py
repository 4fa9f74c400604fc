"""Every metric against scikit-learn, SciPy, NumPy or its definition worked out here."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from monitor_core import compare, evaluate
from monitor_core.metrics.registry import BUILT_IN
from tests.support.logs import OUTPUTS, find, make_log

ON_REQUEST = ["hellinger", "chi2_p", "ks", "wasserstein"]


def shared(y, predicted):
    averages = {
        f"{average}[{name}]": function(y, predicted, average=average, zero_division=0)
        for name, function in {"f1": sk.f1_score, "precision": sk.precision_score, "recall": sk.recall_score}.items()
        for average in ("micro", "macro", "weighted")
    }
    return averages | {
        "accuracy": sk.accuracy_score(y, predicted),
        "balanced_accuracy": sk.balanced_accuracy_score(y, predicted),
        "mcc": sk.matthews_corrcoef(y, predicted),
    }


def of_positive_class(y, predicted, score):
    tn, fp, fn, tp = sk.confusion_matrix(y, predicted).ravel().tolist()
    recall, precision = sk.recall_score(y, predicted), sk.precision_score(y, predicted)
    specificity, npv = sk.recall_score(1 - y, 1 - predicted), sk.precision_score(1 - y, 1 - predicted)
    plr, nlr = sk.class_likelihood_ratios(y, predicted)
    return {
        "tp": tp,
        "fp": fp,
        "tn": tn,
        "fn": fn,
        "plr": plr,
        "nlr": nlr,
        "dor": plr / nlr,
        "recall": recall,
        "specificity": specificity,
        "precision": precision,
        "npv": npv,
        "fnr": 1 - recall,
        "fpr": 1 - specificity,
        "fdr": 1 - precision,
        "for": 1 - npv,
        "f1": sk.f1_score(y, predicted),
        "bm": sk.balanced_accuracy_score(y, predicted, adjusted=True),
        "mk": precision + npv - 1,
        "fm": stats.gmean([precision, recall]),
        "ts": sk.jaccard_score(y, predicted),
        "pt": (math.sqrt(recall * (1 - specificity)) + specificity - 1) / (recall + specificity - 1),
        "rnp": (predicted == 0).mean(),
        "lift": precision / y.mean(),
        "modelgini": 2 * sk.roc_auc_score(y, score) - 1,
        "brier": sk.brier_score_loss(y, score),
        "average_precision": sk.average_precision_score(y, score),
    }


def binary(log):
    y, predicted, score = log["label"], log["prediction"], log["score"]
    ranked = {"rocauc": sk.roc_auc_score(y, score), "logloss": sk.log_loss(y, score.clip(1e-15, 1 - 1e-15))}
    return shared(y, predicted) | of_positive_class(y, predicted, score) | ranked


def multiclass(log):
    y, predicted, scores = log["label"], log["prediction"], log[["p_a", "p_b", "p_c"]]
    ranked = {"rocauc": sk.roc_auc_score(y, scores, multi_class="ovr"), "logloss": sk.log_loss(y, scores)}
    return shared(y, predicted) | of_positive_class((y == "b") * 1, (predicted == "b") * 1, log["p_b"]) | ranked


def regression(log):
    y, predicted = log["label"], log["prediction"]
    losses = {
        "mae": sk.mean_absolute_error(y, predicted),
        "mse": sk.mean_squared_error(y, predicted),
        "rmse": sk.root_mean_squared_error(y, predicted),
        "mape": sk.mean_absolute_percentage_error(y[y != 0], predicted[y != 0]),
    }
    return {
        **losses,
        **{f"neg_{name}": -loss for name, loss in losses.items()},
        "wape": (predicted - y).abs().sum() / y.abs().sum(),
        "r2_score": sk.r2_score(y, predicted),
        "explained_variance": sk.explained_variance_score(y, predicted),
        "median_absolute_error": sk.median_absolute_error(y, predicted),
        "mad": stats.median_abs_deviation(predicted - y),
        "bias": (predicted - y).mean(),
        "msr": ((predicted - y.mean()) ** 2).mean(),
        "pearson": stats.pearsonr(predicted, y).statistic,
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("reference", [binary, multiclass, regression])
def test_performance(reference, seed):
    task = reference.__name__
    before, now = make_log(task, days=1, rows=900, seed=seed), make_log(task, days=1, rows=700, seed=seed + 9)
    if task == "regression":
        now.loc[:4, "label"] = 0
    unlabelled = now.assign(label=None).head(100)
    settings = {"binary": {}, "multiclass": {"positive_class": "b"}}.get(task)
    settings = {} if settings is None else settings | {"metrics": ["average_precision"]}
    result = compare(before, pd.concat([now, unlabelled]), task=task, **OUTPUTS[task], **settings)

    measured = result.metrics.drop(["row_count", "label_coverage"])
    assert set(measured.index) == {one.name for one in BUILT_IN if one.family == "performance" and task in one.tasks}
    assert measured["value"].to_dict() == pytest.approx(reference(now), rel=1e-9)
    assert measured["baseline"].to_dict() == pytest.approx(reference(before), rel=1e-9)
    rates = measured.drop(["tp", "fp", "tn", "fn"], errors="ignore")
    assert (rates["delta"] == rates["value"] - rates["baseline"]).all()
    assert (measured["label_coverage"] == 7 / 8).all()
    assert (find(result, "row_count").value, find(result, "label_coverage").value) == (800, 7 / 8)


def test_degradation_is_positive_when_worse_in_either_direction():
    before = pd.DataFrame({"y": [1.0, 2, 3], "p": [2.0, 3, 4]})
    result = compare(before, before.assign(p=[4.0, 5, 6]), task="regression", label="y", prediction="p")
    assert [find(result, name).degradation for name in ("mae", "neg_mae")] == [2, 2]
    assert (
        "leaves out 1"
        in find(evaluate(before.assign(y=[0, 1, 2]), task="regression", label="y", prediction="p"), "mape").note
    )


def of_counts(before, now):
    p, q = before / before.sum(), now / now.sum()
    raised_p, raised_q = np.maximum(p, 1e-4), np.maximum(q, 1e-4)
    return {
        "psi": ((raised_q - raised_p) * np.log(raised_q / raised_p)).sum(),
        "js": jensenshannon(p, q, base=2),
        "hellinger": np.linalg.norm(np.sqrt(p) - np.sqrt(q)) / math.sqrt(2),
        "chi2_p": stats.chi2_contingency(np.array([before, now])[:, before + now > 0], correction=False).pvalue,
    }


def of_column(result, name):
    return {one.metric: one.value for one in result.values if one.column == name}


@pytest.mark.parametrize("seed", range(3))
def test_a_numeric_column(seed):
    random = np.random.default_rng(seed)
    before, now = random.normal(size=1234), random.normal(0.2, 1.1, 567).round(1)
    result = compare({"x": [*before, None]}, {"x": [*now, None, np.nan, np.inf, -np.inf]}, metrics=ON_REQUEST)

    edges = np.quantile(before, np.arange(1, 10) / 10)
    counts = [np.bincount(np.searchsorted(edges, side), minlength=10) for side in (before, now)]
    mean, std = now.mean(), now.std(ddof=1)
    expected = {
        "count": 567,
        "null_count": 4,
        "null_rate": 4 / 571,
        "infinite_count": 2,
        "min": now.min(),
        "max": now.max(),
        "mean": mean,
        "std": std,
        "mean_minus_std": mean - std,
        "mean_plus_std": mean + std,
        **{f"p{percent:02}": np.percentile(now, percent) for percent in (1, 5, 10, 25, 50, 75, 90, 95, 99)},
        **of_counts(np.append(counts[0], 1), np.append(counts[1], 4)),
        "ks": stats.ks_2samp(before, now).statistic,
        "wasserstein": stats.wasserstein_distance(before, now) / before.std(ddof=1),
    }
    assert of_column(result, "x") == pytest.approx(expected, rel=1e-9)
    assert set(expected) == {one.name for one in BUILT_IN if one.by_column and "numeric" in one.kinds}


def test_a_categorical_column():
    random = np.random.default_rng(0)
    before, now = (pd.Series(random.integers(0, top, 900)).map("v{}".format) for top in (80, 90))
    result = compare({"c": before}, {"c": [*now, None]}, categorical=["c"], metrics=["hellinger", "chi2_p"])

    top = sorted(set(before), key=lambda value: (-(before == value).sum(), value))[:50]
    counts = [[*((side == value).sum() for value in top), (~side.isin(top)).sum()] for side in (before, now)]
    expected = {
        "count": 900,
        "null_count": 1,
        "null_rate": 1 / 901,
        "unique": now.nunique(),
        "unseen_share": (~now.isin(before)).mean(),
        **of_counts(np.append(counts[0], 0), np.append(counts[1], 1)),
    }
    assert of_column(result, "c") == pytest.approx(expected, rel=1e-9)
    assert set(expected) == {one.name for one in BUILT_IN if one.by_column and "categorical" in one.kinds}
    assert result.value_counts("c").set_index("value")["count"].to_dict() == now.value_counts().to_dict()


def test_std_of_large_values_that_barely_differ():
    offsets = np.random.default_rng(0).integers(-100, 100, 200_000) / 8192
    result = compare({"x": [0.0]}, {"x": 1e9 + offsets})
    assert find(result, "std", "x").value == pytest.approx(offsets.std(ddof=1), rel=1e-9)


@pytest.mark.parametrize(
    ("baseline", "bins", "names"),
    [
        (range(5), 2, ["≤ 2", "> 2"]),
        (range(5), {"x": [1, 3.5]}, ["≤ 1", "> 1, ≤ 3.5", "> 3.5"]),
        ([5] * 9, 10, ["< 5", "5", "> 5"]),
        ([0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2], 10, ["< 0", "0", "> 0, ≤ 1", "> 1"]),
    ],
)
def test_bins(baseline, bins, names):
    histogram = compare({"x": list(baseline)}, {"x": [1]}, bins=bins).histogram("x")
    assert histogram["bin"].tolist() == [*names, "(missing)"]


def test_classification_curves():
    log = make_log("multiclass", days=1, rows=800)
    result = evaluate(log, **OUTPUTS["multiclass"])
    assert (result.confusion_matrix.to_numpy() == sk.confusion_matrix(log["label"], log["prediction"])).all()
    by_class = np.column_stack(sk.precision_recall_fscore_support(log["label"], log["prediction"]))
    assert result.per_class[["precision", "recall", "f1", "support"]].to_numpy() == pytest.approx(by_class)
    for name in "abc":
        is_class, score = log["label"] == name, log[f"p_{name}"]
        points = result.curve("auc_score").query("`class` == @name")[["fpr", "tpr"]].to_numpy()
        exact = set(zip(*sk.roc_curve(is_class, score, drop_intermediate=False)[:2], strict=True))
        assert {(0, 0), (1, 1)} <= set(map(tuple, points)) <= exact
        assert len(points) > 90
        calibration = result.curve("prob_calib").query("`class` == @name")[["positive_share", "mean_score"]]
        assert pytest.approx(np.array(calibration_curve(is_class, score, n_bins=10))) == calibration.to_numpy().T


def test_error_curves():
    log = make_log("regression", days=1, rows=800)
    log.loc[:300, "prediction"] = log["label"]
    result = evaluate(log, task="regression", **OUTPUTS["regression"])
    cumulative, density = result.curve("error_cdf"), result.curve("error_density")
    expected = (log["prediction"] - log["label"]).abs().quantile(cumulative["share"]).to_numpy()
    assert cumulative["absolute_error"].to_numpy() == pytest.approx(expected)
    assert ((density["high"] - density["low"]) * density["density"]).sum() == pytest.approx(1)
