"""Options that are spelled the same wherever they apply."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

DETECTORS = "default, alerce, iforest, ocsvm, ae, vae, deep-svdd, mcdsvdd or agn-ae"


def _limit_polars(threads: int | None) -> int | None:
    """Polars sizes its pool once, from the environment, when it is imported."""
    if threads and "polars" not in sys.modules:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return threads


Inputs = Annotated[
    list[str], Argument(help="Files, folders or globs of light curves, or a feature table.")
]
Output = Annotated[Path, Option("--output", "-o", help="Where to write the result.")]
Labels = Annotated[Path | None, Option(help="Known classes: an id column and 'label'.")]
FeatureSet = Annotated[str | None, Option("--set", help="Feature set: default, alerce or agn.")]
Detector = Annotated[str | None, Option(help=f"One of {DETECTORS}.")]
Catalog = Annotated[Path | None, Option(help="Per-object columns to use as extra features.")]
Threshold = Annotated[float, Option(min=0, max=1, help="Flag objects with a p-value below this.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="ROLE=NAME", help="Name an input column, as in mjd=epoch."),
]
NoReport = Annotated[bool, Option("--no-report", help="Do not write report.html.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Seed of every random draw.")]
Threads = Annotated[
    int | None, Option(min=1, callback=_limit_polars, help="Threads to use; all cores by default.")
]
Scheduler = Annotated[str | None, Option(help="Run on Dask: 'local' or a scheduler's address.")]
Photometry = Annotated[
    Literal["difference", "apparent"] | None,
    Option(help="Which magnitudes to take from input that has both."),
]
PeriodRange = Annotated[
    tuple[float, float] | None,
    Option(metavar="SHORTEST LONGEST", help="The periods to search, in days."),
]


def column_names(pairs: list[str] | None) -> dict[str, str]:
    """Turn repeated ROLE=NAME options into a mapping."""
    return {role: name for role, _, name in (pair.partition("=") for pair in pairs or ())}
