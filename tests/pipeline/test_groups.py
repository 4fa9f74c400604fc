"""Models, versions and segments."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor_core import backfill, compare, run
from tests.support.logs import OUTPUTS, day, find, make_log, numbers, on_day


def of_group(result, model, segment):
    wanted = (model, tuple(segment.items()))
    return {key[2:]: value for key, value in numbers(result).items() if key[:2] == wanted}


def test_each_group_is_measured_like_its_own_log(files):
    log = make_log(rows=120).assign(
        model=lambda log: np.where(log["id"] % 3, "old", "new"), big=lambda log: log["amount"] > 20
    )
    log.loc[log["id"] % 10 == 0, "city"] = None
    segments = ["city", ["city", "big"], {"name": "far", "where": "abs(x) > 1"}]
    result = files.run(log, segments=segments, columns={"model": "model"})
    for segment, rows in [
        ({}, log),
        ({"city": "Lima"}, log[log["city"] == "Lima"]),
        ({"city": None}, log[log["city"].isna()]),
        ({"city": "Oslo", "big": "true"}, log[(log["city"] == "Oslo") & log["big"]]),
        ({"name": "far"}, log[log["x"].abs() > 1]),
    ]:
        own = rows[rows["model"] == "new"]
        sides = own[~on_day(own, 0) & ~on_day(own, 29)], own[on_day(own, 29)]
        alone = compare(*sides, exclude=["id", "model"], **OUTPUTS["binary"])
        assert of_group(result, "new", segment) == pytest.approx(of_group(alone, None, {}))
    assert len(result.summaries) == 2 * (1 + 5 + 10 + 1)


def test_the_smallest_segments_are_pooled(files):
    log = make_log()
    result = files.run(log, segments="city", max_segments=2)
    assert [dict(one.group.segment).get("city") for one in result.summaries] == [None, "Lima", "Oslo", "(other)"]
    rest = log[on_day(log, 29) & log["city"].isin(["Pune", "Kyiv"])]
    assert find(result, "mean", "x", segment={"city": "(other)"}).value == pytest.approx(rest["x"].mean())
    assert any("2 smallest segments by city are pooled" in note for note in result.notes)


def test_a_new_version_continues_its_models_baseline(files):
    log = make_log(rows=40).assign(version=lambda log: (log["id"] // 40 + 6) // 7)
    result = files.run(log, columns={"version": "version"})
    assert find(result, "row_count").baseline == 28 * 40
    assert result.summaries[0].versions == {"5": 40}
    assert "version" not in result.drift.index


@pytest.mark.parametrize("window", ["day", "3 days", "week_to_date"])
def test_a_backfill_equals_its_runs(files, window):
    log = make_log(days=16, rows=30).assign(model=lambda log: log["id"] % 2, shop=lambda log: log["id"] // 50)
    files.write(log.sample(frac=1, random_state=0))
    settings = {"segments": ["city", "shop"], "max_segments": 4, "columns": {"model": "model"}, "explain": "never"}
    monitor, results = files.monitor(window=window, baseline={"previous": 3}, **settings), []
    assert backfill(monitor, day(8), day(12), on_stored=results.append) == 5
    for result in results:
        assert numbers(result) == numbers(run(monitor, as_of=result.window.end))


def test_a_small_memory_budget_changes_no_number(warehouse):
    log = make_log(rows=700).assign(**{f"f{at}": lambda log, at=at: log["x"] * at for at in range(8)})
    roomy, tight = (
        warehouse.run(log, segments="city", memory_mb=size, explain="never", compute="local") for size in (1024, 1)
    )
    assert numbers(tight) == pytest.approx(numbers(roomy))


def test_many_files_with_partitions_and_changing_columns(files):
    log = make_log(rows=30)
    log.loc[log["ts"] < day(5), "amount"] = np.nan
    expected = files.run(log)
    for (date, city), rows in log.groupby([log["ts"].dt.date, "city"]):
        rows = rows.drop(columns=["city", "amount"] if str(date) < day(5) else "city")
        rows = rows.astype({"label": "int8"}) if date.day % 2 else rows
        (folder := files.folder / "parts" / f"city={city}").mkdir(parents=True, exist_ok=True)
        pq.write_table(
            pa.Table.from_pandas(rows, preserve_index=False), folder / f"[{date}]'s.parquet", row_group_size=4
        )
    for path in ("parts", "parts/*/*.parquet"):
        assert numbers(run(files.monitor(source={"path": path}), as_of=day(30))) == pytest.approx(numbers(expected))


def test_rows_with_no_model_are_a_model_of_their_own():
    frame = pd.DataFrame({"x": [1.0, 2, 3], "m": ["a", None, None]})
    assert compare(frame, frame, model="m").metrics["value"].to_dict() == {
        ("(none)", "row_count"): 2,
        ("a", "row_count"): 1,
    }
