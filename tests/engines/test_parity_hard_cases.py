"""The inputs that break monitors, through both engines on every warehouse."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from monitor_core.errors import DataError
from tests.support.logs import START, day, make_log
from tests.support.parity import read, same

YESTERDAY = {"baseline": {"previous": 1}}


def two_days(size=100, **columns):
    """Each column is a pair of the baseline's values and the window's, which are repeated to fill a day."""
    times = [START + pd.Timedelta(days=4 + at // size) for at in range(2 * size)]
    filled = {name: [side[at % len(side)] for side in pair for at in range(size)] for name, pair in columns.items()}
    return pa.table({"id": range(2 * size), "ts": pa.array(times, pa.timestamp("us", "UTC")), **filled})


def test_awkward_numbers(sql_warehouse):
    nan, inf = float("nan"), float("inf")
    table = two_days(
        constant=([0.1], [0.1]),
        moved=([5], [9]),
        capped=([10.0] * 19 + [3.0], [9.9]),
        was_null=([None], [1.5, 2.5]),
        is_null=([1.5, 2.5], [None]),
        endless=([1.0, inf, -inf, nan, 2.0], [nan, inf]),
        far=([1e9 + 0.01, 1e9 - 0.01], [1e9 + 0.02, 1e9]),
        huge=([1e300, 1.0, 2.0], [-1e200, -2e200]),
        tiny=([0.0, -0.0, 0.0, 1e-300], [1e-310, 0.0, -1e-200]),
        long=([2**62, 1], [-(2**62), 3]),
        money=([Decimal("2.0"), Decimal("0.18781")], [Decimal("7.00"), None]),
        single=([0.1, 0.7], [0.3]),
        flag=([True, False], [True, None]),
    )
    table = table.set_column(table.column_names.index("single"), "single", table["single"].cast(pa.float32()))
    sql_warehouse.write(table)
    numeric = {"numeric": table.column_names[2:]}
    columns = (
        same(sql_warehouse.monitor("data", columns=numeric, metrics=["ks"], **YESTERDAY)).summary.groups[0].columns
    )
    assert columns["far"].baseline.std == pytest.approx(0.01, rel=0.01) and columns["endless"].current.infinite == 50


def test_awkward_categories_and_names(sql_warehouse):
    texts = ["<script>", "{{ 7*7 }}", "a\nb", "it's", "back\\", "${x}", "__rows__", "%s", "", " "]
    texts += ["Z", "z", "é", "😀", "\uff41"]
    texts += [] if sql_warehouse.kind == "postgresql" else ["nul\0"]
    names = ["order", 'a"b', "50%", "größe"] + ([] if sql_warehouse.kind == "trino" else ["a:b", "a`b"])
    table = two_days(
        300,
        text=(texts, texts[3:]),
        postcode=([f"p{at}" for at in range(300)], [f"p{at}" for at in range(250, 400)]),
        number=([7.0, 1.5, 1e-7, 1e22, float("nan")], [7.0, 0.25]),
        flag=([True, False], [True, None]),
        **dict.fromkeys(names, ([1, 2], [2, 3])),
    )
    sql_warehouse.write(table)
    columns = {"categorical": ["text", "postcode", "number", "flag"], "numeric": names, "redact": ["postcode"]}
    summary = same(sql_warehouse.monitor("data", columns=columns, segments=["text", "number"], **YESTERDAY)).summary
    assert {(("text", text),) for text in texts} < {group.group.segment for group in summary.groups}


def test_text_where_numbers_should_be(sql_warehouse):
    good = [" 1.5", "2E3", "NA", "", "-inf", None]
    sql_warehouse.write(two_days(good=(good, good), now=(good, ["1,5"]), before=(["1,5", "2"], good), y=([1], [1])))
    summary = same(sql_warehouse.monitor("data", columns={"numeric": ["good", "now", "before"]}, **YESTERDAY)).summary
    assert "9,9" in summary.groups[0].columns["now"].problem and "9,9" in summary.notes[0]
    with pytest.raises(DataError, match="should hold numbers"):
        read(sql_warehouse.monitor("regression", columns={"prediction": "now", "label": "y"}), "pushdown")


@pytest.mark.parametrize(
    ("label", "prediction", "score"),
    [
        ([0], [0], [0.0, 1e-200]),
        (["1", " 0", "", "TRUE"], [1.0, 0.0, 0.0], [0.0, 1.0, 0.1, 0.3, 0.3]),
        ([True, False, None], [1, 0], [0, 100, 35]),
    ],
)
def test_spellings_of_classes_and_odd_scores(label, prediction, score, sql_warehouse):
    sql_warehouse.write(two_days(label=(label, label), prediction=(prediction, prediction), score=(score, score)))
    assert set(same(sql_warehouse.monitor(**YESTERDAY)).summary.groups[0].current.confusion.classes) <= {"0", "1"}


def test_classes_that_do_not_meet(sql_warehouse):
    sql_warehouse.write(two_days(label=(["yes", "no"],) * 2, prediction=([0, 1],) * 2, score=([0.5],) * 2))
    with pytest.raises(DataError, match=r"labels are \{no, yes\} and the predictions are \{0, 1\}"):
        read(sql_warehouse.monitor(), "pushdown")


def test_regressions_that_are_constant_or_far_from_zero(sql_warehouse):
    label, prediction = ([0.1], [1e9 + 0.01, 1e9 - 0.02, 1e9]), ([0.1, 0.3], [1e9, 1e9 + 0.03])
    sql_warehouse.write(two_days(label=label, prediction=prediction))
    assert same(sql_warehouse.monitor("regression", **YESTERDAY)).summary.groups[0].baseline.errors.label_spread == 0


@pytest.mark.parametrize(("task", "as_of"), [("binary", 1), ("regression", 2), ("multiclass", 9)])
def test_an_empty_baseline_or_window(task, as_of, sql_warehouse):
    sql_warehouse.write(make_log(task, days=1, rows=8).assign(model="m"))
    monitor = sql_warehouse.monitor(task, columns={"model": "model"}, segments=["city"], **YESTERDAY)
    summary = same(monitor, day(as_of)).summary
    assert (summary.rows, summary.baseline_rows) == {1: (8, 0), 2: (0, 8), 9: (0, 0)}[as_of]


TIMES = {
    "instant": lambda ts: ts,
    "naive": lambda ts: ts.dt.tz_convert("America/New_York").dt.tz_localize(None),
    "date": lambda ts: ts.dt.tz_convert("America/New_York").dt.date,
    "iso": lambda ts: ts.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "local iso": lambda ts: ts.dt.tz_convert("America/New_York").dt.strftime("%Y-%m-%d %H:%M:%S"),
    "epoch_seconds": lambda ts: (ts - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(seconds=1),
    "%d-%m-%Y %H:%M": lambda ts: ts.dt.tz_convert("America/New_York").dt.strftime("%d-%m-%Y %H:%M"),
}


@pytest.mark.parametrize("kind", TIMES)
def test_the_day_on_which_clocks_change(kind, sql_warehouse):
    log = make_log("data", days=12, rows=24)
    sql_warehouse.write(log.assign(ts=TIMES[kind](log["ts"]), dt=log["ts"].dt.date)[["id", "ts", "x", "dt"]])
    source = {"timestamp_format": kind if kind[0] in "e%" else None, "partition_date": "dt"}
    monitor = sql_warehouse.monitor("data", source=source, timezone="America/New_York", **YESTERDAY)
    summary = same(monitor, "2024-03-11").summary
    assert (summary.rows, summary.baseline_rows) == (23, 24)


def test_dates_are_never_guessed(sql_warehouse):
    sql_warehouse.write(pd.DataFrame({"id": [1], "ts": "01-09-2018", "x": 1}))
    with pytest.raises(DataError, match="timestamp_format"):
        read(sql_warehouse.monitor("data"), "pushdown")


def test_past_the_limit_on_models(sql_warehouse):
    sql_warehouse.write(make_log("data", days=1, rows=6000).assign(model=np.arange(6000)))
    with pytest.raises(DataError, match="There are 6,000 models"):
        read(sql_warehouse.monitor("data", columns={"model": "model"}), "pushdown")
