"""`oddlight study` on two real samples, and on a simulated one shaped like the AGN paper's.

    python -m benchmarks.study [simulated] [catalina-field] [stripe82] [widths] [-o FOLDER]

"widths" compares the autoencoder's hidden layers by their validation loss.
"""

import argparse
import tempfile
import time
from pathlib import Path

import polars as pl

import oddlight
from benchmarks.common import data_folder, print_table, run_command
from oddlight.detectors import AGNAutoencoder
from oddlight.extraction import model_columns
from oddlight.io import read_labels
from oddlight.model import Scaler, feature_matrix
from oddlight.simulate import simulate

SOURCES = 20_000
LABELLED = {"unobscured AGN": 225, "obscured AGN": 122, "galaxy": 1000, "star": 1000}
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


def run(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    arguments = SAMPLES[name](folder)
    cost = run_command("study", *arguments, "-o", folder / name)
    print(f"{name}: {cost.wall:.0f} s, {cost.cpu:.0f} s of CPU, {cost.gigabytes:.1f} GB\n")
    for table in ("flag_rates", "fidelity", "shap_overlap", "driver_counts", "classifiers"):
        print_table(pl.read_csv(folder / name / f"{table}.csv").drop("flagged_only", strict=False))


def widths():
    folder = data_folder() / "catalina-field"
    table = oddlight.features(folder / "photometry.parquet", feature_set="agn").table
    table = table.join(read_labels(folder / "labels.csv", overlapping=True), "object_id", "anti")
    X = feature_matrix(table, model_columns(table.columns, "agn"))
    scaled, rows = Scaler.fit(X, "standard").transform(X), []
    for hidden in WIDTHS:
        start = time.process_time()
        loss = min(AGNAutoencoder(hidden=hidden).fit(scaled).validation_losses_)
        rows.append({"hidden": str(hidden), "loss": loss, "CPU, s": time.process_time() - start})
    print_table(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="*", default=["simulated"])
    parser.add_argument("-o", "--output", type=Path, help="keep the results here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for sample in options.samples:
            widths() if sample == "widths" else run(sample, options.output or Path(scratch))
