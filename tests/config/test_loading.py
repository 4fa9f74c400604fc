"""Monitor files as people type them, their errors, their shared defaults and their schema."""

import re
from pathlib import Path

import jsonschema
import pytest

from monitor_core import ConfigError, load
from monitor_core.config.defaults import monitor_files
from monitor_core.config.loading import parse_settings
from monitor_core.config.schema import json_schema

CLEAN = """\
name: late
task: binary
source:
  path: log.csv
columns:
  timestamp: ts
  score: score
  label: label
"""
SHORT_FORMS = [
    "segments: origin",
    "segments: [origin, [origin, carrier], {name: far, where: 'distance > 1'}, {columns: 7}]",
    "metrics: ks\ndisable: all\nexplain: Never\ncompute: ' LOCAL'",
    "window: 7 Days\ndelay: 0\nremind: 3 days\nfiscal_year_start: April\nweek_start: Sunday",
    "baseline:\nlabels:\nnotify:\npositive_class: no",
    "baseline: {start: 2024-03-01, end: 2024/04/01 12:00}",
    "baseline: {start: 20240301, end: 20240401}",
    "bins: {x: [0, 1.5], y: 5}\nthreshold: '0.3'\nmemory_mb: 1e3",
    "max_segments: ${COUNT}\nsensitivity: ${WORD}",
    "policies: {name: 1, metric: mean, columns: x, above: 30, calibrate: no}",
    "policies: [{name: a, metric: mean, below: true, critical: 3, min_rows: , calibrate: Yes}]",
    "notify: {email: a@example.com, smtp: 'smtp://127.0.0.1', from: b@example.com, min_severity: Critical}",
    "expectations: {type: expect_column_values_to_be_between, column: x, min_value: 0, severity: Info}",
    "airflow: {tags: ml, retries: 0, wait_for_data: 0}\nschedule: '@daily'",
    "custom_metrics: {name: twice, expression: 2 * accuracy, tasks: Binary, lower_is_better: off}",
]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="monitor.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(schema := json_schema())
    return jsonschema.Draft202012Validator(schema)


def refusal(file):
    with pytest.raises(ConfigError) as caught:
        load(file)
    assert "\n" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  \r\n"),
        f"---\n{CLEAN}...\n",
        CLEAN.replace("binary", "Binary # two classes"),
        CLEAN + "notify:\n",
    ],
)
def test_other_ways_to_save_it_give_the_same_monitor(saved, content):
    assert load(saved(content)).model_dump() == load(saved(CLEAN)).model_dump()


def test_plain_values_mean_what_they_say(saved):
    monitor = load(saved(CLEAN + "  categorical: [no, on, 010, 12:30, 2024]\npositive_class: yes\nmemory_mb: 1e3\n"))
    assert monitor.columns.categorical == ("no", "on", "010", "12:30", "2024")
    assert (monitor.positive, monitor.memory_mb) == ("yes", 1000)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN.replace("  path", "\tpath"), "line 4: .* not tabs"),
        (CLEAN.replace("task: ", "task:\N{NO-BREAK SPACE}"), "no-break spaces"),
        (CLEAN.replace("task: ", "task:"), "space after the colon"),
        (f"```yaml\n{CLEAN}```\n", "Remove the lines of ```"),
        (f"{CLEAN}---\n{CLEAN}", "one monitor"),
        (CLEAN + "notify: [{slack: ${HOOK}}]", "variable in quotes"),
        (CLEAN.replace("log.csv", r'"C:\Users\log.csv"'), "single quotes"),
        (CLEAN + "task: data", "line 9: .*'task' is repeated"),
        (CLEAN + "threshold: 0,5", "threshold: Expected a number such as 0.25"),
        (CLEAN + "threshold: !!float high", "Remove the tag"),
        (CLEAN + "bins: 1", "bins: .*greater than or equal to 2"),
        (CLEAN + "bins: {x: [2, 1]}", r"yaml: bins.x: Give from 1 to 999 edges, each above the one before.$"),
        (CLEAN + "segments: {colums: a}", "segments.colums: .* Did you mean 'columns'"),
        (CLEAN.replace("late", "late flights"), "name: .*no spaces"),
        ((CLEAN + "# Größe").encode("cp1252"), "Save it as UTF-8"),
        ("", "Expected keys such as name"),
    ],
)
def test_an_error_names_the_cause(saved, content, said):
    assert re.search(said, str(refusal(saved(content))))


def test_every_problem_is_given_at_once_with_its_key(saved):
    wrong = "  numerc: [x]\nwindow: dayly\nTimezone: UTC\nnotify: [{slack: '${NOT_SET_1}'}]\ndelay: ${NOT_SET_2}\n"
    error = refusal(file := saved(CLEAN.replace("task: binary\n", "") + wrong))
    assert str(error).startswith(f"{file}: ")
    problems = dict(problem.split(": ", 1) for problem in error.problems)
    assert problems.keys() == {"task", "columns.numerc", "window", "Timezone", "notify[0].slack", "delay"}
    assert "Did you mean 'numeric'?" in problems["columns.numerc"]
    assert "NOT_SET_2 is not set" in problems["delay"]


def test_rules_that_span_sections_are_listed_one_by_one(saved):
    error = refusal(saved(CLEAN + "metrics: [rmse, wassersten]\ndisable: [volum]\n"))
    assert [problem.partition(":")[0] for problem in error.problems] == ["metrics[0]", "metrics[1]", "disable"]


def test_shared_defaults_lie_under_each_monitor(saved):
    saved(
        "source: {url: 'sqlite:///w.db', table: log}\ncolumns: {timestamp: at, id: id}\ntimezone: Asia/Tokyo\n"
        "baseline: {previous: 7}\nsegments: [city]\ntask: binary\n",
        "defaults.yaml",
    )
    first = load(saved("name: a\nsource: {query: SELECT 1}\ncolumns: {score: p}\nbaseline: {same_weekday: 4}\n"))
    assert (first.source.url.endswith("/w.db"), first.source.table, first.source.query) == (True, None, "SELECT 1")
    assert (first.columns.timestamp, first.columns.score, first.baseline.previous) == ("at", "p", None)
    assert first.definition["timezone"] == first.timezone == "Asia/Tokyo"
    second = load(saved(CLEAN + "segments:\n"))
    assert (second.source.url, second.columns.timestamp, second.columns.id, second.segments) == (
        None,
        "ts",
        ("id",),
        (),
    )


@pytest.mark.parametrize(
    ("shared", "said"),
    [
        ("timezone: Oslo", r"timezone \(in the shared defaults\): 'Oslo'"),
        ("columns: {ids: id}", r"columns.ids \(in the shared defaults\)"),
        ("name: all", "defaults.yaml: name: "),
        ("a: [", "defaults.yaml, line"),
    ],
)
def test_a_problem_in_the_defaults_is_placed_there(saved, shared, said):
    saved(shared, "defaults.yaml")
    assert re.search(said, str(refusal(saved(CLEAN))))


def test_a_folders_monitors_are_listed_without_its_defaults(saved, tmp_path):
    for folder in ("team", "..data"):
        (tmp_path / folder).mkdir()
    for name in ("b.yaml", "a.yml", "team/c.yaml", "..data/b.yaml", ".b.yaml", "notes.md"):
        saved(CLEAN, name)
    defaults = saved("# nothing yet\n", "defaults.yaml")
    assert [load(file).file for file in monitor_files(tmp_path)] == [
        tmp_path / name for name in ("a.yml", "b.yaml", "team/c.yaml")
    ]
    assert "what the monitors beside it share" in str(refusal(defaults))


@pytest.mark.parametrize("form", SHORT_FORMS)
def test_the_schema_takes_each_short_form_that_loads(saved, validator, monkeypatch, form):
    monkeypatch.setenv("COUNT", "5")
    monkeypatch.setenv("WORD", "high")
    load(file := saved(CLEAN + form))
    validator.validate(parse_settings(file.read_bytes(), file))


def test_the_schema_takes_the_examples_in_the_docs(validator):
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    blocks = [(page, text) for page in pages for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
    assert len(blocks) > 5
    for page, text in blocks:
        validator.validate(parse_settings(text.encode(), page))


@pytest.mark.parametrize(
    "wrong", ["windows: day", "  scores: p", "explain: often", "max_segments: many", "policies: [{name: a}]"]
)
def test_the_schema_refuses_mistakes(validator, wrong):
    assert not validator.is_valid(parse_settings((CLEAN + wrong).encode(), Path()))
