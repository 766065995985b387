"""Options that are spelled the same wherever they apply."""

import inspect
import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from oddlight.bands import parse_band_options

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
Catalog = Annotated[
    Path | None,
    Option(help="Per-object columns: redshift, ebv, further features, and text to carry along."),
]
Known = Annotated[
    list[str] | None,
    Option(
        metavar="TABLE",
        help="Known objects to match by position: a file with coordinates, or 'simbad' or "
        "'vizier:B/vsx/vsx', which send the candidates' positions to CDS. May be repeated.",
    ),
]
Radius = Annotated[
    float | None, Option(metavar="ARCSEC", help="The largest separation of a match; 2 by default.")
]
Threshold = Annotated[float, Option(min=0, max=1, help="Flag objects with a p-value below this.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="ROLE=NAME", help="Name an input column, as in mjd=epoch."),
]
Bands = Annotated[
    list[str] | None,
    Option(
        "--band",
        metavar="NAME=BAND",
        help="Treat a band as another (R=r), or give its wavelength in angstrom (X=6200).",
    ),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="CUT", help="Keep only such candidates: '0.2<period<1', 'branch=Transient'."),
]
NoReport = Annotated[bool, Option("--no-report", help="Do not write report.html.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Seed of every random draw.")]
Threads = Annotated[
    int | None, Option(min=1, callback=_limit_polars, help="Threads to use; all cores by default.")
]
Scheduler = Annotated[str | None, Option(help="Run on Dask: 'local' or a scheduler's address.")]
Photometry = Annotated[
    Literal["difference", "apparent", "both"] | None,
    Option(help="Which magnitudes to take from input that has both."),
]
PeriodRange = Annotated[
    tuple[float, float] | None,
    Option(metavar="SHORTEST LONGEST", help="The periods to search, in days."),
]


def column_names(pairs: list[str] | None) -> dict[str, str]:
    """Turn repeated ROLE=NAME options into a mapping."""
    return {role: name for role, _, name in (pair.partition("=") for pair in pairs or ())}


_SHARED = {
    "feature_set": FeatureSet,
    "catalog": Catalog,
    "columns": Columns,
    "bands": Bands,
    "photometry": Photometry,
    "period_range": PeriodRange,
    "threads": Threads,
    "scheduler": Scheduler,
}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `oddlight.Options`. It receives them in `**options`."""

    @wraps(command)
    def parsed(**given: Any) -> None:
        pairs = {
            "columns": column_names(given["columns"]),
            "bands": parse_band_options(given["bands"]),
        }
        command(**given | pairs)

    signature = inspect.signature(command)
    own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _SHARED.items()
    ]
    parsed.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    parsed.__annotations__ = {p.name: p.annotation for p in (*own, *shared)}
    return parsed
