"""Runs a contender in a fresh process, and measures its time and peak memory."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.speed.logs import WORK

CONTENDERS = Path(__file__).with_name("contenders.py")
RELEASE = "97250bb"
STORE = "<store>"
"""Stands in an argument for a new, empty store."""

LIBRARIES = {
    "nannyml": ["nannyml==0.13.1", "statsmodels"],
    "whylogs": ["whylogs[viz]==1.6.4", "numpy<2", "pyarrow<21"],
    "evidently": ["evidently==0.7.23"],
}
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1", "WHYLOGS_NO_ANALYTICS": "1"}
# Linux counts a parent's memory into its child's peak, so a small process in between does the starting.
_METER = (
    "import resource, subprocess, sys, time; started = time.perf_counter(); subprocess.run(sys.argv[1:], check=True); "
    "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Timing(NamedTuple):
    seconds: float
    """Without start-up and imports; for a command, the same as `process_seconds`."""
    process_seconds: float
    megabytes: float


def contender(name: str, *arguments: object, repeats: int = 3) -> Timing:
    python = _environment(library) if (library := name.partition("_")[0]) in LIBRARIES else sys.executable
    return _median([python, "-P", CONTENDERS, name, *arguments], repeats, self_timed=True)


def command(*arguments: object, repeats: int = 3) -> Timing:
    return _median([Path(sys.executable).with_name("driftline"), *arguments], repeats, self_timed=False)


def night(file: Path, as_of: object, store: Path, *, released: bool = False, repeats: int = 5) -> Timing:
    """`driftline run` on copies of a store, by this code or by release 0.1. With no repeats, on the store itself."""
    words = [sys.executable, "-P", "-m", "monitor_core.cli", "run", file, "--as-of", as_of, "--store"]
    words = ["env", f"PYTHONPATH={_release()}", *words] if released else words
    return _median(
        [*words, STORE if repeats else store], repeats or 1, self_timed=False, store=store if repeats else None
    )


def _median(arguments: Sequence[object], repeats: int, *, self_timed: bool, store: Path | None = None) -> Timing:
    timings = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=WORK) as folder:
            if store:
                shutil.copy(store, f"{folder}/store.db")
            words = [f"{folder}/store.db" if word == STORE else str(word) for word in arguments]
            done = subprocess.run(
                [sys.executable, "-c", _METER, *words], env=os.environ | _NO_TELEMETRY, capture_output=True, text=True
            )
        if done.returncode:
            raise SystemExit(done.stderr)
        *printed, seconds, peak = done.stdout.split()
        megabytes = int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        timings.append(Timing(float(printed[-1] if self_timed else seconds), float(seconds), megabytes))
    return Timing(*map(median, zip(*timings, strict=True)))


def _release() -> Path:
    """Its code, from this repository's history. It runs on the same libraries."""
    folder = WORK / RELEASE
    if not folder.exists():
        archive = WORK / "release.tar"
        subprocess.run(
            ["git", "archive", "--output", archive, RELEASE, "monitor_core"], cwd=WORK.parents[1], check=True
        )
        shutil.unpack_archive(archive, folder)
        compileall.compile_dir(folder, quiet=1)
    return folder


def _environment(library: str) -> Path:
    """Each library needs a pandas below 3, and so an environment of its own."""
    folder = WORK / library
    python, uv = folder / "bin" / "python", Path(sys.executable).with_name("uv")
    if not (folder / "ready").exists():
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder], check=True)
        packages = [*LIBRARIES[library], "pandas<3", "pyarrow"]
        subprocess.run(
            [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *packages], check=True
        )
        (folder / "ready").touch()
    return python
