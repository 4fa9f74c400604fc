"""Run by the Python of Evidently's own environment: which columns its default drift report flags in each pair."""

import json
import sys
import warnings
from pathlib import Path

import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.presets import DataDriftPreset


def drifted(pair: dict) -> list[str] | None:
    """None if Evidently refuses the pair, as it does when a column is empty."""
    definition = DataDefinition(numerical_columns=pair["numeric"], categorical_columns=pair["categorical"])
    frames = (pd.read_parquet(pair[side]) for side in ("current", "baseline"))
    plain = (frame.astype(dict.fromkeys(pair["categorical"], object)).where(frame.notna(), None) for frame in frames)
    current, baseline = (Dataset.from_pandas(frame, data_definition=definition) for frame in plain)
    try:
        tests = Report([DataDriftPreset()], include_tests=True).run(current, baseline).dict()["tests"]
    except ValueError:
        return None
    failed = (test["metric_config"]["params"] for test in tests if test["status"] == "FAIL")
    return [params["column"] for params in failed if "column" in params]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job = Path(sys.argv[1])
    job.write_text(json.dumps([drifted(pair) for pair in json.loads(job.read_text())]))
