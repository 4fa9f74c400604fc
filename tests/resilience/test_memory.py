"""A process's peak memory, set against that of the same monitor on an easy job."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import monitor_core
from tests.support.logs import START, Warehouse, day, make_log

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
_RUN = """
import sys, monitor_core
result = monitor_core.run(sys.argv[1], as_of=sys.argv[2] or None)
print(len(result.earlier), open('/proc/self/status').read())"""


def peak_mb(file, as_of="", *, earlier=0):
    said = subprocess.run([sys.executable, "-c", _RUN, file, as_of], capture_output=True, text=True, check=True).stdout
    assert int(said.split()[0]) == earlier
    return int(re.search(r"VmHWM:\s+(\d+)", said)[1]) / 1024


@pytest.mark.parametrize("compute", ["auto", "pushdown"])
def test_long_text_is_never_held_whole(tmp_path, compute):
    files, log, peaks = Warehouse("parquet", tmp_path), make_log(days=2, rows=100_000), []
    for width in (10, 1500):
        files.write(log.assign(remark=log["id"].astype(str).str.pad(width, "right", " ") + " end"))
        file = files.file(name=f"width-{width}", memory_mb=128, compute=compute, columns={"redact": "remark"})
        peaks.append(peak_mb(file, day(2)))
    assert peaks[1] - peaks[0] < 128, "the text alone is 300 MB"


def wide_log(days, features, segments):
    log = make_log(days=days, rows=500)
    columns = pd.DataFrame(np.random.default_rng(0).normal(size=(len(log), features))).add_prefix("f")
    today = pd.Timestamp.now("UTC").normalize()
    log = log.assign(ts=log["ts"] + (today - START - pd.Timedelta(days=days)), shop=log["id"] % segments)
    return pd.concat([log, columns], axis=1), today


def test_a_catch_up_takes_little_more_than_one_night(files):
    log, today = wide_log(10, features=100, segments=25)
    files.write(log)
    file = files.file(segments="shop", memory_mb=128, explain="never", baseline={"previous": 2})
    one = peak_mb(file, str((today - pd.Timedelta(days=8)).date()))
    assert peak_mb(file, earlier=7) - one < 128


def test_the_windows_of_a_long_catch_up_can_still_be_read(files, monkeypatch):
    monkeypatch.setattr("monitor_core.pipeline._WINDOWS_PER_COMMIT", 1)
    log, today = wide_log(5, features=20, segments=3)
    files.write(log)
    file, dates = files.file(segments="shop"), [(today - pd.Timedelta(days=ago)).date() for ago in (3, 2)]
    monitor_core.run(file, as_of=dates[0])
    caught_up, alone = (
        monitor_core.run(file).earlier[0],
        monitor_core.run(file, as_of=dates[1], store=files.folder / "b"),
    )
    assert caught_up.measurements.equals(alone.measurements) and caught_up.histogram("x").equals(alone.histogram("x"))
    assert (caught_up.values[-1], caught_up.values[:2]) == (alone.values[-1], alone.values[:2])
