"""Fitted models and periodograms, packed for the page."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from oddlight.curves import LightCurves, PhotometryKind, among
from oddlight.extraction import Recipe, fitted_curves
from oddlight.extraction.default.outburst import outburst_curves
from oddlight.extraction.periods import periodograms

_PERIODOGRAM_STEPS = 500
_PEAKS = 20


def pack_fits(
    curves: LightCurves,
    features: pl.DataFrame,
    recipe: Recipe,
    kind: PhotometryKind,
    periodic: pl.Series,
) -> dict[str, list[dict[str, Any]]]:
    """Each object's models: a Fourier series if it is `periodic`, and otherwise those in time.

    `kind` is that of the magnitudes that are drawn.
    """
    folded, models = pl.col("phase").is_not_null(), []
    # The default set has no supernova model, and a Fourier series is slow to fit.
    fitted = curves.select(periodic) if recipe.feature_set == "default" else curves
    if len(fitted):
        models.append(fitted_curves(fitted, features, recipe))
    if recipe.feature_set == "default" and (recipe.photometry, kind) != ("both", "apparent"):
        outbursts = outburst_curves(curves, recipe)
        models.append(
            outbursts.with_columns(model=pl.lit("outburst"), phase=pl.lit(None, pl.Float64))
        )
    if not models:
        return {}
    lines = (
        pl.concat(models, how="diagonal_relaxed")
        .filter(folded == among(periodic), pl.col("mag").is_finite())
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


def pack_periodograms(curves: LightCurves, recipe: Recipe | None) -> dict[str, Any]:
    """Each object's periodogram, or None if it has none.

    `power` is the highest, in thousandths, in each of some hundreds of equal steps in the
    logarithm of period, from `longest` to `shortest` (days); -1 marks an empty step. `peaks` are
    the exact periods and powers of the highest maxima.
    """
    spectra = periodograms(curves, recipe)
    return {object_id: _pack_periodogram(*next(spectra)) for object_id in curves.ids}


def _pack_periodogram(frequency: np.ndarray, power: np.ndarray) -> dict[str, Any] | None:
    if len(power) < 2:
        return None
    power = np.nan_to_num(power)
    edges = np.geomspace(frequency[0], frequency[-1], _PERIODOGRAM_STEPS, endpoint=False)
    edges = np.append(np.searchsorted(frequency, edges), len(power))
    filled = np.flatnonzero(np.diff(edges))
    highest = np.maximum.reduceat(power, edges[filled])
    around = np.pad(highest, 1)
    maxima = np.flatnonzero((highest >= around[:-2]) & (highest > around[2:]))
    steps = filled[maxima[np.argsort(-highest[maxima])[:_PEAKS]]]
    peaks = [edges[step] + power[edges[step] : edges[step + 1]].argmax() for step in steps]
    thousandths = np.full(_PERIODOGRAM_STEPS, -1)
    thousandths[filled] = np.rint(1000 * highest)
    return {
        "longest": 1 / float(frequency[0]),
        "shortest": 1 / float(frequency[-1]),
        "power": thousandths.tolist(),
        "peaks": [(float(f"{1 / frequency[i]:.8g}"), round(float(power[i]), 3)) for i in peaks],
    }
