"""Folders and tables as pipelines leave them."""

import sys

import deltalake
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog

import monitor_core
from monitor_core.errors import ConfigError, DataError
from tests.support.logs import day, find, make_log, numbers, on_day

LOG = make_log(days=6)
LAST = on_day(LOG, 5)
ENGINES = pytest.mark.parametrize("compute", ["local", "pushdown"])


@pytest.fixture
def run(files):
    def on(path="logs", as_of=6, **settings):
        return monitor_core.run(files.monitor(source={"path": path}, **settings), as_of=day(as_of))

    return on


@pytest.fixture
def clean(files):
    return pytest.approx(numbers(files.run(LOG, as_of=day(6), name="clean", explain="never")), rel=1e-9)


def daily(folder, change=lambda _, rows: rows, log=LOG):
    (folder / "logs").mkdir(exist_ok=True)
    for number in range(6):
        change(number, log[on_day(log, number)]).to_parquet(folder / f"logs/{day(number)}.parquet", index=False)


def arrow(rows):
    return pa.Table.from_pandas(rows.astype({"ts": "datetime64[us, UTC]"}), preserve_index=False)


@ENGINES
@pytest.mark.parametrize("features", [{}, {"delta.enableDeletionVectors": "true"}])
def test_a_delta_table_gives_its_current_rows(tmp_path, run, clean, compute, features):
    early = LOG.assign(label=LOG["label"].mask(LAST, 0))
    deltalake.write_deltalake(tmp_path / "logs", arrow(early), partition_by=["city"], configuration=features)
    table = deltalake.DeltaTable(tmp_path / "logs")
    table.delete("id >= 1000")
    deltalake.write_deltalake(table, arrow(LOG[LAST]), mode="append")
    table.optimize.compact()
    result = run(compute=compute)
    assert numbers(result) == clean and result.explanation.models
    with pytest.raises(DataError, match="takes files from the Delta table"):
        run("logs/**/*.parquet")


@ENGINES
@pytest.mark.parametrize("renamed", [False, True])
def test_an_iceberg_table_gives_its_current_rows(tmp_path, run, clean, compute, renamed):
    catalog = SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=tmp_path.as_uri())
    catalog.create_namespace("ml")
    rows = arrow(LOG.rename(columns={"x": "old"} if renamed else {}))
    table = catalog.create_table("ml.logs", rows.schema)
    table.append(rows)
    table.overwrite(rows.slice(1000), "id >= 1000")
    if renamed:
        table.update_schema().rename_column("old", "x").commit()
    assert numbers(run(table.location().removeprefix("file://"), compute=compute)) == clean


def test_a_table_format_that_cannot_be_read_is_named(tmp_path, run, monkeypatch):
    deltalake.write_deltalake(tmp_path / "logs", arrow(LOG))
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(ConfigError, match=r"is a Delta table.*'delta' extra"):
        run()
    (tmp_path / "logs/_delta_log").rename(tmp_path / "logs/.hoodie")
    with pytest.raises(DataError, match="Hudi"):
        run()


@ENGINES
@pytest.mark.parametrize("column", ["amount", "score", "label"])
def test_one_old_file_with_numbers_as_text(tmp_path, run, clean, compute, column):
    daily(tmp_path, lambda number, rows: rows.astype({column: str}) if number == 1 else rows)
    for result in (run(compute=compute), run(compute=compute)):
        assert (numbers(result), result.status) == (clean, "ok")
        assert any(column in note and f"{day(1)}.parquet" in note for note in result.notes)


def test_the_newest_file_with_numbers_as_text_is_a_schema_breach(tmp_path, run):
    daily(tmp_path)
    run(as_of=5)
    daily(tmp_path, lambda number, rows: rows.astype({"amount": str}) if number == 5 else rows)
    assert run().breaches[["policy", "column"]].values.tolist() == [["schema", "amount"]]


@ENGINES
def test_csv_beside_parquet_is_read_and_what_is_not_is_named(tmp_path, run, clean, compute):
    daily(tmp_path)
    (tmp_path / f"logs/{day(5)}.parquet").unlink()
    LOG[LAST].to_csv(tmp_path / "logs/recent.csv", index=False)
    LOG[on_day(LOG, 2)].to_csv(tmp_path / f"logs/{day(2)}.csv", index=False)
    (tmp_path / f"logs/{day(3)}.parquet").rename(tmp_path / "logs/part-00003")
    (tmp_path / "logs/cities.csv").write_text("city,country\nOslo,Norway\n")
    (tmp_path / "logs/late.jsonl").write_text("{}\n")
    LOG.to_parquet(tmp_path / "logs/all.parquet.bak")
    result = run(compute=compute)
    assert numbers(result) == clean
    assert all(name in " ".join(result.notes) for name in (f"{day(2)}.csv", "cities.csv", "late.jsonl", ".bak"))


@pytest.mark.parametrize(
    "encodings",
    [
        {"city": "DELTA_BYTE_ARRAY"},
        {"city": "DELTA_LENGTH_BYTE_ARRAY"},
        dict.fromkeys(("x", "id", "ts", "amount"), "BYTE_STREAM_SPLIT"),
    ],
)
def test_the_encodings_of_parquet_2(tmp_path, run, clean, encodings):
    rows = arrow(LOG)
    rows = rows.set_column(3, "amount", rows["amount"].cast(pa.decimal128(20, 2)))
    pq.write_table(rows, tmp_path / "v2.parquet", use_dictionary=False, column_encoding=encodings)
    result = run("v2.parquet")
    assert numbers(result) == clean and result.explanation.models


@pytest.mark.parametrize(
    "bands",
    [
        ["< 1 year", "1 year", *(f"{n} years" for n in range(2, 10)), "10+ years"],
        [*map(str, range(18, 40)), "40+"],
        [f"{n} months" for n in range(6, 85, 6)],
    ],
)
def test_bands_in_a_csv_file_are_categories(tmp_path, run, bands):
    LOG.assign(band=np.random.default_rng(0).choice(bands, len(LOG))).to_csv(tmp_path / "log.csv", index=False)
    result = run("log.csv")
    assert (result.status, find(result, "unique", "band").baseline) == ("ok", len(bands))


RATES = LOG.assign(rate=np.array([0.1, 0.2, 0.3, 0.7])[LOG["id"] % 4])
SINGLE = RATES.astype({"rate": "float32"})


@pytest.mark.parametrize(
    ("logged", "trained"), [(SINGLE, RATES), (RATES, SINGLE), (SINGLE.astype({"rate": float}), RATES)]
)
def test_float32_is_compared_at_its_own_precision(warehouse, tmp_path, logged, trained):
    trained.to_parquet(tmp_path / "train.parquet")
    for compute in ("auto", "pushdown") if warehouse.kind != "sqlite" else ("auto",):
        result = warehouse.run(
            logged, as_of=day(6), baseline={"path": "train.parquet"}, metrics=["ks"], compute=compute
        )
        assert (result.status, find(result, "psi", "rate").value, find(result, "ks", "rate").value) == ("ok", 0, 0)


def test_float32_beside_float64_in_csv_files_and_frames(tmp_path, run):
    RATES.to_csv(tmp_path / "train.csv", index=False)
    daily(tmp_path, lambda number, rows: rows.astype({"rate": "float32"}) if number == 5 else rows, RATES)
    compared = monitor_core.compare(RATES[["rate"]], SINGLE[["rate"]])
    assert [find(one, "psi", "rate").value for one in (run(), run(baseline={"path": "train.csv"}), compared)] == [0] * 3


def test_the_index_of_pandas_is_no_feature(tmp_path, run):
    LOG.sample(frac=1, random_state=0).to_parquet(tmp_path / "indexed.parquet")
    assert "__index_level_0__" in pq.read_schema(tmp_path / "indexed.parquet").names
    assert set(run("indexed.parquet").drift.index) == {"x", "amount", "city", "score", "prediction", "label"}
    frame = pd.DataFrame({"Unnamed: 0": range(50), "x": 1.5})
    assert list(monitor_core.compare(frame, frame).drift.index) == ["x"]
