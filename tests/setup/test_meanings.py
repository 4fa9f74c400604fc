"""Scores and labels that do not mean what a monitor assumes: `init` works it out, and a run is never ok."""

import numpy as np
import pytest
from sklearn import metrics

import monitor_core
from tests.support.commands import command
from tests.support.logs import day, find, make_log, numbers, on_day

LOG, CLASSES, AMOUNTS = (make_log(task, days=8) for task in ("binary", "multiclass", "regression"))
SCORED = LOG.drop(columns="prediction")
CHANCE = LOG["score"].clip(0.001, 0.999)
POINTS = SCORED.assign(score=(600 - 50 * np.log(CHANCE / (1 - CHANCE))).round())
UNKNOWN = LOG["id"] % 3 == 0
NO_PREDICTION = {"columns": {"prediction": None}}
AUC = metrics.roc_auc_score(LOG["label"][on_day(LOG, 7)], LOG["score"][on_day(LOG, 7)])


def words(column, *names):
    return np.array(names)[column]


CONTRADICTIONS = {
    "points": (POINTS, "binary", NO_PREDICTION | {"threshold": 600}, "positive_scores: low"),
    "low by mistake": (LOG, "binary", {"positive_scores": "low"}, "positive_scores: high"),
    "the other class": (LOG, "binary", {"positive_class": 0}, "positive_class"),
    "percent": (SCORED.assign(score=100 * LOG["score"]), "binary", NO_PREDICTION, "set threshold"),
    "percent, as init once wrote it": (
        SCORED.assign(score=100 * LOG["score"]),
        "binary",
        NO_PREDICTION | {"threshold": 0.5},
        "set threshold",
    ),
    "logits": (SCORED.assign(score=2 * LOG["x"]), "binary", NO_PREDICTION, "set threshold"),
    "a threshold above all": (SCORED, "binary", NO_PREDICTION | {"threshold": 50}, "gives every row one class"),
    "inverted predictions": (LOG.assign(prediction=1 - LOG["prediction"]), "binary", {}, "columns.prediction"),
    "swapped classes": (CLASSES.rename(columns={"p_a": "p_c", "p_c": "p_a"}), "multiclass", {}, "columns.score"),
    "a class for unknown": (
        CLASSES.assign(label=CLASSES["label"].mask(UNKNOWN, "pending")),
        "multiclass",
        {},
        "labels.unknown",
    ),
    "a number for unknown": (
        AMOUNTS.assign(label=AMOUNTS["label"].mask(UNKNOWN, -999)),
        "regression",
        {},
        "labels.unknown",
    ),
    "a large number for unknown": (
        AMOUNTS.assign(label=AMOUNTS["label"].mask(UNKNOWN, 9999)),
        "regression",
        {},
        "labels.unknown: [9999]",
    ),
    "a common label that is never predicted": (
        CLASSES.assign(label=CLASSES["label"].mask(UNKNOWN, "in the queue")),
        "multiclass",
        {},
        "labels.unknown",
    ),
    "labels in another case": (
        CLASSES.assign(label=CLASSES["label"].mask(UNKNOWN, CLASSES["label"].str.upper())),
        "multiclass",
        {},
        "spell them alike",
    ),
    "-1 for no score": (SCORED.assign(score=LOG["score"].mask(UNKNOWN, -1)), "binary", NO_PREDICTION, "make it null"),
    "a negated forecast": (AMOUNTS.assign(prediction=-AMOUNTS["prediction"]), "regression", {}, "columns.prediction"),
}


@pytest.mark.parametrize("compute", ["local", "pushdown"])
@pytest.mark.parametrize("name", CONTRADICTIONS)
def test_a_set_up_that_the_data_contradicts_is_never_ok(files, name, compute):
    log, task, settings, remedy = CONTRADICTIONS[name]
    result = files.run(log, task, as_of=day(8), compute=compute, explain="never", **settings)
    (change,) = result.breaches.query("policy == 'setup'")["change"]
    assert result.status != "ok" and remedy in change


def test_frames_and_check_say_so_too(files):
    scored = monitor_core.evaluate(POINTS, score="score", label="label", threshold=600)
    assert scored.status == "warning" and "positive_scores" in scored.breaches["change"][0]
    files.write(POINTS)
    assert "positive_scores: low" in command("check", files.file(threshold=600, **NO_PREDICTION), "--json").out


def test_a_model_that_breaks_today_is_no_fault_of_the_file(files):
    log = LOG.assign(label=LOG["label"].mask(on_day(LOG, 7), 1 - LOG["label"]))
    assert set(files.run(log, as_of=day(8)).breaches["policy"]) == {"performance"}


@pytest.mark.parametrize("compute", ["local", "pushdown"])
def test_low_scores_give_the_numbers_of_their_mirror_image(files, compute):
    settings = {"as_of": day(8), "compute": compute, "metrics": ["average_precision"], **NO_PREDICTION}
    log = SCORED.assign(score=(LOG["score"] * 128).round() / 128, label=LOG["label"].mask(on_day(LOG, 7) & UNKNOWN))
    high = files.run(log, threshold=0.25, **settings)
    low = files.run(log.assign(score=1 - log["score"]), threshold=0.75, positive_scores="low", **settings)
    of_model = [{key: value for key, value in numbers(one).items() if key[2] is None} for one in (high, low)]
    assert of_model[1] == pytest.approx(of_model[0], rel=1e-9)
    assert low.curve("auc_score")["threshold"][1:].tolist() == (1 - high.curve("auc_score")["threshold"][1:]).tolist()
    assert low.estimates["value"].tolist() == pytest.approx(high.estimates["value"].tolist(), abs=0.02)


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("spelling", [-1, "Pending", "it's \\ 100%"])
def test_unknown_labels_count_as_none(warehouse, spelling, apart):
    labels = LOG["label"].mask(UNKNOWN, -1) if spelling == -1 else LOG["label"].astype(str).mask(UNKNOWN, spelling)
    settings = {"unknown": [str(spelling).lower()]}
    if apart:
        settings |= warehouse.write(LOG.assign(label=labels)[["id", "label"]], "labels")
    result = warehouse.run(LOG.assign(label=labels), as_of=day(8), labels=settings, explain="never")
    known = LOG[on_day(LOG, 7) & ~UNKNOWN]
    assert find(result, "accuracy").value == pytest.approx(metrics.accuracy_score(known["label"], known["prediction"]))
    assert find(result, "label_coverage").value == len(known) / 200


NAMED = {f"p_{name}": f"y_pred_proba_{name}_card" for name in "abc"}
CARDS = CLASSES.assign(prediction=CLASSES["prediction"] + "_card", label=CLASSES["label"] + "_card").rename(
    columns=NAMED
)
BY_CLASS = {name: f"p_{name}" for name in "abc"}
PROPOSALS = {
    "points": (POINTS, {"positive_scores": "low", "score": "score"}),
    "percent": (SCORED.assign(score=100 * LOG["score"]), {"threshold": 50}),
    "a percentage called probability": (
        SCORED.assign(probability=100 * LOG["score"]).drop(columns="score"),
        {"threshold": 50, "score": "probability"},
    ),
    "logits": (SCORED.assign(score=2 * LOG["x"]), {"threshold": 0}),
    "a rare event": (SCORED.assign(score=LOG["score"] / 5), {"positive_scores": "high"}),
    "the chance of 0": (SCORED.assign(score=1 - LOG["score"]), {"positive_scores": "low", "threshold": 0.5}),
    "the chance of the commoner word": (
        SCORED.assign(label=words(LOG["label"], "bad", "good")),
        {"positive_class": "good", "positive_scores": "high"},
    ),
    "no ground truth": (
        LOG.drop(columns="label").rename(columns={"prediction": "predicted_label", "score": "prediction"}),
        {"label": None, "prediction": "predicted_label", "score": "prediction"},
    ),
    "a decision called label": (
        LOG.drop(columns="label").rename(columns={"prediction": "label"}),
        {"label": None, "prediction": "label", "score": "score"},
    ),
    "a decision called label, beside the truth": (
        LOG.rename(columns={"prediction": "label", "label": "outcome"}),
        {"label": "outcome", "prediction": "label"},
    ),
    "a class beside a probability": (
        LOG.rename(columns={"prediction": "class", "score": "prediction"}),
        {"prediction": "class", "score": "prediction", "label": "label"},
    ),
    "a class beside its confidence": (
        LOG.assign(probability=np.maximum(LOG["score"], 1 - LOG["score"])).drop(columns="score"),
        {"prediction": "prediction", "score": None},
    ),
    "-1 for unknown": (LOG.assign(label=LOG["label"].mask(UNKNOWN, -1)), {"task": "binary", "unknown": ("-1",)}),
    "-1 with a score alone": (
        SCORED.assign(label=LOG["label"].mask(UNKNOWN, -1)),
        {"task": "binary", "unknown": ("-1",)},
    ),
    "2 for unknown": (SCORED.assign(label=LOG["label"].mask(UNKNOWN, 2)), {"task": "binary", "unknown": ("2",)}),
    "9999 in a regression": (AMOUNTS.assign(label=AMOUNTS["label"].mask(UNKNOWN, 9999)), {"unknown": ("9999",)}),
    "a class called label, beside its confidence": (
        SCORED.assign(label=words(LOG["prediction"], "NEG", "POS"), score=np.maximum(LOG["score"], 1 - LOG["score"])),
        {"label": None, "prediction": "label", "score": None},
    ),
    "a decision called label, cut anew for each version": (
        SCORED.assign(version=LOG["id"] % 2, label=(LOG["score"] > 0.4 + LOG["id"] % 2 / 10) * 1),
        {"label": None, "prediction": "label"},
    ),
    "class scores in percent": (CLASSES.assign(**100 * CLASSES[list(BY_CLASS.values())]), {"score": BY_CLASS}),
    "-1 as a class": (LOG.assign(label=2 * LOG["label"] - 1, prediction=2 * LOG["prediction"] - 1), {"unknown": ()}),
    "-999 in a regression": (AMOUNTS.assign(label=AMOUNTS["label"].mask(UNKNOWN, -999)), {"unknown": ("-999",)}),
    "a hair over 1": (
        SCORED.assign(score=LOG["score"].mask(LOG["id"] == 9, 1.0000001)).rename(columns={"score": "churn_prob"}),
        {"task": "binary", "score": "churn_prob", "threshold": 0.5},
    ),
    "quantiles": (
        AMOUNTS.rename(columns={"prediction": "p50", "label": "actual"}).assign(p90=AMOUNTS["prediction"] + 2),
        {"task": "regression", "prediction": "p50", "label": "actual", "numeric": ("x", "amount")},
    ),
    "credit": (SCORED.rename(columns={"score": "pd", "label": "bad"}), {"score": "pd", "label": "bad"}),
    "names that say nothing": (
        SCORED.rename(columns={"score": "m7", "label": "dpd90"}),
        {"score": "m7", "label": "dpd90"},
    ),
    "classes that share a word": (CARDS, {"score": {f"{name}_card": NAMED[f"p_{name}"] for name in "abc"}}),
    "numbered scores": (
        CLASSES.rename(columns={"p_a": "prob_2", "p_b": "prob_0", "p_c": "prob_1"}),
        {"score": {"a": "prob_2", "b": "prob_0", "c": "prob_1"}},
    ),
    "misnamed scores": (
        CLASSES.rename(columns={"p_a": "p_c", "p_c": "p_a"}),
        {"score": BY_CLASS | {"a": "p_c", "c": "p_a"}},
    ),
}


@pytest.mark.parametrize("name", PROPOSALS)
def test_init_takes_the_meaning_from_the_rows(files, name):
    log, expected = PROPOSALS[name]
    files.write(log)
    file = files.folder / "proposed.yaml"
    outcome = command("init", files.folder / "log.parquet", "-o", file)
    assert outcome.status == 0, outcome.err
    monitor = monitor_core.load(file)
    found = {
        key: getattr(part, key)
        for part in (monitor, monitor.columns, monitor.labels)
        for key in expected
        if hasattr(part, key)
    }
    assert found == expected
    result = monitor_core.run(monitor, as_of=day(8))
    assert result.status == "ok", result.breaches["change"].tolist()
    if monitor.task == "binary" and monitor.columns.score and monitor.columns.label and not monitor.labels.unknown:
        assert find(result, "rocauc").value == pytest.approx(AUC, abs=0.01)
        assert find(result, "accuracy").value > 0.7
