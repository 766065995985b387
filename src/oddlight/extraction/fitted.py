"""The fitted models as curves, for plots."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.extraction.alerce import supernova
from oddlight.extraction.family import MIN_POINTS, Batch
from oddlight.extraction.recipe import Recipe

_SAMPLES = 120
_SCHEMA = pl.Schema(
    dict.fromkeys(("object_id", "model", "band"), pl.String())
    | dict.fromkeys(("mjd", "phase", "mag"), pl.Float64())
)
_HARMONICS = 7
_ERROR_FLOOR = 0.01  # mag
_STIFFNESS = 1e-5  # damps the higher harmonics, which would swing through a gap in phase
_LONGEST_OUTBURST = 600.0  # days: the model's bounds leave no light after this
_Line = tuple[int, dict[str, np.ndarray]]


def _supernovae(batch: Batch, rows: pl.DataFrame) -> Iterator[_Line]:
    points = batch.photometry
    for position, band in enumerate(batch.bands):
        names = [feature.in_band(band).name for feature in supernova.FAMILY.per_band[:-1]]
        if not set(names) <= set(rows.columns):
            continue
        for index, parameters in enumerate(rows.select(names).to_numpy()):
            slot = index * points.n_bands + position
            start, stop = points.offsets[slot : slot + 2]
            if stop - start < MIN_POINTS or np.isnan(parameters).any():
                continue
            span = min(points.time[stop - 1] - points.time[start], _LONGEST_OUTBURST)
            days = np.linspace(-5, span + 5, _SAMPLES)
            flux = np.maximum(supernova.model_flux(days, parameters), 1e-30)
            mag = supernova.ZERO_POINT - 2.5 * np.log10(flux)
            visible = mag < points.raw_mag[start:stop].max() + 1
            yield slot, {"mjd": points.time[start] + days[visible], "mag": mag[visible]}


def _harmonics(batch: Batch, rows: pl.DataFrame) -> Iterator[_Line]:
    """In NumPy, since a kernel would take longer to compile than a report's few fits take."""
    points, periods = batch.photometry, rows["period"].to_numpy().repeat(len(batch.bands))
    phase, orders = np.linspace(0, 1, _SAMPLES), np.arange(2 * _HARMONICS + 1)
    sine, orders = orders % 2 * np.pi / 2, (orders + 1) // 2
    drawn = np.cos(2 * np.pi * np.outer(phase, orders) - sine)
    for slot in np.flatnonzero((periods > 0) & (batch.counts.ravel() >= MIN_POINTS)):
        own = slice(*points.offsets[slot : slot + 2])
        size = min(len(orders), (own.stop - own.start - 2) // 2 * 2 + 1)
        turns = points.time[own] / periods[slot] % 1
        waves = np.cos(2 * np.pi * np.outer(turns, orders[:size]) - sine[:size])
        weights = (points.err[own] + _ERROR_FLOOR) ** -2
        weighted = waves.T * weights / weights.sum()
        damping = np.diag(_STIFFNESS * orders[:size] ** 4.0)
        terms = np.linalg.solve(weighted @ waves + damping, weighted @ points.mag[own])
        yield int(slot), {"phase": phase, "mag": drawn[:, :size] @ terms}


def fitted_curves(curves: LightCurves, table: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    """Model magnitudes for the objects of `curves`, from their rows of a feature table.

    Parameters
    ----------
    curves : LightCurves
    table : polars.DataFrame
        Their features, with `object_id` and `period`.
    recipe : Recipe
        The one that measured them.

    Returns
    -------
    DataFrame
        `object_id`, `model`, `band`, `mjd`, `phase` and `mag`. The "supernova" model, where the
        table has `SPM_` columns, is in difference magnitudes against `mjd`. The "harmonic" model
        is a Fourier series against `phase`, the fractional part of MJD / `period`.
    """
    rows = curves.ids.to_frame().join(table, on="object_id", how="left", maintain_order="left")
    batch = recipe.batch(curves)
    parts = [pl.DataFrame(schema=_SCHEMA)]
    for model, draw in (("supernova", _supernovae), ("harmonic", _harmonics)):
        for slot, values in draw(batch, rows):
            index, band = divmod(slot, len(recipe.bands))
            labels = {"object_id": curves.ids[index], "model": model, "band": recipe.bands[band]}
            parts.append(
                pl.DataFrame(values).with_columns(**{k: pl.lit(v) for k, v in labels.items()})
            )
    return pl.concat(parts, how="diagonal")
