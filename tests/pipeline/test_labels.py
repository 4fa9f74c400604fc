"""Labels that come late, from the source's own column or from another table."""

import numpy as np
import pandas as pd
import pytest

from monitor_core import backfill, history, run
from tests.support.logs import START, day, find, make_log, numbers, on_day

QUIET = {"explain": "never", "baseline": {"previous": 7}}
FLOOR = {"name": "floor", "metric": "accuracy", "critical": 0.5}


def known_on(night, log, delays):
    """The rows there are on that night, and which of them have their label."""
    age = (START + pd.Timedelta(days=night) - log["ts"]) / pd.Timedelta(days=1)
    return log[age > 0], (age > delays)[age > 0]


def write_night(warehouse, log, known, separate):
    if not separate:
        warehouse.write(log.assign(label=log["label"].where(known)))
        return {}
    warehouse.write(log.drop(columns="label"))
    return warehouse.write(log.loc[known, ["id", "label"]], "outcomes")


@pytest.mark.parametrize("separate", [False, True])
def test_thirty_nights_end_with_the_numbers_of_the_complete_table(files, tmp_path, separate):
    log = make_log(days=30, rows=30)
    delays = np.random.default_rng(0).integers(1, 11, len(log))
    for night in range(1, 41):
        place = write_night(files, *known_on(night, log, delays), separate)
        monitor = files.monitor(labels=place | {"wait": "10 days"}, **QUIET)
        result = run(monitor, as_of=day(night))
        assert result.final == (night > 30)

    backfill(monitor, day(0), day(29), store=tmp_path / "whole.db")
    nightly, whole = (history(monitor, end=day(30), store=store) for store in (None, tmp_path / "whole.db"))
    nightly, whole = (
        one.drop(columns="status").sort_values(["window_end", "column", "metric"], ignore_index=True)
        for one in (nightly, whole)
    )
    pd.testing.assert_frame_equal(nightly, whole)
    assert not nightly["provisional"].any()


def test_a_loss_opens_one_incident_on_the_night_that_it_becomes_known(files):
    log = make_log(days=28, rows=40)
    log.loc[log["ts"] >= day(10), "label"] = 1 - log["prediction"]
    opened = {}
    for night in range(9, 29):
        write_night(files, *known_on(night, log, 14), False)
        result = run(
            files.monitor(labels={"wait": "14 days"}, policies=[FLOOR], disable="all", **QUIET), as_of=day(night)
        )
        opened[night] = [one["since"][:10] for one in result.incidents]
    assert opened == {night: [day(10)] if night >= 25 else [] for night in opened}


def test_a_backfill_does_not_keep_late_labels_from_being_judged(files):
    log = make_log(days=4, rows=40).assign(label=lambda log: 1 - log["prediction"])
    settings = {"labels": {"wait": "14 days"}, "policies": [FLOOR], "disable": "all", **QUIET}
    files.run(log.assign(label=np.nan), as_of=day(3), **settings)
    files.write(log.assign(label=log["label"].where(~on_day(log, 3))))
    backfill(files.monitor(**settings), day(2), day(2))
    assert run(files.monitor(**settings), as_of=day(4)).incidents


def test_only_baseline_windows_whose_labels_are_in_count(files):
    log = make_log(days=9, rows=40)
    # The early labels are the wrong ones.
    waiting = on_day(log, 7)
    log["label"] = log["label"].where(~waiting | (log["label"] != log["prediction"]))
    result = files.run(log, as_of=day(9), labels={"wait": "3 days"}, **QUIET)
    mature = log[(log["ts"] >= day(1)) & (log["ts"] < day(7))]
    accuracy = find(result, "accuracy")
    assert not accuracy.provisional
    assert accuracy.baseline == pytest.approx((mature["label"] == mature["prediction"]).mean())
    assert find(result, "null_rate", "label").baseline == 0


@pytest.mark.parametrize(("enough", "provisional"), [(1, True), (0.75, False)])
def test_a_coverage_that_is_enough(files, enough, provisional):
    log = make_log(rows=40).assign(label=lambda log: log["label"].where(log["id"] % 4 > 0))
    result = files.run(log, labels={"wait": "3 days", "enough": enough}, **QUIET)
    assert (find(result, "f1").provisional, find(result, "f1").label_coverage) == (provisional, 0.75)
    assert find(result, "psi", "label").provisional == provisional


def test_a_table_of_positives(warehouse):
    log = make_log(days=8, rows=40)
    expected = warehouse.run(log, as_of=day(8), name="complete", **QUIET)
    place = write_night(warehouse, log, log["label"] == 1, True)

    result = run(warehouse.monitor(labels=place, name="unaware", **QUIET), as_of=day(8))
    assert find(result, "precision").value is None
    assert "missing_means" in find(result, "precision").reason

    monitor = warehouse.monitor(labels=place | {"missing_means": 0, "wait": "2 days"}, **QUIET)
    precision = find(run(monitor, as_of=day(8)), "precision")
    assert (precision.value, precision.provisional) == (None, True)
    settled = run(monitor, as_of=day(10)).earlier[-1]
    assert settled.final
    assert numbers(settled) == pytest.approx(numbers(expected))
    # The wait stays over when that window is run again, and being listed is enough of a label.
    warehouse.write(log.loc[log["label"] == 1, ["id"]], "outcomes")
    assert numbers(run(monitor, as_of=day(8))) == pytest.approx(numbers(expected))


def test_repeated_labels_never_double_a_prediction(warehouse):
    log = make_log(days=1, rows=10)
    labels = pd.concat([log, log.head(2), log.tail(1).assign(label=lambda rows: 1 - rows["label"])])
    place = warehouse.write(
        labels.assign(key=labels["id"].astype(str), won=labels["label"] == 1)[["key", "city", "won"]], "outcomes"
    )
    both = pd.concat([log.assign(model="a"), log.assign(model="b")]).drop(columns="label")
    join = {"join": {"id": "key", "city": "city"}, "column": "won"}
    result = warehouse.run(both, as_of=day(1), labels=place | join, columns={"model": "model"})
    for model in "ab":
        assert [find(result, name, model=model).value for name in ("row_count", "label_coverage")] == [10, 0.9]
        assert find(result, "tp", model=model).value == (log["label"] & log["prediction"]).head(9).sum()
    assert any("6 of the predictions; for 2 they disagree" in note for note in result.notes)


def test_late_rows_and_corrected_labels_are_picked_up_and_nothing_else(warehouse):
    log = make_log(days=5, rows=30)
    settings = QUIET | {"baseline": {"previous": 1}}
    for night in (1, 2, 3):
        assert not warehouse.run(log[log["id"] != 40], as_of=day(night), **settings).earlier
    revisited = warehouse.run(log, as_of=day(4), **settings).earlier
    assert [(find(one, "row_count").baseline, find(one, "row_count").value) for one in revisited] == [(30, 30)] * 2
    log.loc[100, "label"] = 1 - log.loc[100, "label"]
    assert [str(one.window.start.date()) for one in warehouse.run(log, as_of=day(5), **settings).earlier] == [day(3)]
