"""A log of independent draws, in which any breach is false."""

from pathlib import Path

import numpy as np
import pandas as pd

from monitor_core.config.monitor import Monitor

START = pd.Timestamp("2020-01-01")


def independent(folder: Path, *, days: int, rows: int, previous: int = 28, seed: int = 0) -> Monitor:
    """Ten features of awkward shapes and a binary model. The number of rows a day varies by chance too."""
    random = np.random.default_rng(seed)
    size = days * rows
    x = random.normal(size=size)
    score = 1 / (1 + np.exp(1 - 1.5 * x))
    log = pd.DataFrame(
        {
            "ts": START + pd.to_timedelta(np.sort(random.integers(days * 86_400, size=size)), unit="s"),
            "normal": x,
            "skewed": random.lognormal(3, 1.5, size).round(2),
            "long_tailed": random.standard_t(3, size),
            "counts": random.poisson(2, size),
            "mostly_zero": np.where(random.random(size) < 0.9, 0, random.exponential(50, size).round()),
            "gappy": np.where(random.random(size) < 0.1, np.nan, random.random(size)),
            "flag": random.random(size) < 0.05,
            "kind": pd.Categorical.from_codes(random.choice(4, size, p=[0.6, 0.25, 0.1, 0.05]), list("abcd")),
            "postcode": pd.Categorical.from_codes(random.integers(300, size=size), [f"P{n}" for n in range(300)]),
            "shop": pd.Categorical.from_codes(random.zipf(1.5, size) % 5000, [f"S{n}" for n in range(5000)]),
            "score": score,
            "label": (random.random(size) < score) * 1,
        }
    )
    log.to_parquet(file := folder / "independent.parquet")
    return Monitor.model_validate(
        {
            "name": "independent",
            "task": "binary",
            "source": {"path": str(file)},
            "columns": {"timestamp": "ts", "score": "score", "label": "label"},
            "baseline": {"previous": previous},
        }
    )
