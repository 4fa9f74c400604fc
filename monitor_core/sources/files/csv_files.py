"""Hands CSV files to DuckDB's reader, and refuses those that it could misread.

Its sniffer stays off: given one ragged row, it takes a whole line for a cell, or a row of data for the header.
"""

import csv
import glob
import io
import re
import shutil
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import duckdb
import pyarrow as pa

from monitor_core.config.csv_format import CsvFormat
from monitor_core.errors import DataError
from monitor_core.sources.base import Remark, quoted_name, text_literal
from monitor_core.sources.files.csv_types import ANY_DATE, Hints, Typing

MOST_COLUMNS = 10_000
MOST_LINE_BYTES = 2_000_000

_DELIMITERS = ",;\t|"
_TITLE_LINES = 30
_BLANKS = " \t\N{NO-BREAK SPACE}"
_DATA_CELL = re.compile(rf"{ANY_DATE}|-?\d+[.,]\d+$|[\[{{]")
_DATED = re.compile(r"\d+([-/.])\d\d?\1\d+|\d:\d\d")
_TOTAL = r"(?i)(grand |sub)?(totals?|sum|summe|gesamt)\b.*"


class _Layout(NamedTuple):
    delimiter: str
    skip: int
    """The rows above the header."""
    names: tuple[str, ...]


class CsvFiles:
    """Some CSV files as one typed table. `key` names their settings. No error quotes a cell."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, settings: CsvFormat, key: str, scratch: Path) -> None:
        self._connection, self._settings, self._key, self._scratch = connection, settings, key, scratch

    def load(self, table: str, files: Sequence[str], hints: Hints) -> dict[str, Remark]:
        alike: dict[_Layout, dict[str, str]] = {}
        for file in files:
            if layout := self._layout(file):
                alike.setdefault(layout, {})[self._in_utf8(file)] = file
        if not alike:
            raise DataError(f"{files[0]} is empty. A CSV file needs at least a header.")
        parts = {f"{table}_{at}": entry for at, entry in enumerate(alike.items())}
        selects = [self._read(part, layout, paths) for part, (layout, paths) in parts.items()]
        self._query(f"CREATE TEMP VIEW {table}_text AS {' UNION ALL BY NAME '.join(selects)}")
        columns = {name: quoted_name(name) for name in self._connection.sql(f"FROM {table}_text").columns}
        typing = Typing(self._query, f"{table}_text", columns, self._settings, hints, self._key)
        typed = typing.expressions({layout.delimiter for layout in alike})
        listed = ", ".join(f"{sql} AS {columns[name]}" for name, sql in typed.items())
        self._query(f"CREATE TEMP TABLE {table} AS SELECT {listed} FROM {table}_text")
        self._query(f"DROP VIEW {table}_text; " + "; ".join(f"DROP TABLE {part}" for part in parts))
        return typing.remarks

    def column_names(self, file: str) -> tuple[str, ...]:
        return layout.names if (layout := self._layout(file)) else ()

    def _query(self, sql: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(sql).fetchall()

    @contextmanager
    def _opened(self, file: str) -> Iterator[TextIO]:
        try:
            with io.TextIOWrapper(pa.input_stream(file), self._settings.encoding or "utf-8") as stream:
                yield stream
        except UnicodeError:
            raise self._not_text(file) from None
        except OSError as error:
            raise DataError(f"Cannot read {file}: {error.strerror or error}.") from None

    def _not_text(self, file: str) -> DataError:
        return DataError(
            f"{file} is neither Parquet nor {self._settings.encoding or 'UTF-8'} text. Save it as CSV in UTF-8, or set "
            f"{self._key}.encoding, such as windows-1252 or utf-16."
        )

    def _in_utf8(self, file: str) -> str:
        """DuckDB has no Windows code pages without a download. The copy keeps the folders, which may be columns."""
        if not self._settings.encoding:
            return file
        copy = self._scratch.joinpath(*(part for part in Path(f"{file}.csv").parts[1:] if part != ".."))
        with self._opened(file) as stream:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("w", encoding="utf-8") as out:
                shutil.copyfileobj(stream, out)
        return str(copy)

    def _layout(self, file: str) -> _Layout | None:
        skip = self._settings.skip_rows
        with self._opened(file) as stream:
            lines = iter(lambda: stream.readline(MOST_LINE_BYTES), "")
            head = [line.lstrip("\N{BYTE ORDER MARK}") for line in islice(lines, (skip or 0) + _TITLE_LINES)]
        if any("\0" in line for line in head[:1]):
            raise self._not_text(file)
        if any(len(line) >= MOST_LINE_BYTES for line in head):
            raise DataError(f"{file} has a line of more than {MOST_LINE_BYTES:,} bytes, which is the limit.")
        choices = (_header(head, delimiter, skip) for delimiter in self._settings.delimiter or _DELIMITERS)
        if not (layout := max(filter(None, choices), key=_likeness, default=None)):
            return None
        names = layout.names
        place = f"Line {layout.skip + 1} of {file}"
        if skip is None and any(map(_DATA_CELL.match, names)):
            raise DataError(
                f"{place} should name the columns, but looks like data or a title. Add a header, or set "
                f"{self._key}.skip_rows to the number of lines above it."
            )
        if len(names) > MOST_COLUMNS:
            raise DataError(f"{place} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}.")
        first: dict[str, int] = {}
        for number, name in enumerate(names, start=1):
            if name and first.setdefault(name.lower(), number) != number:
                raise DataError(f"{place} gives columns {first[name.lower()]} and {number} the same name. Rename one.")
        return layout

    def _read(self, part: str, layout: _Layout, paths: dict[str, str]) -> str:
        """Read files of one layout as text, and give the SELECT for their rows. A column with no name is left out."""
        named = {f"c{at}": name for at, name in enumerate(layout.names) if name}
        # One more column than the header has takes what follows a closing delimiter.
        spare, cells = f"c{len(layout.names)}", ", ".join(named)
        declared = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(layout.names) + 1))
        trimmed = ", ".join(f"{_trimmed(cell)} AS {cell}" for cell in named)
        header = " AND ".join(f"{cell} = {text_literal(name)}" for cell, name in islice(named.items(), 20))
        files = ", ".join(text_literal(glob.escape(path)) for path in paths)
        # With a null string that no cell has, only the cells that a short row lacks are null. Padding them needs a
        # single thread wherever a quoted cell may hold a line break.
        reader = f"""read_csv([{files}], auto_detect = false, header = false, skip = {layout.skip},
            columns = {{{declared}}}, delim = {text_literal(layout.delimiter)}, quote = '"',
            escape = {text_literal(self._settings.escape)}, nullstr = '\x1e\x1f', null_padding = true, parallel = false,
            max_line_size = {MOST_LINE_BYTES}, filename = 'driftline_file')"""
        try:
            # Folders named like day=2024-03-01 are columns too.
            folders = self._connection.sql(f"FROM {reader}").columns[len(layout.names) + 1 :]
            folders = [name for name in folders if name not in ("driftline_file", *layout.names)]
            kept = "".join(f", CAST({quoted_name(name)} AS VARCHAR) AS f{at}" for at, name in enumerate(folders))
            self._query(f"""
                CREATE TEMP TABLE {part} AS
                SELECT driftline_file AS file, {[*named][-1]} IS NULL AS is_short,
                       {_trimmed(spare)} IS NOT NULL AS is_long, {trimmed}{kept} FROM {reader}""")
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            raise self._unreadable(str(error), paths) from None
        for path, file in paths.items():
            self._check_last_quote(path, file, layout.delimiter)
        self._drop_headers(part, *next(iter(named.items())), paths)
        self._query(f"DELETE FROM {part} WHERE coalesce({cells}) IS NULL OR ({header})")
        self._check_rows(part, cells, paths)
        named |= {f"f{at}": name for at, name in enumerate(folders)}
        return f"SELECT {', '.join(f'{cell} AS {quoted_name(name)}' for cell, name in named.items())} FROM {part}"

    def _check_last_quote(self, path: str, file: str, delimiter: str) -> None:
        """While it pads short rows, DuckDB silently drops all that follows a quote which is never closed."""
        with pa.input_stream(path) as stream:
            if stream.seekable():
                stream.seek(max(stream.size() - MOST_LINE_BYTES, 0))
            tail = b"".join(deque(iter(lambda: stream.read(MOST_LINE_BYTES), b""), maxlen=2))
        ends = re.escape(delimiter.encode()) + rb"\r\n"
        if found := re.search(rb'"(?<=[%b]")(?!""| *(?:[%b]|\Z))(?:[^"]|"")*+\Z' % (ends, ends), tail):
            lines = len(found[0].splitlines())
            raise DataError(f"{file} has a quote that is never closed, in line {lines:,} from its end. Remove it.")

    def _drop_headers(self, part: str, cell: str, name: str, paths: dict[str, str]) -> None:
        """Each file must start with its header. If it does not, a stray quote above that has swallowed rows."""
        firsts = f"rowid IN (SELECT min(rowid) FROM {part} GROUP BY file)"
        found = dict(self._query(f"DELETE FROM {part} WHERE {firsts} RETURNING file, coalesce({cell}, '')"))
        for path, file in paths.items():
            if found.get(path, "").split() != name.split():
                raise DataError(f"{file} has a stray quote in or above its header. Remove it.")

    def _check_rows(self, part: str, cells: str, paths: dict[str, str]) -> None:
        settings, key = self._settings, self._key
        placed = f"""(SELECT rowid AS id, file, is_short, is_long, coalesce({cells}) AS first,
            row_number() OVER (PARTITION BY file ORDER BY rowid) AS row, count(*) OVER (PARTITION BY file) AS rows
            FROM {part})"""
        if footer := settings.skip_footer:
            self._query(f"DELETE FROM {part} WHERE rowid IN (SELECT id FROM {placed} WHERE row > rows - {footer})")
        is_total = f"{footer is None} AND row = rows AND regexp_full_match(first, {text_literal(_TOTAL)})"
        wrong = f"is_long OR (is_short AND {not settings.short_rows}) OR ({is_total})"
        for file, row, rows, is_long, is_short in self._query(
            f"SELECT file, row, rows, is_long, is_short FROM {placed} WHERE {wrong} ORDER BY id LIMIT 1"
        ):
            place = f"Row {row:,} of the {rows:,} below the header of {paths.get(file, file)}"
            if is_long:
                raise self._too_long(place)
            if is_short:
                raise DataError(
                    f"{place} has fewer cells than the header. For a footer, set {key}.skip_footer to its number of "
                    f"rows; if empty cells at the end are left out, set {key}.short_rows: true."
                )
            raise DataError(f"{place} looks like a total. Set {key}.skip_footer to 1, or to 0 if it is data.")

    def _too_long(self, place: str) -> DataError:
        return DataError(
            f"{place} has more cells than the header. Put quotes around cells that hold the delimiter, or set "
            f"{self._key}.delimiter or {self._key}.skip_rows."
        )

    def _unreadable(self, error: str, paths: dict[str, str]) -> DataError:
        """DuckDB's own words quote the line."""
        first = next(iter(paths.values())) + (" or a file beside it" if len(paths) > 1 else "")
        file = next((given for path, given in paths.items() if f"file = {path}\n" in error), first)
        line = re.search(r"Error on Line: (\d+)", error)
        place = f"Line {line[1]} of {file}" if line else file
        if "Invalid unicode" in error:
            return self._not_text(file)
        if "Expected Number of Columns" in error:
            return self._too_long(place)
        if "Maximum line size" in error:
            return DataError(f"{place} has more than {MOST_LINE_BYTES:,} bytes, or a quote that is never closed.")
        if "unterminated quote" in error:
            return DataError(
                f"{place} has a quote that is not closed at the end of its cell. Double each quote inside a cell, or "
                f"if a backslash stands before them, set {self._key}.escape: '\\'."
            )
        return DataError(
            f"{place} cannot be read as CSV. If it mixes Windows and Unix line ends, set {self._key}.encoding: utf-8, "
            "which evens them out."
        )


def _header(head: Sequence[str], delimiter: str, skip: int | None) -> _Layout | None:
    """The first row that fills more than half of the usual width, or else the first after those to skip."""
    rows: list[tuple[str, ...]] = []
    # Python's reader stops at a very long cell, which is in no header.
    with suppress(csv.Error):
        for cells in csv.reader(head, delimiter=delimiter, skipinitialspace=True):
            rows.append(tuple(" ".join(cell.split("\n")).strip() for cell in cells))
    if not (widths := Counter(_filled(cells) for cells in rows[skip:] if any(cells))):
        return None
    least = max(widths, key=lambda width: (widths[width], width)) // 2 if skip is None else 0
    at = next(at for at in range(skip or 0, len(rows)) if _filled(rows[at]) > least)
    return _Layout(delimiter, at, rows[at])


def _likeness(layout: _Layout) -> tuple[bool, bool, int]:
    """By the wrong delimiter, the first wide row is a title or a row of data, and those tend to hold a date."""
    return len(layout.names) > 1, not any(map(_DATED.search, layout.names)), _filled(layout.names)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _trimmed(cell: str) -> str:
    """Null if blank. Trimming is slow, so it is kept for the cells that may need it."""
    may_need = " OR ".join(f"prefix({cell}, '{blank}') OR suffix({cell}, '{blank}')" for blank in _BLANKS)
    return f"CASE WHEN {cell} = '' OR {may_need} THEN nullif(trim({cell}, '{_BLANKS}'), '') ELSE {cell} END"
