"""`oddlight study` on two real samples, and on a large simulated one.

    python -m benchmarks.study [JOB ...] [-o FOLDER] [--release SRC]

catalina-field, stripe82 and simulated run a study and print its main tables. With --release, the
src folder of release 0.1.0, that is timed first on the same input. "schedule" compares the default
training with the paper's, "widths" the hidden layers, and "sampling" checks the sampling test.
"""

import argparse
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

import oddlight
from benchmarks.common import data_folder, print_table, run_command
from oddlight.detectors import AGNAutoencoder
from oddlight.extraction import model_columns
from oddlight.io import read_labels
from oddlight.model import Scaler, feature_matrix
from oddlight.simulate import simulate

SEEDS = range(5)
SOURCES = 20_000
LABELLED = {"unobscured AGN": 225, "obscured AGN": 122, "galaxy": 1000, "star": 1000}
TABLES = (
    "flag_rates", "matched_control", "stability", "sampling_counts", "fidelity", "shap_overlap",
    "driver_counts", "classifiers",
)  # fmt: skip
WIDTHS = ((32, 16), (64, 32), (128, 64), (128, 64, 32), (256, 128))


def simulated(folder):
    n_labelled = sum(LABELLED.values())
    known = simulate(n_labelled, survey="vst", mix=LABELLED)
    field = simulate(SOURCES - n_labelled, survey="vst", first=n_labelled)
    survey, labels, colours = (folder / n for n in ("survey.parquet", "labels.csv", "colours.csv"))
    pl.concat([known.detections, field.detections]).write_parquet(survey)
    pl.concat([known.catalog, field.catalog]).write_csv(colours)
    known.labels.write_csv(labels)
    return [survey, "--labels", labels, "--catalog", colours, "--group", "obscured AGN"]


def real(name, *options):
    folder = data_folder() / name
    return [folder / "photometry.parquet", "--labels", folder / "labels.csv", *options]


SAMPLES = {
    "simulated": simulated,
    "catalina-field": lambda _: real("catalina-field", "--group", "AGN"),
    "stripe82": lambda _: real(
        "stripe82", "--group", "QSO", "--catalog", data_folder() / "stripe82/colours.csv"
    ),
}


def run(name, folder, release):
    folder.mkdir(parents=True, exist_ok=True)
    command, costs = ["study", *SAMPLES[name](folder), "-o"], {}
    if release:
        old = str(release.absolute())
        costs["0.1.0"] = run_command(*command, folder / f"{name}-0.1.0", PYTHONPATH=old)
    costs["today"] = run_command(*command, folder / name)
    for table in TABLES:
        print_table(pl.read_csv(folder / name / f"{table}.csv").drop("flagged_only", strict=False))
    first = next(iter(costs.values())).wall
    print_table(
        [{name: version, **c._asdict(), "ratio": first / c.wall} for version, c in costs.items()]
    )


def scaled_sample(name):
    """The standardised features, which rows are trained on, and each label's rows."""
    folder = data_folder() / name
    table = oddlight.features(folder / "photometry.parquet", feature_set="agn").table
    labels = read_labels(folder / "labels.csv", overlapping=True)
    members = {
        label: table["object_id"].is_in(ids).to_numpy()
        for label, ids in labels.group_by("label").agg("object_id").sort("label").rows()
    }
    unlabelled = ~np.any(list(members.values()), axis=0)
    training = unlabelled if unlabelled.any() else ~unlabelled
    X = feature_matrix(table, model_columns(table.columns, "agn"))
    return Scaler.fit(X[training], "standard").transform(X), training, members


def fits(name, settings, seeds):
    """For each setting of the autoencoder, its loss, cost and flags, as means over the seeds."""
    (X, training, members), rows = scaled_sample(name), []
    for title, setting in settings.items():
        start = time.process_time()
        networks = [AGNAutoencoder(**setting, seed=seed).fit(X[training]) for seed in seeds]
        cost = (time.process_time() - start) / len(seeds)
        scores = np.array([network.score_samples(X) for network in networks])
        flagged = scores > np.quantile(scores[:, training], 0.95, axis=1, keepdims=True)
        recur = [b[a & training].mean() for a, b in combinations(flagged, 2)]
        loss = np.mean([min(network.validation_losses_) for network in networks])
        counts = {label: flagged[:, own].sum(axis=1) for label, own in members.items()}
        rows.append(
            {name: title, "loss": loss, "CPU, s": cost, "recur": np.mean(recur)}
            | {label: f"{n.mean():.1f} ± {n.std(ddof=1):.1f}" for label, n in counts.items()}
        )
    print_table(rows)


def schedule():
    for name in ("catalina-field", "stripe82"):
        fits(name, {"falling": {}, "constant": {"starting_rate": None}}, SEEDS)


def widths():
    fits("catalina-field", {str(hidden): {"hidden": hidden} for hidden in WIDTHS}, SEEDS[:2])


def sampling():
    """Field sources cut to their first eight nights should be flagged for their sampling."""
    folder = data_folder() / "catalina-field"
    points = pl.read_parquet(folder / "photometry.parquet").sort("object_id", "mjd")
    labels = read_labels(folder / "labels.csv", overlapping=True)
    is_cut = pl.col("object_id").is_in(labels.filter(label="field")["object_id"].implode())
    points = points.filter(~is_cut | (pl.int_range(pl.len()).over("object_id") < 8))
    result = oddlight.study(points, labels=labels, min_points=8, seeds=1)
    print_table(result.tables["sampling_counts"])


if __name__ == "__main__":
    checks = {check.__name__: check for check in (schedule, widths, sampling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["catalina-field"])
    parser.add_argument("-o", "--output", type=Path, help="keep the results here")
    parser.add_argument("--release", type=Path, help="the src folder of release 0.1.0")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for job in options.jobs:
            if job in checks:
                checks[job]()
            else:
                run(job, options.output or Path(scratch), options.release)
