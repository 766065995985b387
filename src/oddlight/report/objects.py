"""What the page shows of single objects."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from oddlight.curves import LightCurves, PhotometryKind, among
from oddlight.explain import reasons
from oddlight.report.fits import PERIODIC, pack_fits
from oddlight.report.photometry import pack_curves
from oddlight.report.rows import list_rows
from oddlight.runs import Run

THUMBNAIL_POINTS = 160
_FACTS = ("n_points", "time_span", "peak_mag", "period")
_MAX_FEATURES = 500
_CLASSES_SHOWN = 6


def photometry_kind(run: Run) -> PhotometryKind:
    """The magnitudes that were scored are the ones to draw."""
    return run.model.recipe.photometry if run.model.recipe else "apparent"


def listed_features(run: Run) -> list[str]:
    return run.store.feature_columns()[:_MAX_FEATURES]


def page_curves(
    run: Run, curves: LightCurves | None, features: pl.DataFrame, max_points: int
) -> dict[str, dict[str, Any]]:
    """Packed curves, each with the `period` to fold at if it has a convincing one."""
    if curves is None:
        return {}
    packed = pack_curves(curves, photometry_kind(run), max_points)
    if {"period", "period_confidence"} <= set(features.columns):
        periodic = features.filter(among(packed), PERIODIC)
        for object_id, period in periodic.select("object_id", "period").rows():
            packed[object_id]["period"] = period
    return packed


def object_pages(
    run: Run, features: pl.DataFrame, curves: LightCurves | None
) -> dict[str, dict[str, Any]]:
    """All but the curve, periodogram and neighbours, for each object in `features`."""
    ids, columns = features["object_id"], listed_features(run)
    explained = _explanations(run, features)
    probabilities = _probabilities(run, features)
    finite = pl.col(pl.Float64, pl.Float32)
    values = features.with_columns(pl.when(finite.is_finite()).then(finite).name.keep())
    pages: dict[str, dict[str, Any]] = {}
    for row in list_rows(run.scores.filter(among(ids))):
        pages[row["object_id"]] = {"row": row, "reasons": [], "fits": []}
    for record in values.iter_rows(named=True):
        pages[record["object_id"]] |= {
            "facts": {name: record.get(name) for name in _FACTS},
            "features": [_short(record[name]) for name in columns],
            "probabilities": probabilities.get(record["object_id"], []),
        }
    for reason in explained.iter_rows(named=True):
        pages[reason.pop("object_id")]["reasons"].append(reason)
    if curves is not None and run.model.recipe is not None:
        for object_id, fits in pack_fits(curves, features, run.model.recipe).items():
            pages[object_id]["fits"] = fits
    return pages


def _short(value: object) -> object:
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _explanations(run: Run, features: pl.DataFrame) -> pl.DataFrame:
    stored = run.explanations.filter(among(features["object_id"]))
    missing = features.filter(~among(stored["object_id"]))
    found = pl.concat([stored, reasons(run.model, missing)], how="diagonal_relaxed")
    return found.filter(pl.col("contribution") > 0).drop("group").fill_nan(None)


def _probabilities(run: Run, features: pl.DataFrame) -> dict[str, Sequence[tuple[str, float]]]:
    if run.info.get("options", {}).get("probabilities"):
        return {}  # the user's own decided the class, and the model's would contradict them
    table = run.model.class_probabilities(features)
    return {
        object_id: sorted(
            zip(table.columns[1:], (round(share, 3) for share in shares), strict=True),
            key=lambda pair: -pair[1],
        )[:_CLASSES_SHOWN]
        for object_id, *shares in table.rows()
    }
