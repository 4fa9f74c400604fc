"""Plants personal values of several shapes in several roles, and looks for them wherever a run leaves anything."""

import json
import random
from itertools import product

import numpy as np
import pandas as pd
import pytest

import monitor_core
from tests.support.commands import command
from tests.support.leaks import found_in, shown, stored
from tests.support.logs import day, make_log, on_day

SYLLABLES = ["za", "qu", "vel", "mir", "tho", "xan", "bru", "lys", "ok", "fen"]


def word(draw):
    return "".join(draw.choices(SYLLABLES, k=4))


SHAPES = {
    "name": lambda draw: f"{word(draw).title()} {word(draw).title()}",
    "email": lambda draw: f"{word(draw)}@{word(draw)}.example",
    "ssn": lambda draw: f"{draw.randrange(100, 900)}-{draw.randrange(10, 99)}-{draw.randrange(1000, 9999)}",
    "phone": lambda draw: f"+47 {draw.randrange(400, 999)} {draw.randrange(10_000, 99_999)}",
    "national_id": lambda draw: draw.randrange(10**8, 10**9),
    "username": lambda draw: f"{word(draw)}_{draw.randrange(100)}",
}
ROLES = ("feature", "segment", "model", "version", "checked", "stray")


def planted(seed):
    """A log in which each shape has another role, its monitor's settings, and the values."""
    draw, log = random.Random(seed), make_log(days=7, rows=300, seed=seed)
    roles = dict(zip(ROLES, np.roll(list(SHAPES), seed).tolist(), strict=True))
    names, values = {}, []
    for role, shape in roles.items():
        people = {"model": 22, "version": 22, "segment": 22}.get(role) or draw.choice([80, 400, 100_000])
        pool = [SHAPES[shape](draw) for _ in range(min(people, len(log)))]
        # A user name is a word like any other, so among few only the column's name gives it away.
        needs_name = shape == "username"
        names[role] = shape if needs_name or draw.random() < 0.5 else f"c{len(names)}"
        column = pd.Series(pool if len(pool) == len(log) else draw.choices(pool, k=len(log)))
        if role == "stray":
            pool = list(map(str, pool[:12]))
            log.loc[draw.sample(range(len(log)), len(pool)), "city"] = pool
        else:
            # One person floods the last day, so that alerts and explanations have something to quote.
            log[names[role]] = column.mask(on_day(log, 6) & (role != "model"), pool[0])
        values += pool
    log["plan"] = draw.choices(["basic", "premium"], k=len(log))
    log["x"] = log["x"].mask(on_day(log, 6))
    checked = {"column": names["checked"]}
    settings = {
        "columns": {"model": names["model"], "version": names["version"]},
        "segments": [names["segment"], "city", {"name": "large", "where": "amount > 30"}],
        "policies": [{"name": "all", "metric": "null_rate", "warning": 0.5, "segments": "all", "min_rows": 1}],
        "expectations": [
            {"type": "expect_column_max_to_be_between", "max_value": 0, **checked},
            {"type": "expect_column_values_to_be_in_set", "value_set": log[names["checked"]][:3].tolist(), **checked},
        ],
        "baseline": [{"previous": 5}, {"start": day(0), "end": day(5)}][seed % 2],
        "compute": "pushdown" if seed % 3 == 2 else "local",
    }
    return log, settings, values


@pytest.mark.parametrize(("seed", "size"), [*product(range(12), ["small"]), *product([0, 1, 2, 5, 6, 8, 9], ["large"])])
def test_no_planted_value_is_stored_sent_or_shown(files, webhook_server, request, seed, size):
    log, settings, values = planted(seed)
    if size == "large":
        request.getfixturevalue("large")
    # Each shape is a model once and a segment once, as both together would make thousands of groups.
    if seed < 6:
        settings["segments"] = settings["segments"][2:]
    else:
        del settings["columns"]["model"]
    files.write(log)
    file = files.file(notify=[{"webhook": webhook_server.url}], **settings)
    outcomes = [command("run", file, "--as-of", day(night)) for night in (6, 7)]
    assert [one.err for one in outcomes if one.status] == [] and webhook_server.messages
    places = {
        "the store": stored(),
        "a message": json.dumps(webhook_server.messages),
        "a page": shown(file),
        "the terminal": str([*outcomes, command("check", file)]),
    }
    assert {place: found_in(text, values) for place, text in places.items()} == {place: [] for place in places}
    assert "premium" in places["a page"]


@pytest.mark.parametrize("seed", range(6))
def test_init_shows_none_of_them(files, seed):
    log, _, values = planted(seed)
    files.write(log)
    file = files.folder / "test.yaml"
    outcomes = [command("init", files.folder / "log.parquet", "-o", file, "--expectations")]
    outcomes.append(command("run", file, "--as-of", day(7)))
    assert [one.status for one in outcomes] == [0, 0]
    assert not found_in(f"{outcomes} {file.read_text()} {stored()} {shown(file)}", values)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("role", ["timestamp", "label", "prediction", "score", "query", "function"])
def test_no_error_quotes_one(files, webhook_server, shape, role):
    draw = random.Random(0)
    values = [SHAPES[shape](draw) for _ in range(300)]
    files.write(
        make_log(days=3).assign(who=draw.choices(values, k=600), ts=pd.Timestamp.now("UTC") - pd.Timedelta("1D"))
    )
    (files.folder / "own.py").write_text("def metric(rows):\n    raise ValueError(f'not for {rows.who[0]}')\n")
    settings = {
        "query": {"segments": {"name": "odd", "where": "CAST(who AS TINYINT) > 0"}},
        "function": {"custom_metrics": [{"name": "own", "function": "own:metric"}]},
    }.get(role, {"columns": {role: "who"}})
    outcome = command("run", files.file(notify=[{"webhook": webhook_server.url}], **settings), "--json")
    if (role, shape) != ("score", "national_id"):
        assert outcome.status == (role != "function")
        assert not found_in(f"{outcome} {stored()} {webhook_server.messages}", values)


def test_identifiers_are_not_inferred_as_features_but_quantities_are():
    draw, random_ = random.Random(0), np.random.default_rng(0)
    people = pd.DataFrame({shape: [make(draw) for _ in range(3000)] for shape, make in SHAPES.items()})
    rows = people.sample(20_000, replace=True, random_state=0).assign(
        serial=random_.integers(10**7, 10**9, 20_000),
        cents=random_.lognormal(15, 1, 20_000).round(),
        price=random_.integers(1000, 9000, 20_000) * 1000,
        store_id=random_.integers(1, 20, 20_000),
        num_users=random_.integers(0, 5000, 20_000),
        client=random_.choice(["web", "iOS", "Android"], 20_000),
        airport=random_.choice([f"A{n}" for n in range(200)], 20_000),
    )
    result = monitor_core.compare(rows[:10_000], rows[10_000:])
    assert set(result.drift.index) == {"cents", "price", "store_id", "num_users", "client", "airport"}
    assert (len(result.value_counts("client")), len(result.value_counts("airport"))) == (3, 1)
    assert len(monitor_core.compare(rows, rows, show=["airport"]).value_counts("airport")) == 200
