from pathlib import Path

from tests.support.logs import day, driftline, json_lines, make_log, on_day


def broken_log():
    log = make_log(rows=50).rename(columns={"amount": "[red]\x1b[2J"})
    log.loc[on_day(log, 29), "[red]\x1b[2J"] = None
    return log


def test_json_has_the_documented_shape(files):
    files.write(broken_log())
    file = files.file(segments="city", timezone="Etc/GMT+0", explain="never")
    (line,) = json_lines(driftline("run", file, "--as-of", day(30), "--json"))
    assert (line["monitor"], line["status"], line["engine"]) == ("test", "critical", "local")
    assert line["window"] == {"start": f"{day(29)}T00:00:00+00:00", "end": f"{day(30)}T00:00:00+00:00"}
    (auc,) = [one for one in line["measurements"] if (one["metric"], one["segment"]) == ("rocauc", {"city": "Oslo"})]
    assert {"model", "column", "value", "baseline", "delta", "degradation", "reason"} <= set(auc)
    assert {"policy", "model", "segment", "column", "metric", "severity", "value", "threshold"} <= set(
        line["breaches"][0]
    )


def test_people_get_tables_in_which_names_stay_text(files):
    files.write(broken_log())
    done = driftline("run", files.file(explain="never"), "--as-of", day(30), "--fail-on", "critical")
    assert done.returncode == 3
    assert "rocauc" in done.stdout
    assert r"[red]\x1b[2J" in done.stdout


def test_backfill_prints_a_line_for_each_window(files):
    files.write(make_log(rows=50))
    arguments = ("backfill", files.file(), "--from", day(28), "--to", day(30))
    assert [line["status"] for line in json_lines(driftline(*arguments, "--json"))] == ["ok", "ok", "no_data"]
    assert "3 windows (1 no_data, 2 ok)" in driftline(*arguments).stdout


def test_bad_dates_are_bad_calls(files):
    for arguments in (("run", "--as-of", "01/02/2024"), ("backfill", "--from", day(2), "--to", day(1))):
        done = driftline(*arguments, files.file())
        assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "metrics.md"
    assert page.read_text() == driftline("metrics", "--markdown").stdout


def test_a_monitors_own_metrics_are_listed(files):
    file = files.file("regression", custom_metrics=[{"name": "spread", "expression": "rmse / mae"}])
    names = [line["name"] for line in json_lines(driftline("metrics", file, "--json"))]
    assert "spread" in names
    assert "rocauc" not in names
