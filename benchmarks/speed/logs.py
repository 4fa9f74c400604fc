"""The made-up logs that are timed: a binary model, with as many rows in the last day as in the 28 before."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

WORK = Path(__file__).parents[1] / ".work"
START = datetime(2025, 1, 1, tzinfo=UTC)
SPLIT = START + timedelta(days=28)
AS_OF = (SPLIT + timedelta(days=1)).date()

_DAY = 86_400_000_000
_CATEGORIES = (50, 3, 8, 12, 20, 30, 100, 300, 1000, 5)


def two_windows(rows: int, numeric: int = 40, categorical: int = 10, *, shuffled: bool = False) -> Path:
    """`rows` on each side. The first categorical column has 50 values, to segment by."""
    random = np.random.default_rng(0)
    times = np.sort(np.concatenate([random.integers(0, 28 * _DAY, rows), random.integers(28 * _DAY, 29 * _DAY, rows)]))
    name = f"{rows}x{numeric}+{categorical}{'-shuffled' * shuffled}"
    return _write(name, random.permutation(times) if shuffled else times, numeric, categorical)


def a_year(rows_a_day: int) -> Path:
    """365 days, and the 28 before them."""
    times = np.sort(np.random.default_rng(0).integers(0, 393 * _DAY, 393 * rows_a_day))
    return _write(f"year-{rows_a_day}", times, 16, 4)


def daily_files(rows_a_day: int, days: int, numeric: int = 40, categorical: int = 10) -> Path:
    """A folder with a file for the last day, and for each of so many days before it."""
    name = f"days-{rows_a_day}x{numeric}+{categorical}-{days}"
    for day in range(28 - days, 29):
        times = np.sort(np.random.default_rng(day + 1000).integers(day * _DAY, (day + 1) * _DAY, rows_a_day))
        _write(f"{name}/{(START + timedelta(days=day)).date()}", times, numeric, categorical, seed=day + 2000)
    return WORK / name


def trickle_labels(days: Path, night: int, wait: int) -> Path:
    """The daily files as they stand after the day `night`, if a day's labels arrive evenly over `wait` nights."""
    folder = WORK / "trickling"
    folder.mkdir(exist_ok=True)
    for file in sorted(days.iterdir()):
        age, copy = night - (date.fromisoformat(file.stem) - START.date()).days, folder / file.name
        if age < 0:
            copy.unlink(missing_ok=True)
        elif age <= wait or not copy.exists():
            table = pq.read_table(file)
            labels = pa.array(table["label"].to_numpy(), mask=np.arange(len(table)) % wait >= age)
            pq.write_table(table.set_column(table.schema.get_field_index("label"), "label", labels), copy)
    return folder


def monitor_file(source: Path | dict[str, str], **settings: object) -> Path:
    """A monitor with every default but `explain`."""
    file = WORK / f"{settings.get('name', 'monitor')}.yaml"
    content = {
        "name": "benchmark",
        "task": "binary",
        "source": source if isinstance(source, dict) else {"path": str(source)},
        "columns": {"timestamp": "ts", "prediction": "prediction", "score": "score", "label": "label"},
        "explain": "never",
    }
    file.write_text(yaml.safe_dump(content | settings))
    return file


def _write(name: str, times: np.ndarray, numeric: int, categorical: int, seed: int = 1) -> Path:
    file = WORK / f"{name}.parquet"
    if file.exists():
        return file
    file.parent.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    stamps = pa.array(times + int(START.timestamp()) * 1_000_000).cast(pa.timestamp("us", "UTC"))
    size, columns = len(times), {"ts": stamps}
    for at in range(numeric):
        values = random.normal(size=size) + 0.05 * (times >= 28 * _DAY)
        values = (values, np.exp(values), np.round(20 + 5 * values), values * 1e3)[at % 4]
        columns[f"num_{at}"] = pa.array(values, mask=random.random(size) < 0.02 if at % 5 == 4 else None)
    for at in range(categorical):
        count = _CATEGORIES[at % len(_CATEGORIES)]
        weights = 1 / np.arange(1, count + 1)
        codes = random.choice(count, size, p=weights / weights.sum())
        columns[f"cat_{at}"] = pa.array([f"value_{code}" for code in range(count)]).take(codes)
    score = 1 / (1 + np.exp(1 - 1.5 * columns["num_0"].to_numpy()))
    columns |= {"score": score, "prediction": (score >= 0.5) * 1, "label": (random.random(size) < score) * 1}
    pq.write_table(pa.table(columns), file.with_suffix(".part"))
    return file.with_suffix(".part").rename(file)
