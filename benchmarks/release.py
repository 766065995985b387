"""Today's code against release 0.1.0, timed in turn on the same input.

git worktree add ../oddlight-0.1 f1ce1d1
python -m benchmarks.release ../oddlight-0.1/src
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import polars as pl

import oddlight
from benchmarks.commands import MIX
from benchmarks.common import print_table, run_command
from benchmarks.scale import write_survey
from oddlight.simulate import simulate


def one_object(scratch, options):
    simulate(1, mix={"SNIa": 1}).detections.write_csv(scratch / "one.csv")
    return ["find", scratch / "one.csv", "--model", "ztf-transients"]


def catalogue(scratch, options):
    simulate(20_000, mix=MIX, nights=70).detections.write_parquet(scratch / "stars.parquet")
    return ["find", scratch / "stars.parquet"]


def short_curves(scratch, options):
    return ["find", write_survey(scratch / "short", options.short_curves, 10)]


def study(scratch, options):
    survey = simulate(2_000, mix=MIX, nights=70)
    survey.detections.write_parquet(scratch / "study.parquet")
    survey.labels.filter(pl.col("label") == "CEP").write_csv(scratch / "labels.csv")
    return ["study", scratch / "study.parquet", "--labels", scratch / "labels.csv"]


# Each job's input and command, and how often it runs; the quickest run counts.
JOBS = {
    "first-demo": (lambda *_: ["demo"], 1),
    "one-object": (one_object, 5),
    "catalogue": (catalogue, 3),
    "short-curves": (short_curves, 1),
    "study": (study, 3),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the src folder of the release")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--short-curves", type=int, default=1_000_000)
    options = parser.parse_args()
    sources = {"0.1.0": options.release, "today": Path(oddlight.__file__).parent.parent}
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for name in options.only:
            prepare, repeats = JOBS[name]
            command, costs = prepare(scratch, options), {version: [] for version in sources}
            for version in list(sources) * repeats:
                environment = {"PYTHONPATH": str(sources[version].absolute())}
                if name == "first-demo":
                    environment["NUMBA_CACHE_DIR"] = str(scratch / f"kernels-{version}")
                costs[version].append(run_command(*command, "-o", scratch / "out", **environment))
                shutil.rmtree(scratch / "out")
            old, new = (min(each) for each in costs.values())
            rows.append(
                {"job": name, "0.1.0, s": old.wall, "today, s": new.wall}
                | {"ratio": old.wall / new.wall, "CPU ratio": old.cpu / new.cpu}
                | {"0.1.0, GB": old.gigabytes, "today, GB": new.gigabytes}
            )
            print_table(rows, digits=2)


if __name__ == "__main__":
    main()
