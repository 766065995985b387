"""Large catalogues: time and memory against size, and two Dask workers against one.

python -m benchmarks.scale sizes --objects 100000 1000000
python -m benchmarks.scale workers
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.common import print_table, run_command
from oddlight import open_run
from oddlight.simulate import ALERCE_MIX, simulate

FILE_OBJECTS = 25_000
VARIABLES = {name: share for name, share in ALERCE_MIX.items() if "SN" not in name}


def write_survey(folder, objects, nights):
    """The hardest layout: an object is in two files, and every file spans all the ids."""
    folder.mkdir()
    for first in range(0, objects, FILE_OBJECTS):
        count = min(FILE_OBJECTS, objects - first)
        rows = simulate(count, mix=VARIABLES, first=first, nights=nights).detections
        rows = rows.with_columns(pl.col("object_id").str.reverse())
        for (band,), in_band in rows.group_by("band"):
            in_band.write_parquet(folder / f"{first}-{band}.parquet")
    return folder


def sizes(scratch, options):
    rows = []
    for objects in options.objects or (2_000, 20_000):
        survey = write_survey(scratch / f"survey{objects}", objects, options.nights or 10)
        threads = ["--threads", options.threads] if options.threads else []
        cost = run_command("find", survey, "-o", scratch / f"run{objects}", *threads)
        info = open_run(scratch / f"run{objects}").info
        assert info["counts"]["scored"] + info["counts"]["skipped"] == objects
        rows.append(
            {
                "objects": objects,
                "scored": info["counts"]["scored"],
                "partitions": info["partitions"],
                "wall s": cost.wall,
                "CPU s": cost.cpu,
                "CPU ms an object": 1000 * cost.cpu / objects,
                "peak GB": cost.gigabytes,
            }
        )
        print_table(rows, digits=2)


def workers(scratch, options):
    """The whole command is timed, with the start of the workers and the report."""
    nights = options.nights or 70
    model = scratch / "model"
    run_command("train", write_survey(scratch / "sample", 2000, nights), "-o", model)
    objects = (options.objects or [40_000])[0]
    survey = write_survey(scratch / "survey", objects, nights)
    costs = {}
    for count in (1, 2):
        arguments = ["--model", model, "--scheduler", "local", "--threads", count]
        costs[count] = run_command("find", survey, "-o", scratch / f"run{count}", *arguments)
    assert open_run(scratch / "run1").scores.equals(open_run(scratch / "run2").scores)
    print_table(
        [
            {
                "workers": count,
                "objects": objects,
                "wall s": cost.wall,
                "CPU s": cost.cpu,
                "speed-up": costs[1].wall / cost.wall,
            }
            for count, cost in costs.items()
        ],
        digits=2,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=("sizes", "workers"), nargs="?", default="sizes")
    parser.add_argument("--objects", type=int, nargs="+")
    parser.add_argument("--nights", type=int, help="nights observed, each in g and r")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"sizes": sizes, "workers": workers}[options.test](Path(scratch), options)


if __name__ == "__main__":
    main()
