"""Finds the files that a path stands for, and what kind each is."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from monitor_core.errors import ConfigError, DataError

TableFormat = Literal["Delta", "Iceberg", "Hudi"]
_SIGNS: dict[TableFormat, str] = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}
_PARQUET_MAGIC = b"PAR1"
_TEXT_SUFFIXES = (".csv", ".tsv", ".csv.gz")
# Files that hold rows in a format which is not read. Whatever else lies in a folder is not worth a word.
_OTHER_DATA = (".json", ".jsonl", ".ndjson", ".orc", ".avro", ".xlsx", ".xls", ".feather", ".arrow", ".gz", ".zip")
_LEFTOVERS = (".bak", ".old", ".orig", "~", ".tmp", ".temp", ".part", ".partial", ".inprogress", "._copying_")


@dataclass
class Listing:
    parquet: list[str] = field(default_factory=list)
    csv: list[str] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)
    """Files that may hold rows and are not read, by the reason."""


def table_format(folder: Path) -> TableFormat | None:
    return next((name for name, sign in _SIGNS.items() if any(folder.glob(sign))), None)


def list_files(pattern: str) -> Listing:
    """The file of this name, the files in this folder, or those that match this pattern."""
    found, is_folder = Listing(), Path(pattern).is_dir()
    for file in _matching(pattern):
        name = file.name.lower()
        if name.endswith(_LEFTOVERS) and file != Path(pattern):
            found.skipped.setdefault("they are named as copies or unfinished files", []).append(str(file))
        elif name.endswith(".parquet") or (not name.endswith(_TEXT_SUFFIXES) and _starts_as_parquet(file)):
            found.parquet.append(str(file))
        elif name.endswith(_TEXT_SUFFIXES) or not is_folder:
            found.csv.append(str(file))
        elif name.endswith(_OTHER_DATA):
            found.skipped.setdefault("they are neither Parquet nor CSV", []).append(str(file))
    converted = {Path(file).with_suffix("") for file in found.parquet}
    if copies := {file for file in found.csv if Path(file.removesuffix(".gz")).with_suffix("") in converted}:
        found.csv = [file for file in found.csv if file not in copies]
        found.skipped["a Parquet file has the same name"] = sorted(copies)
    if not (found.parquet or found.csv):
        raise DataError(f"No file matches {pattern}. Relative paths start at the monitor file's folder.")
    return found


def _matching(pattern: str) -> list[Path]:
    path = Path(pattern)
    if path.is_file():
        return [path]
    folder = next(parent for parent in (path, *path.parents) if parent.is_dir())
    if any("**" in part and part != "**" for part in path.parts):
        raise ConfigError(f"{pattern}: Write ** as a folder of its own, as in logs/**/*.parquet.")
    found = path.rglob("*") if folder == path else folder.glob(str(path.relative_to(folder)))
    # Spark and macOS keep their own files under such names. A partition may have one, or a pattern ask for it.
    scratch = tuple(sign for sign in "_." if not any(part.startswith(sign) for part in path.relative_to(folder).parts))
    files = [
        file
        for file in found
        if not any(part.startswith(scratch) and "=" not in part for part in file.relative_to(folder).parts)
        and file.is_file()
    ]
    for parent in {above for beside in {file.parent for file in files} for above in (beside, *beside.parents)}:
        if name := table_format(parent):
            raise DataError(
                f"{pattern} takes files from the {name} table {parent}, where old and current rows lie side by side. "
                "Set the path to that folder itself."
            )
    return sorted(files, key=str)


def _starts_as_parquet(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return stream.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}.") from None
