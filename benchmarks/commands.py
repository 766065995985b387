"""Every command and Python verb, end to end, on small and large input.

python -m benchmarks.commands targets
python -m benchmarks.commands sizes --objects 10 2000 20000 --nights 70
python -m benchmarks.commands fetch --objects 10 2000
"""

import argparse
import json
import os
import shutil
import string
import tempfile
import time
from functools import partial
from itertools import islice, product
from pathlib import Path

import polars as pl

import oddlight
from benchmarks.common import best_time, data_folder, print_table, run_command
from oddlight.simulate import simulate
from tests.io.service import serving

# Few classes, so that the smallest input has enough of each to learn from.
MIX = {"RRL": 1, "E": 1, "CEP": 1}
FEWEST_TO_STUDY = 200


def targets(scratch, options):
    """The times that a new user meets first: the best of two, so that kernels are compiled."""
    simulate(1, mix={"SNIa": 1}).detections.write_csv(scratch / "one.csv")
    output = ["-o", scratch / "run"]
    jobs = {
        "`--help`": (0.3, ["--help"]),
        "`find --model ztf-transients`, one object": (
            3,
            ["find", scratch / "one.csv", "--model", "ztf-transients", *output],
        ),
        "`demo`": (20, ["demo", *output]),
    }
    if os.environ.get("ODDLIGHT_DATA"):
        supernovae = data_folder() / "ztf-transients" / "detections.parquet"
        jobs["`find`, 4,230 ZTF transients"] = (20, ["find", supernovae, *output])
    rows = []
    for name, (target, arguments) in jobs.items():
        cost = min(run_command(*arguments) for _ in range(2))
        rows.append({"command": name, "wall s": cost.wall, "CPU s": cost.cpu, "target s": target})
    print_table(rows, digits=2)


def jobs_on(scratch, objects):
    """Each job's command, output name and options, which Python and the shell spell alike."""
    labels = scratch / "labels.csv"
    jobs = {
        "convert": ("convert", "points.parquet", {}),
        "features": ("features", "features.parquet", {}),
        "train": ("train", "model", {}),
        "find": ("find", "run", {}),
        "find --model": ("find", "run", {"model": scratch / "model"}),
        "stream --replay": ("stream", "stream", {"model": scratch / "model"}),
    }
    if objects >= FEWEST_TO_STUDY:
        jobs["find --labels"] = ("find", "run", {"labels": labels})
        jobs["evaluate"] = ("evaluate", "evaluation", {"labels": labels, "detector": "iforest"})
        jobs["study"] = ("study", "study", {"labels": scratch / "some-labels.csv"})
    return jobs


def call(command, table, output, options):
    if command == "convert":
        return oddlight.read(table)
    if command == "stream":
        shutil.rmtree(output, ignore_errors=True)  # or it would find nothing new
        return oddlight.stream(output=output, replay=table, **options)
    if command == "evaluate":
        options = {"labels": options["labels"], "detectors": [options["detector"]]}
    return getattr(oddlight, command)(table, output=output, **options)


def sizes(scratch, options):
    """The shell reads a Parquet file in a new process; Python gets a pandas table, warm."""
    clock = time.process_time if options.cpu else time.perf_counter
    rows = {}
    for objects in options.objects:
        survey = simulate(objects, mix=MIX, nights=options.nights)
        survey.detections.write_parquet(curves := scratch / "curves.parquet")
        survey.labels.write_csv(scratch / "labels.csv")
        survey.labels.filter(pl.col("label") == "CEP").write_csv(scratch / "some-labels.csv")
        table = survey.detections.to_pandas()
        for name, (command, output, given) in jobs_on(scratch, objects).items():
            if options.only and name not in options.only:
                continue
            flags = [word for option, value in given.items() for word in (f"--{option}", value)]
            flags += ["--threads", 1] if options.cpu and command != "convert" else []
            flags += ["--replay"] if command == "stream" else []
            cost = run_command(command, "-o", scratch / f"shell-{objects}-{output}", *flags, curves)
            given = given | ({"threads": 1} if options.cpu and command != "convert" else {})
            work = partial(call, command, table, scratch / output, given)
            python = best_time(work, 2 if objects < FEWEST_TO_STUDY else 1, clock)
            row = rows.setdefault(name, {"seconds": name})
            row[f"shell, {objects:,}"] = cost.cpu if options.cpu else cost.wall
            row[f"Python, {objects:,}"] = python
    print_table(list(rows.values()), digits=2)


def fetch(scratch, options):
    """From a server on loopback that answers at once, so that only our own share is timed."""
    points = simulate(1, mix=MIX, nights=options.nights).detections.drop("object_id").to_dicts()
    curve, rows = json.dumps({"detections": points}), []
    with serving(lambda path: (200, "[]" if "forced" in path else curve)) as service:
        api = f"{service.address}/ztf/v1"
        for objects in options.objects:
            letters = islice(product(string.ascii_lowercase, repeat=7), objects)
            names = ["ZTF20" + "".join(each) for each in letters]
            (listed := scratch / "ids.txt").write_text("\n".join(names))
            cost = run_command("fetch", listed, "--ztf-api", api, "-o", scratch / "points.parquet")
            python = best_time(partial(oddlight.fetch, names, ztf_api=api), 1)
            rows.append({"objects": objects, "shell s": cost.wall, "Python s": python})
    print_table(rows, digits=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=("targets", "sizes", "fetch"), nargs="?", default="targets")
    parser.add_argument("--objects", type=int, nargs="+", default=[10, 1000])
    parser.add_argument("--nights", type=int, default=70, help="nights observed, each in g and r")
    parser.add_argument("--only", nargs="+", help="jobs to time; 'find --model' needs 'train'")
    parser.add_argument("--cpu", action="store_true", help="CPU time on one thread, not wall time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tests = {"targets": targets, "sizes": sizes, "fetch": fetch}
        tests[options.test](Path(scratch), options)


if __name__ == "__main__":
    main()
