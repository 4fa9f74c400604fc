"""The examples in the README, the docs and examples/ run as they are written, on the demo's data."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import duckdb
import httpx
import pytest
import sqlalchemy as sa
import yaml

from monitor_core import ConfigError, load, run
from monitor_core.config.loading import build
from monitor_core.demo.folder import Folder
from monitor_core.store.database import Store
from tests.dashboard.stores import serving
from tests.support.commands import command
from tests.support.logs import OUTPUTS, Warehouse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = {"WAREHOUSE_URL": "postgresql://127.0.0.1/ml", "SMTP_URL": "smtp://127.0.0.1"}
# These never return, and are started by the dashboard's and the demo's own tests.
SERVERS = ("driftline serve", "driftline demo")


def blocks(page, language):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    return [textwrap.dedent(block) for block in found]


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [line for line in lines if line.startswith("driftline ") and not line.startswith(SERVERS)]


def pages_with(examples):
    return pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """The working folder, with the demo's warehouse and late-flights.yaml."""
    folder = Folder(tmp_path / "driftline-demo")
    folder.set_up()
    text = folder.file("late-flights").read_text().replace("../warehouse", f"{folder.path}/warehouse")
    (tmp_path / "dags" / "monitors").mkdir(parents=True)
    for place in (tmp_path, tmp_path / "dags" / "monitors"):
        (place / "late-flights.yaml").write_text(text)
    monkeypatch.chdir(tmp_path)
    return folder


@pages_with(lambda page: blocks(page, "yaml"))
def test_settings_are_valid(page, monkeypatch, tmp_path):
    """A block may be a whole monitor, or keys that suit at least one kind of monitor."""
    for block in blocks(page, "yaml"):
        for name in re.findall(r"\$\{(\w+)\}", block):
            monkeypatch.setenv(name, ENVIRONMENT.get(name, "https://127.0.0.1/hook"))
        (tmp_path / "suite.json").write_text('{"name": "suite", "expectations": []}')
        given, errors = yaml.safe_load(block), []
        for task in OUTPUTS:
            for source in ({"url": "sqlite:///log.db", "table": "log"}, {"path": "log.csv"}):
                columns = {"timestamp": "ts", "id": "id", "model": "model", **OUTPUTS[task]}
                rest = {"name": "example", "task": task, "source": source, "columns": columns, "segments": "origin"}
                try:
                    build(rest | given, file=tmp_path / "example.yaml")
                except ConfigError as error:
                    errors.append(str(error))
        assert len(errors) < 2 * len(OUTPUTS), f"{block}\n{errors[0]}"


@pages_with(commands)
def test_commands_succeed(page, demo, postgresql, monkeypatch, tmp_path):
    url = postgresql.new_database()
    with duckdb.connect(demo.path / "warehouse.duckdb", read_only=True) as logs:
        table = logs.sql("FROM late_flights WHERE model = 'boosted' AND hour = 8").to_arrow_table()
    (tmp_path / "logs").mkdir()
    Warehouse("parquet", tmp_path / "logs").write(table, "predictions")
    Warehouse("postgresql", tmp_path, url).write(table, "predictions")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE SCHEMA serving; ALTER TABLE predictions SET SCHEMA serving")
    monkeypatch.setenv("WAREHOUSE_URL", url)
    run(load("late-flights.yaml"), as_of="2013-12-30")
    for line in commands(page):
        local = re.sub(r"postgresql://\S+", url, line.split(" > ")[0])
        outcome = command(*shlex.split(os.path.expandvars(local), comments=True)[1:])
        assert outcome.status == 0, f"{line}\n{outcome.err}"


@pages_with(lambda page: blocks(page, "python"))
def test_python_runs(page, demo, tmp_path):
    script = tmp_path / "dags" / "example.py"
    shutil.copy("late-flights.yaml", script.parent)
    script.write_text("\n".join(blocks(page, "python")))
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path / "airflow")}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_api_calls_are_answered(demo):
    run(load("late-flights.yaml"), as_of="2014-01-01")
    calls = [shlex.split(block) for block in blocks(ROOT / "docs" / "api.md", "sh")]
    assert calls
    with serving(os.environ["DRIFTLINE_STORE"]) as address:
        for _, *options, url in calls:
            # The example's date must not one day lie in the past.
            body = json.loads(re.sub(r"\b20\d\d-", "2999-", options[-1])) if options else None
            answer = httpx.request("POST" if body else "GET", url.replace("http://127.0.0.1:8050/", address), json=body)
            assert answer.status_code == 200, answer.text


def test_the_query_for_bi_tools_finds_rows(demo):
    run(load("late-flights.yaml"), as_of="2013-12-30")
    with Store() as store, store.reading() as connection:
        assert len(connection.exec_driver_sql(*blocks(ROOT / "docs" / "store.md", "sql")).all()) == 2


@pytest.mark.parametrize(("name", "metric"), [("expression", "error_spread"), ("function", "top_decile_auc")])
def test_the_custom_metric_examples(demo, tmp_path, name, metric):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    values = run(load(examples / f"custom-{name}.yaml"), as_of="2013-12-01").measurements
    assert values.loc[values["metric"] == metric, ["value", "baseline"]].min().min() > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), flags=re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
