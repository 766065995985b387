"""`find` on made-up space photometry: dense, even and precise, with dippers and flares planted.

python -m benchmarks.space [SEED]

The curves are simulated, so this checks that such data work, and says nothing of real discoveries.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import oddlight
from benchmarks.common import print_table

OBJECTS, POINTS, CADENCE = 200, 20_000, 2 / 1440
PLANTED = {"dipper": 3, "flare": 3}


def ordinary(random, days):
    """A quiet star, a spotted one or a pulsator, in magnitudes about zero."""
    period, amplitude = {
        "quiet": (10 ** random.uniform(0.5, 1.5), 10 ** random.uniform(-4, -3.3)),
        "spotted": (10 ** random.uniform(-0.3, 1.2), 10 ** random.uniform(-3, -1.7)),
        "pulsator": (10 ** random.uniform(-1.4, 0), 10 ** random.uniform(-3, -1.7)),
    }[random.choice(["quiet", "spotted", "pulsator"], p=[0.5, 0.35, 0.15])]
    phase = 2 * np.pi * (days / period + random.uniform())
    return amplitude * (np.sin(phase) + random.uniform(0, 0.4) * np.sin(2 * phase + 1))


def events(random, days, kind):
    """A few irregular dips of hours, or flares of minutes."""
    mag = np.zeros(len(days))
    for when in random.choice(days, random.integers(2, 7)):
        since = days - when
        if kind == "dipper":
            width = random.uniform(0.04, 0.3)
            mag += random.uniform(0.02, 0.15) * np.exp(-0.5 * (since / width) ** 2)
        else:
            scale = np.where(since < 0, 0.002, random.uniform(0.005, 0.03))
            mag -= random.uniform(0.03, 0.3) * np.exp(-abs(since) / scale)
    return mag


def survey(seed):
    """The points, and each planted object's kind."""
    random = np.random.default_rng(seed)
    days = CADENCE * np.arange(POINTS) + (np.arange(POINTS) >= POINTS // 2)  # a day's gap
    kinds = [kind for kind, count in PLANTED.items() for _ in range(count)]
    planted = dict(zip(random.choice(OBJECTS, len(kinds), replace=False), kinds, strict=True))
    tables = []
    for index in range(OBJECTS):
        level = random.uniform(8, 12.5)
        err = 0.001 * 10 ** (0.25 * (level - 10))
        mag = level + ordinary(random, days) + random.normal(0, err, POINTS)
        mag += events(random, days, planted[index]) if index in planted else 0
        table = pl.DataFrame({"mjd": 59_000 + days, "mag": mag, "mag_err": err})
        tables.append(table.with_columns(object_id=pl.lit(f"star{index}"), band=pl.lit("TESS")))
    return pl.concat(tables), {f"star{index}": kind for index, kind in planted.items()}


def main(seed):
    points, planted = survey(seed)
    with tempfile.TemporaryDirectory() as folder:
        points.write_parquet(Path(folder) / "space.parquet")
        wall, cpu = time.perf_counter(), time.process_time()
        run = oddlight.find(Path(folder) / "space.parquet", Path(folder) / "run")
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        rows = run.scores.filter(pl.col("object_id").is_in(list(planted))).sort("rank")
    kind = pl.col("object_id").replace_strict(planted)
    print_table(rows.select(planted=kind, rank="rank", score="score"), digits=1)
    print(f"{wall:.0f} s, and {cpu:.0f} s of processor time, with the report")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
