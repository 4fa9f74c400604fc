import subprocess
import sys

import pytest

from monitor_core.engines.pushdown.engine import PushdownEngine
from monitor_core.errors import ConfigError, DataError, UnavailableError
from tests.support.logs import day, driftline, make_log, numbers


def test_auto_pushes_down_only_what_does_not_fit(warehouse):
    log = make_log("data", days=10, rows=1000)
    roomy, tight = (warehouse.run(log, "data", as_of=day(10), memory_mb=mb, explain="never") for mb in (1024, 1))
    assert (roomy.engine, tight.engine) == ("local", "local" if warehouse.kind == "sqlite" else "pushdown")
    assert numbers(tight) == pytest.approx(numbers(roomy), rel=1e-9)


def test_auto_counts_only_the_rows_that_a_run_reads(files):
    assert files.run(make_log("data", rows=1000), "data", memory_mb=1, baseline={"previous": 2}).engine == "local"


def test_pushdown_is_refused_where_it_cannot_run(warehouse_of):
    with pytest.raises(ConfigError, match="not on sqlite"):
        warehouse_of("sqlite").run(make_log(days=1), compute="pushdown")


def test_a_small_run_does_not_load_sqlglot(files):
    files.write(make_log(days=2))
    run = f"import monitor_core as m, sys; m.run(m.load(r'{files.file()}'), as_of='{day(2)}')"
    subprocess.run([sys.executable, "-c", f"{run}; assert 'sqlglot' not in sys.modules"], check=True)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%d-%m-%y", int])
def test_a_partition_column_loses_no_rows(spelling, files):
    log = make_log("data", days=6, rows=24)
    dates = log["ts"].dt.tz_convert("Pacific/Kiritimati").dt.strftime("%Y%m%d" if spelling is int else spelling)
    log["dt"] = (dates.astype(int) if spelling is int else dates).mask(log["id"] % 7 == 0)
    result = files.run(log, "data", as_of=day(5), baseline={"previous": 2}, source={"partition_date": "dt"})
    assert [numbers(result)[None, (), None, "row_count", side] for side in ("value", "baseline")] == [24, 48]
    assert all(one.column != "dt" for one in result.values)


def test_other_partitions_are_not_read(files):
    log = make_log("data", days=6, rows=24).assign(dt="2020-01-01")
    assert files.run(log, "data", as_of=day(5), source={"partition_date": "dt"}).status == "no_data"
    with pytest.raises(DataError, match="Name a column of dates"):
        files.run(log.assign(dt=True), "data", source={"partition_date": "dt"})


def test_a_slow_sqlite_query_is_stopped(warehouse_of):
    slow = "SELECT * FROM log WHERE id < 1000 OR x < (SELECT SUM(a.x) FROM log a, log b, log c)"
    with pytest.raises(UnavailableError, match=r"source\.timeout"):
        warehouse_of("sqlite").run(make_log("data"), "data", source={"table": None, "query": slow, "timeout": "0.2s"})


@pytest.mark.parametrize(("compute", "queries"), [("local", 1), ("pushdown", 7)])
def test_check_shows_the_sql(compute, queries, warehouse_of):
    warehouse = warehouse_of("duckdb")
    warehouse.write(make_log(days=2))
    shown = driftline("check", warehouse.file(compute=compute), "--sql")
    assert shown.returncode == 0, shown.stderr
    assert shown.stdout.count(";\n") == queries and '"amount"' in shown.stdout


def test_whole_rows_that_do_not_fit_are_sampled_in_sql(warehouse_of, monkeypatch):

    sampled, sample = [], PushdownEngine.sample
    monkeypatch.setattr(PushdownEngine, "sample", lambda *given: sampled.append(given) or sample(*given))
    log = make_log().assign(**{f"f{at}": lambda log, at=at: log["amount"] + at for at in range(20)})
    result = warehouse_of("duckdb").run(log, memory_mb=1)
    assert (result.engine, len(sampled)) == ("local", 1)
    assert result.explanation.models
