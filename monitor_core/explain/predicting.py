"""Feature impact from the user's own predict function.

A function named in a monitor file runs in a process of its own, which can be ended if it hangs, and whose crash or
printing harms no run. This module is also that process.
"""

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from monitor_core.arrays import from_numpy
from monitor_core.engines.base import as_frame
from monitor_core.engines.functions import find_function
from monitor_core.errors import ConfigError
from monitor_core.explain.importance import SHUFFLED_ROWS, Impact, shares
from monitor_core.explain.rows import FEWEST_ROWS, ModelRows, some_of
from monitor_core.metrics.metric import UndefinedError

Predict = Callable[[pd.DataFrame], Any]

# All shuffles together give the function at most this many cells, and one call at most this many.
_MOST_CELLS = 100_000_000
_CALL_CELLS = 2_000_000


def function_impact(rows: ModelRows, predict: Predict | str, deadline: float) -> Impact:
    """The function gets the features alone, in the order of the monitor file, or else of the table."""
    names = [one.name for one in rows.features]
    if listed := rows.monitor.columns.features:
        names = [name for name in listed if name in names]
    most = min(max(_MOST_CELLS // (2 * len(names) ** 2), FEWEST_ROWS), SHUFFLED_ROWS)
    frames = [
        as_frame(side.select(names).take(from_numpy(some_of(np.arange(side.num_rows), most))), rows.monitor)
        for side in reversed(rows.sides)
        if side.num_rows >= FEWEST_ROWS and set(names) <= set(side.column_names)
    ]
    if isinstance(predict, str):
        moved = _in_own_process(predict, rows.monitor.folder, frames, deadline)
    else:
        moved = _movements(predict, frames)
    if isinstance(moved, str):
        raise UndefinedError(moved)
    current, baseline, *_ = [*(shares(names, np.array(side)) for side in moved), {}]
    return Impact(current, baseline)


def _in_own_process(reference: str, folder: Path, frames: list[pd.DataFrame], deadline: float) -> Any:
    try:
        finished = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((reference, folder, frames)),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            timeout=max(deadline - time.monotonic(), 0),
            check=False,
        )
    except subprocess.TimeoutExpired:
        return "it did not finish in time; see explain_timeout"
    return json.loads(finished.stdout) if finished.stdout else f"it ended with exit status {finished.returncode}"


def _movements(predict: Predict, frames: list[pd.DataFrame]) -> list[list[float]] | str:
    """An error's text may hold a value, so only its kind is given."""
    try:
        return [_movement(predict, frame) for frame in frames]
    except UndefinedError as undefined:
        return str(undefined)
    except Exception as error:
        return f"it raised {type(error).__name__}"


def _movement(predict: Predict, frame: pd.DataFrame) -> list[float]:
    size, width = frame.shape
    order, before = np.random.default_rng(0).permutation(size), _outputs(predict, frame.copy())
    moved: list[float] = []
    step = max(_CALL_CELLS // frame.size, 1)
    for columns in (range(start, min(start + step, width)) for start in range(0, width, step)):
        copies = np.tile(np.arange(size), len(columns))
        stacked = frame.take(copies).reset_index(drop=True)
        for place, column in enumerate(columns):
            shuffled = copies.copy()
            shuffled[place * size : (place + 1) * size] = order
            stacked[frame.columns[column]] = frame.iloc[:, column].array.take(shuffled)
        after = _outputs(predict, stacked).reshape(len(columns), size, -1)
        is_numeric = after.dtype.kind == before.dtype.kind == "f"
        change = np.nan_to_num(np.abs(after - before), posinf=0) if is_numeric else after != before
        moved += change.sum(axis=2).mean(axis=1).tolist()
    return moved


def _outputs(predict: Predict, frame: pd.DataFrame) -> np.ndarray[Any, Any]:
    given = np.asarray(predict(frame))
    if given.shape[:1] != (len(frame),):
        raise UndefinedError("it did not return one output for each row")
    return given.reshape(len(frame), -1).astype(float if given.dtype.kind in "biuf" else str)


def _serve() -> None:
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    reference, folder, frames = pickle.load(sys.stdin.buffer)
    try:
        moved = _movements(find_function(reference, folder), frames)
    except ConfigError as error:
        moved = str(error).rstrip(".")
    with answer:
        json.dump(moved, answer)
    # A thread that the function left running must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    _serve()
