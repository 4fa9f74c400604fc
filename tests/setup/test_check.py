"""`driftline check` finds every problem at once, and changes nothing."""

import psycopg
import pytest

import monitor_core
from tests.support.commands import command, contents
from tests.support.logs import day, make_log
from tests.support.programs import free_port

LOG = make_log(days=12, rows=100)


def checked(*arguments):
    outcome = command("check", *arguments, "--json")
    (report,) = outcome.json
    return outcome.status, {
        level: [one["text"] for one in report["findings"] if one["level"] == level] for level in ("warning", "error")
    }


def test_nothing_is_created_or_sent(warehouse, webhook_server, mail_server, tmp_path):
    warehouse.write(LOG.assign(x=LOG["x"].mask(LOG["id"] >= 1000)))
    file = warehouse.file(notify=[{"slack": webhook_server.url}, {"email": "a@example.com", "smtp": mail_server.url}])
    before = set(tmp_path.iterdir())
    outcome = command("check", file)
    assert (outcome.status, "100 rows and its baseline 1,000" in outcome.out) == (0, True)
    assert (set(tmp_path.iterdir()), webhook_server.requests, mail_server.messages) == (before, [], [])


def test_a_store_is_left_as_it_is(files, store_url):
    files.write(LOG)
    assert checked(files.file(), "--store", store_url)[0] == 0
    if store_url.startswith("postgresql"):
        with psycopg.connect(store_url) as connection:
            assert not connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'public'").fetchall()
    monitor_core.run(files.monitor(baseline={"start": day(0), "end": day(5)}), as_of=day(9), store=store_url)
    before = contents(store_url)
    assert checked(files.folder / "test.yaml", "--store", store_url)[0] == 0
    assert contents(store_url) == before


def test_problems_of_source_and_store_come_together(files):
    files.write(LOG)
    file = files.file(
        columns={"score": "scor", "numeric": ["x", "amont"]}, segments=["town"], labels={"path": "none.csv"}
    )
    status, found = checked(file, "--store", f"postgresql://me@127.0.0.1:{free_port()}/results")
    causes = ["Cannot use the store", "Did you mean 'amount'", "Did you mean 'score'", "'town'", "No file matches"]
    assert status == 1
    assert all(cause in text for cause, text in zip(causes, found["error"], strict=True))


def test_a_bad_file_has_status_two_and_the_store_is_still_checked(files, tmp_path):
    status, found = checked(files.file(window="dayly", bin=5), "--store", tmp_path / "no" / "store.db")
    assert (status, len(found["error"])) == (2, 3)


def test_a_login_that_cannot_write_is_found(files, postgresql):
    files.write(LOG)
    with psycopg.connect(url := postgresql.new_database(), autocommit=True) as connection:
        connection.execute("CREATE ROLE onlooker LOGIN PASSWORD 'only-looks'")
        connection.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    status, found = checked(files.file(), "--store", f"postgresql://onlooker:only-looks@{url.partition('@')[2]}")
    assert (status, "cannot write" in found["error"][0]) == (1, True)


def test_what_would_surprise_is_a_warning(files):
    files.write(LOG)
    status, found = checked(files.file(columns={"exclude": ["emial"]}))
    assert status == 0
    for cause in ("a run now reports no_data", "no column 'emial'", "nobody is told"):
        assert any(cause in text for text in found["warning"])


@pytest.mark.parametrize(("level", "is_noise"), [(0.05, True), (2, False)])
def test_a_threshold_within_the_noise_is_pointed_out(files, level, is_noise):
    files.write(LOG)
    status, found = checked(files.file(policies=[{"name": "mine", "metric": "psi", "warning": level}]))
    assert (status, any("mine" in text for text in found["warning"])) == (0, is_noise)


def test_a_folder_is_checked_file_by_file(files, tmp_path):
    files.write(LOG)
    (tmp_path / "copy.yaml").write_text(files.file().read_text())
    (tmp_path / "defaults.yaml").write_text("timezone: Asia/Tokyo")
    outcome = command("check", tmp_path, "--json")
    assert (outcome.status, [report["status"] for report in outcome.json]) == (2, ["warning", "error"])
    assert "is named 'test' too" in outcome.out


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"labels": {"path": "log.parquet", "join": {"id": "amount"}}}, "Check labels.join"),
        ({"threshold": 50, "columns": {"prediction": None}}, "threshold of 50 gives every row one class"),
        ({"policies": [{"name": "p", "metric": "rocauc", "compare": "relative", "warning": 5}]}, "write 0.05"),
        (
            {"segments": "city", "policies": [{"name": "p", "metric": "psi", "warning": 9, "segments": "city=OSLO"}]},
            "city=OSLO",
        ),
    ],
)
def test_settings_that_watch_nothing_are_pointed_out(files, settings, warning):
    files.write(LOG.assign(amount=-LOG["amount"]))
    status, found = checked(files.file(**settings))
    assert (status, any(warning in text for text in found["warning"])) == (0, True)
