"""Past a limit, the answer is an error that states it."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import monitor_core
from monitor_core import ConfigError, DataError
from tests.support.logs import day, make_log

ROOT = Path(__file__).parents[2]
START = "name: a\ntask: data\nsource: {path: log.csv}\ncolumns: {timestamp: ts}\n"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 15))


@pytest.mark.parametrize(
    ("more", "said"),
    [
        pytest.param("#" * 1_000_001, "1,000,000 bytes", id="size"),
        pytest.param("x: " + "[" * 400_000, "20 levels", id="nesting"),
        pytest.param(ALIASES, "100,000 values", id="aliases"),
        pytest.param(MERGES, "100,000 values", id="merges"),
        pytest.param("x: &x [*x]", "20 levels", id="a loop"),
        pytest.param(f"segments: {list(range(101))}", "segments: The limit is 100", id="segments"),
        pytest.param("".join(f"key{n}: 1\n" for n in range(20_000)), "19,950 more problems", id="problems"),
        ("max_segments: 1001", "1000"),
        ("bins: 1001", "1000"),
        ("baseline: {previous: 1001}", "1000"),
        ("delay: 4000 days", "ten years"),
    ],
)
def test_a_monitor_file(tmp_path, more, said):
    (tmp_path / "a.yaml").write_text(START + more)
    with pytest.raises(ConfigError, match=said):
        monitor_core.load(tmp_path / "a.yaml")


def test_windows_in_a_backfill(files):
    with pytest.raises(ConfigError, match="20,000 windows"):
        monitor_core.backfill(files.monitor(window="hour"), "1900-01-01", "2999-01-01")


def test_classes_and_models(files):
    log = make_log("multiclass", days=2, rows=600)
    with pytest.raises(DataError, match="1,000 classes"):
        files.run(log.assign(label=log["id"].astype(str)), "multiclass", as_of=day(2))
    with pytest.raises(DataError, match="limit is 500"):
        files.run(log.assign(model=np.arange(1200)), "multiclass", as_of=day(2), columns={"model": "model"})


@pytest.mark.parametrize(
    ("content", "said"),
    [
        pytest.param(",".join(f"c{n}" for n in range(10_001)), "limit is 10,000", id="columns"),
        pytest.param("x" * 2_000_001, "2,000,000 bytes", id="the header"),
        pytest.param("ts,x\n" + "2024-03-01,1\n" * 50 + "1," + "x" * 2_000_001, "2,000,000 bytes", id="a row"),
    ],
)
def test_a_csv_file(tmp_path, content, said):
    (tmp_path / "a.yaml").write_text(START)
    (tmp_path / "log.csv").write_text(content + "\n")
    with pytest.raises(DataError, match=said):
        monitor_core.run(monitor_core.load(tmp_path / "a.yaml"), as_of=day(1))


@pytest.mark.parametrize(
    ("row", "constant"),
    [
        ("Size of a monitor file", "config.loading.MOST_BYTES"),
        ("Values in it", "config.loading.MOST_VALUES"),
        ("Nesting", "config.loading.MOST_DEPTH"),
        ("Bins", "config.columns.MOST_BINS"),
        ("Windows in a baseline", "config.sources.MOST_PERIODS"),
        ("Quality checks", "config.expectations.MOST_CHECKS"),
        ("Size of a suite", "config.expectations.MOST_SUITE_BYTES"),
        ("Features", "sources.features.MOST_FEATURES"),
        ("Columns of a CSV", "sources.files.csv_files.MOST_COLUMNS"),
        ("Line of a CSV", "sources.files.csv_files.MOST_LINE_BYTES"),
        ("Classes", "tasks.task.MOST_CLASSES"),
        ("Models", "engines.base.MOST_MODELS"),
        ("Windows in a backfill", "jobs.due.MOST_WINDOWS"),
        ("Periods", "windows.MOST_FIXED_PERIODS"),
        ("Incidents in a message", "alerts.message.MOST_NOTICES"),
    ],
)
def test_the_page_of_limits_has_the_figures_of_the_code(row, constant):
    module, _, name = constant.rpartition(".")
    figure = getattr(import_module(f"monitor_core.{module}"), name)
    assert re.search(rf"^\| {row}[^|]*\| {figure:,}\b", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)
