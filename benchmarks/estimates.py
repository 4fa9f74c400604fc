"""How far estimated performance is from what the labels later show.

    python benchmarks/estimates.py MONITOR.yaml... [--nannyml PYTHON] [--windows 24]

Each monitor's log must have its labels. Windows are spread evenly over it. Beside Driftline's estimate stand "assume
nothing changed", which is the baseline's measured value, and NannyML 0.13.1 with its defaults (CBPE for classifiers,
DLE for regression), given the whole baseline as its reference. PYTHON is an interpreter that has
nannyml==0.13.1, pandas<3 and statsmodels; it runs this file too, which is why Driftline is imported late.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

# Driftline's names, and NannyML's.
METRICS = {
    "binary": {"rocauc": "roc_auc", "accuracy": "accuracy", "f1": "f1"},
    "multiclass": {"rocauc": "roc_auc", "accuracy": "accuracy", "macro[f1]": "f1"},
    "regression": {"mae": "mae", "rmse": "rmse"},
}
FIRST, LAST = datetime(1990, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)


def cases(file, count):
    """For each window and model: the sample that Driftline draws, and all the rows of the baseline and the window."""
    import monitor_core
    from monitor_core.explain.rows import draw
    from monitor_core.jobs.due import windows_starting
    from monitor_core.plan import Plan
    from monitor_core.sources.connecting import Warehouses
    from monitor_core.windows import Window

    monitor, now = monitor_core.load(file), datetime.now(UTC)
    with Warehouses(monitor) as warehouses:
        plan = Plan(monitor, warehouses, None, monitor.window_as_of(now), now)
        engine, log, comparison = plan.engines, plan.log, plan.baselines[0]
        times = engine.sample(log, [Window(FIRST, LAST)], now, 50_000).frame[monitor.columns.timestamp]
        windows = [
            window
            for window in windows_starting(monitor, times.min().date(), times.max().date())
            if all(times.min() <= period.end <= window.start for period in comparison.periods(window))
        ]
        for at in np.unique(np.linspace(0, len(windows) - 1, count).astype(int)):
            request = comparison.from_rows(windows[at])
            summary = engine.summarize([request], now)[0].summary
            baseline = engine.sample(request.table or log, request.periods, now, None).frame
            current = engine.sample(log, [request.window], now, None).frame
            for rows in draw(engine, log, request, summary.groups, now, plan.privacy, final=True):
                model = monitor.columns.model
                yield (
                    rows,
                    [
                        side[side[model] == rows.summary.group.model] if model in side else side
                        for side in (baseline, current)
                    ],
                )


def ours(rows):
    """For each metric: the truth, the estimate with its interval, and the baseline's value."""
    from monitor_core.explain.estimating import estimate
    from monitor_core.metrics.metric import UndefinedError

    try:
        estimates = estimate(rows).estimates
    except UndefinedError:
        return {}
    truths = {name: rows.monitor.measured[name].apply(rows.summary.current)[0] for name in METRICS[rows.monitor.task]}
    return {one.metric: (truths[one.metric], one) for one in estimates if truths.get(one.metric) is not None}


def job_for_nannyml(rows, sides):
    monitor = rows.monitor
    return {
        "task": monitor.task,
        "outputs": (monitor.columns.prediction, monitor.columns.score, monitor.label_column),
        "features": {one.name: one.kind for one in rows.features},
        "sides": [side.drop(columns=monitor.columns.timestamp, errors="ignore").to_dict("list") for side in sides],
    }


def nannyml_estimates(job):
    import nannyml

    (prediction, score, label), names = job["outputs"], METRICS[job["task"]]
    reference, analysis = map(pd.DataFrame, job["sides"])
    reference, analysis = reference.dropna(subset=label).reset_index(drop=True), analysis.drop(columns=label)
    shared = {"y_pred": prediction, "y_true": label, "metrics": list(names.values()), "chunk_number": 1}
    if job["task"] == "regression":
        kinds = {name: "category" if kind == "categorical" else float for name, kind in job["features"].items()}
        reference, analysis = reference.astype(kinds), analysis.astype(kinds)
        estimator = nannyml.DLE(feature_column_names=list(kinds), **shared)
    else:
        reference[label] = reference[label].astype(reference[prediction].dtype)
        estimator = nannyml.CBPE(y_pred_proba=score, problem_type=f"classification_{job['task']}", **shared)
    found = estimator.fit(reference).estimate(analysis).filter(period="analysis").to_df()
    return {ours: float(found[theirs, "value"].iloc[0]) for ours, theirs in names.items()}


def serve_nannyml(jobs, answers):
    warnings.simplefilter("ignore")
    with Path(jobs).open() as lines, Path(answers).open("w") as out:
        for line in lines:
            try:
                print(json.dumps(nannyml_estimates(json.loads(line))), file=out)
            except Exception as error:
                print(f"NannyML gave no estimate: {error}", file=sys.stderr)
                print("{}", file=out)


def measure(file, count, python):
    """One row for each window, model and metric."""
    found = []
    with tempfile.TemporaryDirectory() as folder:
        jobs, answers = Path(folder, "jobs"), Path(folder, "answers")
        with jobs.open("w") as out:
            for rows, sides in cases(file, count):
                found.append(ours(rows))
                if python:
                    print(json.dumps(job_for_nannyml(rows, sides), default=str), file=out)
        theirs = [{}] * len(found)
        if python:
            quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1", "OMP_NUM_THREADS": "1"}
            subprocess.run(
                [python, __file__, "--serve", jobs, answers], env=quiet, stdout=subprocess.DEVNULL, check=True
            )
            theirs = list(map(json.loads, answers.read_text().splitlines()))
    return [
        {
            "monitor": Path(file).stem,
            "metric": metric,
            "driftline": abs(one.value - truth),
            **({"nannyml": abs(peer.get(metric, np.nan) - truth)} if python else {}),
            "unchanged": abs(one.baseline - truth),
            "in interval": one.low <= truth <= one.high,
        }
        for case, peer in zip(found, theirs, strict=True)
        for metric, (truth, one) in case.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", metavar="MONITOR.yaml")
    parser.add_argument("--nannyml", metavar="PYTHON")
    parser.add_argument("--windows", type=int, default=24)
    given = parser.parse_args()
    errors = pd.DataFrame([row for file in given.files for row in measure(file, given.windows, given.nannyml)])
    groups = errors.dropna().groupby(["monitor", "metric"], sort=False)
    print("Mean absolute error, over the cases in which each has an estimate")
    print(groups.mean().assign(cases=groups.size()).to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    serve_nannyml(*sys.argv[2:]) if sys.argv[1:2] == ["--serve"] else main()
