"""What is timed, each in a process of its own: `python contenders.py NAME ARGUMENT...` prints its seconds.

A contender does its imports and returns the work, so that imports are not counted. The libraries run in environments
that have no Driftline, so this file imports nothing at the top but the standard library.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

Work = Callable[[], object]

PERCENTILES = [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99]


def _windows(source: str, split: str) -> tuple[Any, Any, list[str], list[str]]:
    import pandas as pd

    log = pd.read_sql("SELECT * FROM log", source) if "://" in source else pd.read_parquet(source)
    is_current = log["ts"] >= pd.Timestamp(split)
    numeric, categorical = ([name for name in log if name.startswith(kind)] for kind in ("num_", "cat_"))
    return log[~is_current], log[is_current], numeric, categorical


def script(source: str, split: str) -> Work:
    """What a careful engineer would write: profiles, PSI and JS of every column, and the main metrics."""
    import numpy as np
    import pandas as pd
    from scipy.spatial.distance import jensenshannon
    from sklearn import metrics

    def drift(before: Any, now: Any) -> dict[str, float]:
        p, q = before / before.sum(), now / now.sum()
        raised_p, raised_q = np.maximum(p, 1e-4), np.maximum(q, 1e-4)
        return {"psi": ((raised_q - raised_p) * np.log(raised_q / raised_p)).sum(), "js": jensenshannon(p, q, base=2)}

    def of_numbers(sides: list[Any]) -> object:
        edges = [-np.inf, *np.unique(sides[0].quantile(np.arange(1, 10) / 10)), np.inf]
        counts = [np.append(np.histogram(side.dropna(), edges)[0], side.isna().sum()) for side in sides]
        return [side.describe(PERCENTILES) for side in sides], drift(*counts)

    def of_categories(sides: list[Any]) -> object:
        tallies = [side.value_counts() for side in sides]
        top = [tally.reindex(tallies[0].index[:50], fill_value=0) for tally in tallies]
        counts = [
            np.append(binned, [tally.sum() - binned.sum(), len(side) - tally.sum()])
            for binned, tally, side in zip(top, tallies, sides, strict=True)
        ]
        return tallies, tallies[1][~tallies[1].index.isin(tallies[0].index)].sum(), drift(*counts)

    def performance(frame: pd.DataFrame) -> object:
        of_predictions = (metrics.accuracy_score, metrics.precision_score, metrics.recall_score, metrics.f1_score)
        of_scores = (metrics.roc_auc_score, metrics.log_loss, metrics.brier_score_loss)
        return [one(frame["label"], frame["prediction"]) for one in of_predictions] + [
            one(frame["label"], frame["score"]) for one in of_scores
        ]

    def work() -> object:
        *sides, numeric, categorical = _windows(source, split)
        return (
            [of_numbers([side[name] for side in sides]) for name in [*numeric, "score"]],
            [of_categories([side[name] for side in sides]) for name in [*categorical, "prediction", "label"]],
            [performance(side) for side in sides],
        )

    return work


def evidently(source: str, split: str) -> Work:
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.presets import ClassificationPreset, DataDriftPreset, DataSummaryPreset

    def work() -> object:
        baseline, current, numeric, categorical = _windows(source, split)
        model = BinaryClassification(target="label", prediction_labels="prediction", prediction_probas="score")
        definition = DataDefinition(numerical_columns=numeric, categorical_columns=categorical, classification=[model])
        sides = [Dataset.from_pandas(side.drop(columns="ts"), definition) for side in (current, baseline)]
        return Report([DataDriftPreset(), DataSummaryPreset(), ClassificationPreset()]).run(*sides)

    return work


def nannyml(source: str, split: str) -> Work:
    import nannyml as nml

    def work() -> object:
        baseline, current, numeric, categorical = _windows(source, split)
        drift = nml.UnivariateDriftCalculator(
            column_names=[*numeric, *categorical],
            treat_as_categorical=categorical,
            continuous_methods=["jensen_shannon"],
            categorical_methods=["jensen_shannon"],
            chunk_number=1,
        )
        performance = nml.PerformanceCalculator(
            metrics=["roc_auc", "f1", "precision", "recall", "accuracy"],
            y_true="label",
            y_pred="prediction",
            y_pred_proba="score",
            problem_type="classification_binary",
            chunk_number=1,
        )
        return [calculator.fit(baseline).calculate(current) for calculator in (drift, performance)]

    return work


def whylogs(source: str, split: str) -> Work:
    import whylogs as why
    from whylogs.viz.drift.column_drift_algorithms import calculate_drift_scores

    def work() -> object:
        baseline, current, *_ = _windows(source, split)
        return calculate_drift_scores(*(why.log(side.drop(columns="ts")).view() for side in (current, baseline)))

    return work


def whylogs_day(file: str) -> Work:
    """One day's profile, which is whylogs' own nightly job."""
    import pandas as pd
    import whylogs as why

    return lambda: why.log(pd.read_parquet(file).drop(columns="ts")).view().serialize()


def run(file: str, store: str, *days: str) -> Work:
    """Driftline from Python: load, measure, judge and store, once for each day."""
    from monitor_core import load, run

    return lambda: [run(load(file), as_of=day, store=store).status for day in days]


def backfill(file: str, store: str, first: str, last: str) -> Work:
    from monitor_core import backfill, load

    return lambda: backfill(load(file), first, last, store=store)


def compare(source: str, split: str) -> Work:
    """Driftline on pandas frames, reading them included."""
    from monitor_core import compare

    return lambda: compare(*_windows(source, split)[:2], score="score", prediction="prediction", label="label")


if __name__ == "__main__":
    timed = globals()[sys.argv[1]](*sys.argv[2:])
    started = time.perf_counter()
    timed()
    print(time.perf_counter() - started)
