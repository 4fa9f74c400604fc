"""The current rows of a Delta or Iceberg table in a folder, through each format's own library."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from monitor_core.errors import DataError, DriftlineError, require
from monitor_core.sources.files.listing import TableFormat


def current_rows(folder: Path, name: TableFormat) -> list[str] | Any:
    """Plain Parquet files, an Arrow dataset, or where the library must put the rows together, a stream of them."""
    if name == "Hudi":
        raise DataError(
            f"{folder} is a Hudi table, which cannot be read from its files. Read it through Spark or Trino."
        )
    try:
        return _delta(folder) if name == "Delta" else _iceberg(folder)
    except DriftlineError:
        raise
    except Exception as error:
        # The libraries' errors have no common base.
        raise DataError(f"Cannot read the {name} table {folder}: {str(error).partition(chr(10))[0]}") from None


def _delta(folder: Path) -> Any:
    from pyarrow import fs

    library = require("deltalake", extra="delta", purpose=f"{folder} is a Delta table")
    table = library.DeltaTable(folder)
    try:
        return table.to_pyarrow_dataset(filesystem=fs.SubTreeFileSystem(str(folder), fs.LocalFileSystem()))
    except library.exceptions.DeltaProtocolError:
        # Deletion vectors and renamed columns.
        return pa.RecordBatchReader.from_stream(table.scan())


def _iceberg(folder: Path) -> Any:
    tables = require("pyiceberg.table", extra="iceberg", purpose=f"{folder} is an Iceberg table")
    # With no catalog to ask, the current version is the one that the hint names, or else the highest.
    newest = max((folder / "metadata").glob("*.metadata.json"), key=_version)
    table = tables.StaticTable.from_metadata(str(folder if (newest.parent / "version-hint.text").exists() else newest))
    tasks = list(table.scan().plan_files())
    if len(table.schemas()) == 1 and tasks and not any(task.delete_files for task in tasks):
        return sorted(re.sub(r"^file:(//)?", "", task.file.file_path) for task in tasks)
    return table.scan().to_arrow_batch_reader()


def _version(file: Path) -> tuple[int, float]:
    number = re.match(r"v?(\d+)[-.]", file.name)
    return int(number[1]) if number else -1, file.stat().st_mtime
