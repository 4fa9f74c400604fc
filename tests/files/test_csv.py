"""CSV files as people save them: the numbers that Parquet gives, or a message that names the cause."""

import csv
import gzip
import re

import numpy as np
import pytest

import monitor_core
from monitor_core import DataError
from tests.support.logs import Warehouse, day, find, make_log, numbers

PRIVATE = "Zacharias"
LOG = make_log(days=4, rows=40).assign(
    ts=lambda log: log["ts"].dt.tz_localize(None),
    x=lambda log: log["x"].round(4).mask(log["id"] % 9 == 0),
    amount=lambda log: (log["amount"] * 100).round(2),
    city=lambda log: log["city"].replace({"Kyiv": "São Paulo, “SP”"}).mask(log["id"] % 13 == 1),
    member=lambda log: log["id"] % 3 == 0,
    joined=lambda log: log["ts"].dt.date,
)


def text(log=LOG, **options):
    return log.to_csv(**{"index": False} | options)


def spelled(column, pattern, **options):
    return text(LOG.assign(**{column: LOG[column].map(pattern, na_action="ignore")}), **options)


def with_line(line, at=50):
    lines = text().splitlines()
    return "\n".join([*lines[:at], line, *lines[at:], ""])


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    files = Warehouse("parquet", folder := tmp_path_factory.mktemp("clean"))
    files.write(LOG)
    return numbers(monitor_core.run(files.monitor(), as_of=day(4), store=folder / "store.db"))


@pytest.fixture
def run(warehouse_of, tmp_path):
    def run(content, *, name="log.csv", source=None, csv=None, **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        monitor = warehouse_of("csv").monitor(source={"path": name, "csv": csv, **(source or {})}, **settings)
        return monitor_core.run(monitor, as_of=day(4))

    return run


SAME = {
    "byte-order mark and CRLF": text(lineterminator="\r\n").encode("utf-8-sig"),
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "points for thousands": spelled("amount", german, sep=";", decimal=","),
    "commas for thousands": spelled("amount", "${:,}".format),
    "spaces for thousands": spelled("amount", lambda n: f"{n:_}".replace("_", "\N{NO-BREAK SPACE}"), sep="\t"),
    "percentages": spelled("score", "{:.1%}".format),
    "NA": text(na_rep="NA"),
    "NULL": text(na_rep="NULL", quoting=csv.QUOTE_ALL),
    "TRUE and False": spelled("label", ["False", "TRUE"].__getitem__).replace("True", "true"),
    "labels with a point": spelled("label", float),
    "a title": "Scores\nExported 2024-03-05, by hand\n\n" + text(),
    "a title that a spreadsheet padded": "Scores;;;;;;;;;\r\n;;;;;;;;;\r\n" + text(sep=";", lineterminator="\r\n"),
    "a header cell of two lines": text().replace("id,", '"id\n",', 1),
    "a quoted title of two lines": '"Scores\nof March"\n' + text(),
    "Excel's sep line": "sep=|\n" + text(sep="|"),
    "blank rows": "\n" + with_line("\n,,,,,,,,,\n   ") + "\n\n",
    "two files joined": with_line(text().splitlines()[0]),
    "a closing delimiter": text(lineterminator=",\n").replace(",\n", "\n", 1),
    "pandas' index": text(index=True),
    "spaces after delimiters": text(sep=";").replace(";", "; "),
    "the header's letter case": text().replace("ts,", " TS ,", 1).replace("score", "Score", 1),
    "offsets": spelled("ts", lambda ts: ts.tz_localize("UTC").tz_convert("Asia/Tokyo").isoformat()),
    "dates that are not the timestamp": spelled("joined", "{:%d/%m/%Y}".format),
    "accents apart": text().replace("ã", "a\N{COMBINING TILDE}", 3),
}


@pytest.mark.parametrize("case", SAME)
def test_the_same_numbers_as_from_parquet(run, expected, case):
    assert numbers(run(SAME[case])) == expected


ROW = text().splitlines()[5]
NEEDS_A_SETTING = {
    "windows-1252": (text().encode("cp1252"), {"encoding": "windows-1252"}),
    "utf-16": (text(sep="\t").encode("utf-16"), {"encoding": "utf-16"}),
    "a late byte": ((text() + "\n" * 9000).encode("ascii", "replace") + b"\xe9\n", None),
    "mixed line ends": (text().replace("\n", "\r\n", 70), {"encoding": "utf-8"}),
    "a footer": (text() + f"\nChecked by {PRIVATE}\n160 rows\n", {"skip_footer": 2}),
    "a total": (text() + "Total,,1.5,9000,,,,,,\n", {"skip_footer": 1}),
    "a wide title": (f"2024-03-05,{PRIVATE},a,b,c,d,e,f\n" + text(), {"skip_rows": 1}),
    "short rows": (re.sub(r",+\n", "\n", text(LOG[[*LOG.columns.drop("x"), "x"]])), {"short_rows": True}),
}


@pytest.mark.parametrize("case", NEEDS_A_SETTING)
def test_the_message_names_the_setting_that_then_gives_the_same_numbers(run, expected, case):
    content, setting = NEEDS_A_SETTING[case]
    with pytest.raises(DataError, match=f"source.csv.{next(iter(setting or ['encoding']))}") as caught:
        run(content)
    assert PRIVATE not in str(caught.value)
    assert setting is None or numbers(run(content, csv=setting)) == expected


@pytest.mark.parametrize(
    ("content", "said"),
    [
        pytest.param(with_line(f"7,{PRIVATE}", 1), "Row 1 of the 161 .* fewer cells", id="short"),
        pytest.param(with_line(f"{ROW},{PRIVATE}"), "Row 50 .* more cells", id="long"),
        pytest.param(with_line(f"{ROW},{PRIVATE},1,2"), "Line 51 .* more cells", id="longer"),
        pytest.param(with_line(f'7,"{PRIVATE}'), "Line 51 .* quote that is not closed", id="quote"),
        pytest.param(f'{text()}"{PRIVATE},7\n{ROW}\n', "never closed, in line 2 from", id="quote in the first cell"),
        pytest.param(text(LOG.assign(city=PRIVATE), header=False), "Add a header", id="no header"),
        pytest.param(text().replace("amount", "X", 1), "columns 3 and 4 the same name", id="names"),
        pytest.param(spelled("amount", german), "'amount' a decimal comma", id="both marks"),
        pytest.param(text(LOG.assign(score=PRIVATE)), "'score' should hold numbers", id="scores"),
        pytest.param(spelled("label", ["no", "yes"].__getitem__), "positive_class", id="yes and no"),
        pytest.param(f'{{"id": 1, "name": "{PRIVATE}"}}\n' * 3, "should name the columns", id="JSON"),
        pytest.param('Scores of 5" disks\n"all" of it, "a\n' + text(), "quote|name the columns", id="title"),
        pytest.param("", "is empty", id="empty"),
    ],
)
def test_what_cannot_be_read_is_refused_without_quoting_a_cell(run, content, said):
    with pytest.raises(DataError, match=said) as caught:
        run(content)
    assert PRIVATE not in str(caught.value)


def test_a_condition_that_fails_on_a_cell_does_not_quote_it(run):
    with pytest.raises(DataError, match="Conversion") as caught:
        run(text(LOG.assign(city=PRIVATE)), segments=[{"name": "odd", "where": "city::INT = 1"}])
    assert PRIVATE not in str(caught.value)


def test_commas_in_free_text_do_not_hide_the_delimiter(run, expected):
    content = text(LOG.assign(remark=", ".join(["word"] * 30)), sep=";", decimal=",")
    assert numbers(run(content, columns={"exclude": "remark"})) == expected


def test_telephone_numbers_are_no_quantity(run):
    result = run(text(LOG.assign(phone=LOG["id"].map("+4755{:06}".format))))
    assert any("identifiers" in note and "phone" in note for note in result.notes)


def test_day_and_month_are_never_guessed(run, expected):
    content = spelled("ts", "{:%d/%m/%Y %H:%M}".format)
    with pytest.raises(DataError, match=r"'01/03/2024 00:00' .* source.timestamp_format"):
        run(content)
    assert numbers(run(content, source={"timestamp_format": "%d/%m/%Y %H:%M"})) == expected


@pytest.mark.parametrize(("mark", "decimal", "mean"), [(",", ",", 1.25), (",", ".", 1250), (".", ",", 1250)])
def test_thousands_or_a_fraction_is_never_guessed(run, mark, decimal, mean):
    content = text(LOG[["id", "ts", "prediction", "label"]].assign(size=f"1{mark}250"), sep=";")
    with pytest.raises(DataError, match=r"source\.csv\.decimal"):
        run(content, columns={"score": None})
    assert find(run(content, columns={"score": None}, csv={"decimal": decimal}), "mean", "size").value == mean


@pytest.mark.parametrize("stray", ["?", "#DIV/0!", "1,5", "(12.5)"])
def test_stray_text_does_not_turn_numbers_into_categories(run, stray):
    content = text(LOG.assign(amount=LOG["amount"].astype(object).mask(LOG["id"] == 150, stray)))
    result = run(content)
    assert "should hold numbers" in find(result, "psi", "amount").reason
    assert "amount" in [breach.subject.column for breach in result.breached]
    assert any("source.csv.missing" in note for note in result.notes)
    fixed = run(content, csv={"missing": [stray]})
    assert find(fixed, "mean", "amount").value == pytest.approx(LOG["amount"][120:].drop(150).mean())


def test_what_stays_text_is_said_to(run):
    cycle = LOG["id"] % 4
    columns = {"zip": ["01234", "1234", "90210", "00501"], "rooms": ["1", "2", "3", "4+"], "area": ["NA", "EU"] * 2}
    more = {name: np.array(values)[cycle] for name, values in columns.items()}
    result = run(text(LOG.assign(**more, weight=LOG["id"].map("{} kg".format))))
    assert [find(result, "unique", name).value for name in columns] == [4, 4, 2]
    notes = " ".join(result.notes)
    for said in ("zip is read as codes", "rooms has text", "In area, NA stands for a category", "weight has text"):
        assert said in notes


def test_versions_and_listed_codes_keep_their_spelling(run):
    log = LOG.assign(model=np.where(LOG["id"] % 2, "1.1", "1.10"), code=np.where(LOG["id"] % 3, "250.1", "250.10"))
    result = run(text(log), columns={"model": "model", "categorical": ["code"]})
    assert find(result, "unique", "code", model="1.10").value == 2


@pytest.mark.parametrize("name", ["it's [v2].csv", 'a "b" {1}.CSV', "log.csv.gz"])
def test_file_names(run, expected, name):
    content = text().encode()
    assert numbers(run(gzip.compress(content) if name.endswith(".gz") else content, name=name)) == expected


def test_files_of_a_folder_may_differ_in_layout(run, expected, tmp_path):
    for number, (city, rows) in enumerate(LOG.groupby("member")):
        (folder := tmp_path / "logs [old]" / f"member={city}").mkdir(parents=True)
        rows = rows.drop(columns="member")
        (folder / "a.csv").write_text(text(rows.iloc[:, ::-1], sep="\t") if number else "Title\n" + text(rows))
        (folder / "nothing yet.csv").touch()
    assert numbers(run(None, name="logs [old]/*/*.csv")) == pytest.approx(expected)


def test_labels_and_a_baseline_in_files_of_their_own(run, expected, tmp_path):
    (tmp_path / "truth.csv").write_text("Outcomes\n" + text(LOG[["id", "label"]].astype({"label": bool}), sep=";"))
    (tmp_path / "train.csv").write_bytes(text(LOG[:120], sep=";", decimal=",").encode("cp1252"))
    content, labels = text(LOG.drop(columns="label")), {"path": "truth.csv"}
    with pytest.raises(DataError, match=r"baseline\.csv\.encoding"):
        run(content, labels=labels, baseline={"path": "train.csv"})
    found = numbers(run(content, labels=labels, baseline={"path": "train.csv", "csv": {"encoding": "cp1252"}}))
    for key in [(None, (), "amount", "psi", "value"), (None, (), "city", "js", "value")]:
        assert found[key] == expected[key]
    for side in ("value", "baseline"):
        assert found[None, (), None, "rocauc", side] == expected[None, (), None, "rocauc", side]
