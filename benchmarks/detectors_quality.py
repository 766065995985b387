"""The ALeRCE paper's six detectors in its leave-one-class-out test, on five real samples.

    python -m benchmarks.detectors_quality -o FOLDER [--patience EPOCHS] [SAMPLE ...]

With --patience, only the paper's two chosen networks run. A sample takes about three minutes.
Those that FOLDER already holds are only printed.
"""

import argparse
from pathlib import Path

import polars as pl

from benchmarks.common import data_folder, print_table, run_command
from oddlight.detectors import PAPER_DETECTORS

SAMPLES = {
    "periodic": ("alerce-features/periodic.parquet", "alerce-features/periodic-labels.csv"),
    "supernovae": ("alerce-features/supernovae.parquet", "alerce-features/supernovae-labels.csv"),
    "ztf-transients": ("ztf-transients/detections.parquet", "ztf-transients/labels.csv"),
    "catalina-periodic": ("catalina-periodic/photometry.parquet", "catalina-periodic/labels.csv"),
    "catalina-stochastic": (
        "catalina-stochastic/photometry.parquet",
        "catalina-stochastic/labels.csv",
    ),
}


def measure(name, folder, patience):
    inputs, labels = (data_folder() / path for path in SAMPLES[name])
    detectors = ("ae", "mcdsvdd") if patience else PAPER_DETECTORS
    options = [word for detector in detectors for word in ("--detector", detector)]
    options += ["--patience", patience] if patience else []
    cost = run_command(
        "evaluate", inputs, "--labels", labels, "--set", "alerce", *options, "-o", folder
    )
    print(f"{name}: {cost.wall:.0f} s, {cost.cpu:.0f} s of CPU, {cost.gigabytes:.1f} GB")


def show(name, folder):
    means = pl.read_csv(folder / "summary.csv").with_columns(held_out=pl.lit("mean"))
    rows = pl.concat([pl.read_csv(folder / "auroc.csv"), means], how="diagonal")
    cells = [f"{mean:.3f} ± {std:.3f}" for mean, std in rows["auroc", "auroc_std"].rows()]
    table = rows.with_columns(cell=pl.Series(cells)).pivot(
        "held_out", index="detector", values="cell"
    )
    print_table(table.rename({"detector": name}))
    contest = pl.read_csv(folder / "significance.csv").filter(pl.col("held_out").is_null())
    print("{best} leads {next}, p = {p_value:.2g}\n".format(**contest.row(0, named=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="*", default=list(SAMPLES))
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--patience", type=int)
    options = parser.parse_args()
    for sample in options.samples:
        if not (options.output / sample / "auroc.csv").exists():
            measure(sample, options.output / sample, options.patience)
        show(sample, options.output / sample)
