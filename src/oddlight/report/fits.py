"""Fitted models and periodograms, packed for the page."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from oddlight.curves import LightCurves, among
from oddlight.extraction import Recipe, fitted_curves
from oddlight.extraction.default.outburst import outburst_curves
from oddlight.extraction.periods import WEAK_CONFIDENCE, periodogram

PERIODIC = pl.col("period_confidence") >= WEAK_CONFIDENCE
_PERIODOGRAM_BINS = 700


def pack_fits(
    curves: LightCurves, features: pl.DataFrame, recipe: Recipe
) -> dict[str, list[dict[str, Any]]]:
    """Each object's models: a Fourier series if it is periodic, and otherwise those in time."""
    periodic = among(features.filter(PERIODIC)["object_id"])
    folded = pl.col("phase").is_not_null()
    models = [fitted_curves(curves, features, recipe)]
    if recipe.feature_set == "default":
        models.append(outburst_curves(curves, recipe).with_columns(model=pl.lit("outburst")))
    lines = (
        pl.concat(models, how="diagonal_relaxed")
        .filter(folded == periodic, pl.col("mag").is_finite())
        .group_by("object_id", "model", "band", maintain_order=True)
        .agg(
            pl.col("mag").round(3),
            x=pl.coalesce(pl.col("phase").round(3), pl.col("mjd").round(2)),
            folded=folded.first(),
        )
    )
    fits = defaultdict(list)
    for line in lines.iter_rows(named=True):
        fits[line.pop("object_id")].append(line | {"model": f"{line['model']} fit"})
    return fits


def pack_periodogram(curve: LightCurves, recipe: Recipe | None) -> dict[str, list[float]] | None:
    """The highest point in each of some hundreds of equal steps in the logarithm of period."""
    frequency, power = periodogram(curve, recipe)
    if not len(power):
        return None
    steps = np.geomspace(frequency[0], frequency[-1], _PERIODOGRAM_BINS, endpoint=False)
    starts = np.unique(np.searchsorted(frequency, steps))
    power = np.nan_to_num(power.astype(float))
    stops = [*starts[1:], len(power)]
    peaks = [start + power[start:stop].argmax() for start, stop in zip(starts, stops, strict=True)]
    periods = [float(f"{1 / value:.8g}") for value in frequency[peaks]]
    return {"period": periods, "power": power[peaks].round(3).tolist()}
