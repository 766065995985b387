"""The fitted models as curves, for plots."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.extraction.alerce import supernova
from oddlight.extraction.alerce.folded import harmonic_fit
from oddlight.extraction.family import MIN_POINTS, Batch
from oddlight.extraction.recipe import Recipe

_SAMPLES = 120
_SCHEMA = pl.Schema(
    dict.fromkeys(("object_id", "model", "band"), pl.String())
    | dict.fromkeys(("mjd", "phase", "mag"), pl.Float64())
)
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
    period = rows["period"].to_numpy().repeat(len(batch.bands))
    constant, _, harmonics = harmonic_fit(batch, period)
    phase = np.linspace(0, 1, _SAMPLES)
    waves = np.exp(-2j * np.pi * np.outer(np.arange(1, harmonics.shape[1] + 1), phase))
    for slot in np.flatnonzero(np.isfinite(constant) & (batch.counts.ravel() >= MIN_POINTS)):
        mag = constant[slot] + (np.nan_to_num(harmonics[slot]) @ waves).real
        yield int(slot), {"phase": phase, "mag": mag}


def fitted_curves(curves: LightCurves, table: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    """Model magnitudes for the objects of `curves`, from their rows of a feature table.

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
