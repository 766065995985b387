"""Taking the baseline off forced photometry.

Forced flux on a difference image has a constant offset for each band and template, from a poor
subtraction of the host or from the transient's own light in the template. It is measured on a quiet
stretch well before the peak. Light after the peak may be a real plateau, so a late stretch serves
only where it is negative, which no transient is.
"""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from oddlight.curves import FLUX_ZERO_POINT, MAG_PER_LOG_FLUX, POINT_KIND, LightCurves
from oddlight.extraction.kernels.numerics import median
from oddlight.parallel import helper, kernel

_LONGEST_RISE = 100.0  # days: disruption flares and superluminous supernovae take up to this
_HIDDEN_RISE = 30.0  # days that an outburst may have been rising within the noise
_LONGEST_FADE = 150.0  # days: after this a supernova's tail is flat within the noise
_QUIET_POINTS = 10  # the fewest that show a stretch to be flat
_QUIET_DAYS = 10.0  # a shorter stretch could be any phase of a slow variable
_QUIET_SCATTER = 2.0  # errors: forced photometry understates its own by up to this factor
_PEAK_SIGMAS = 7.0  # scatters by which an outburst stands above the quiet stretch
_OFFSET_SIGMAS = 3.0  # standard errors below which an offset is taken as none
_DETECTION_SIGMAS = 3.0  # as the reader has it, for fluxes that do not say which are detections
_SIGMA_PER_MAD, _MEDIAN_ERROR = 1.4826, 1.2533  # for Gaussian noise


def subtract_baseline(curves: LightCurves) -> LightCurves:
    """Bring the quiet stretch of each transient's forced photometry to zero flux.

    Parameters
    ----------
    curves : LightCurves
        Only objects that have forced difference fluxes can change.

    Returns
    -------
    LightCurves
        With `flux`, `mag`, `mag_err`, `sign` and `kind` corrected in each band and template that
        has a significant offset. Apparent magnitudes stay as they are.
    """
    points = curves.points
    if not {"flux", "flux_err"} <= set(points.columns):
        return curves
    offset = _offsets(curves)
    if not offset.any():
        return curves
    flux, err = pl.col("flux") - pl.Series(offset), pl.col("flux_err")
    size = pl.when(flux != 0).then(flux.abs())
    weak = flux.abs() < _DETECTION_SIGMAS * err
    corrected = {
        "flux": flux,
        "mag": FLUX_ZERO_POINT - 2.5 * size.log10(),
        "mag_err": MAG_PER_LOG_FLUX * err / size,
        "sign": pl.when(flux < 0).then(-1).otherwise(1).cast(pl.Int8),
        "kind": pl.when(weak).then(pl.lit("forced", POINT_KIND)).otherwise("kind"),
    }
    changes = (
        pl.when(pl.Series(offset != 0)).then(values).otherwise(name).alias(name)
        for name, values in corrected.items()
        if name in points.columns
    )
    return replace(curves, points=points.with_columns(changes))


def _offsets(curves: LightCurves) -> np.ndarray:
    """The baseline of each row of `curves.points`, in microjansky."""
    points, owner = curves.points, curves.owners
    applies = np.zeros(len(curves), bool)
    applies[owner[(points["kind"] == "forced").to_numpy()]] = True
    stated = curves.objects.get_column("photometry", default=curves.ids.clear(len(curves)))
    # A bare table of fluxes calls its strong points detections, but no total flux is negative.
    negative = owner[(points["flux"] < 0).fill_null(False).to_numpy()]
    applies[negative] |= stated.is_null().to_numpy()[negative]
    applies &= stated.ne_missing("apparent").to_numpy()
    if not applies.any():
        return np.zeros(points.height)
    templates = [name for name in ("band", "reference_id") if name in points.columns]
    usable = pl.col("good") & (pl.col("kind") != "limit") & pl.col("flux").is_not_null()
    rows = (
        points.with_row_index("row")
        .with_columns(owner=owner)
        .filter(pl.Series(applies[owner]), usable, pl.col("flux_err") > 0)
        .select("row", "owner", "mjd", "flux", "flux_err", *templates)
    )
    if "reference_id" in templates:
        rows = rows.sort("owner", *templates, maintain_order=True)
    group = rows.select(pl.struct("owner", *templates).rle_id()).to_series().to_numpy()
    starts = np.flatnonzero(np.diff(group.astype(np.int64), prepend=-1))
    objects = np.searchsorted(rows["owner"].to_numpy()[starts], np.arange(len(curves) + 1))
    time, flux, err = (rows[name].to_numpy(writable=True) for name in ("mjd", "flux", "flux_err"))
    levels, offset = np.zeros(len(starts)), np.zeros(points.height)
    _measure(objects, np.append(starts, rows.height), time, flux, err, levels)
    offset[rows["row"].to_numpy()] = levels[group]
    return offset


@kernel()
def _measure(
    objects: np.ndarray,
    edges: np.ndarray,
    time: np.ndarray,
    flux: np.ndarray,
    err: np.ndarray,
    levels: np.ndarray,
) -> None:
    """Fill a level for each group of `edges`. Object `i` has the groups from `objects[i]` on."""
    for index in range(len(objects) - 1):
        height, peak_time, onset = 0.0, -math.inf, math.inf
        for group in range(objects[index], objects[index + 1]):
            usual = median(flux[edges[group] : edges[group + 1]])
            for i in range(edges[group] + 1, edges[group + 1]):
                held = min(flux[i - 1], flux[i]) - usual  # by two points, since one may be bad
                if held > height:
                    height, peak_time = held, time[i]
                if held > _PEAK_SIGMAS * max(err[i - 1], err[i]):
                    onset = min(onset, time[i - 1])
        # What follows an earlier, fainter outburst may be its plateau.
        quiet_until = min(peak_time - _LONGEST_RISE, onset - _HIDDEN_RISE)
        for group in range(objects[index], objects[index + 1]):
            first = early = edges[group]
            last = late = edges[group + 1]
            while early < last and time[early] < quiet_until:
                early += 1
            while late > first and time[late - 1] > peak_time + _LONGEST_FADE:
                late -= 1
            level = _quiet_level(time[first:early], flux[first:early], err[first:early], height)
            if math.isnan(level):
                level = _quiet_level(time[late:last], flux[late:last], err[late:last], height)
                level = level if level < 0 else 0.0
            levels[group] = level


@helper()
def _quiet_level(time: np.ndarray, flux: np.ndarray, err: np.ndarray, height: float) -> float:
    """The stretch's flux, or 0 if that is within its error; NaN if the stretch is not quiet."""
    n = len(time)
    if n < _QUIET_POINTS or time[-1] - time[0] < _QUIET_DAYS:
        return math.nan
    level, noise, departures = median(flux), median(err), np.empty(n)
    for i in range(n):
        departures[i] = abs(flux[i] - level) / err[i]
    excess = max(_SIGMA_PER_MAD * median(departures), 1.0)
    if excess > _QUIET_SCATTER or height < _PEAK_SIGMAS * excess * noise:
        return math.nan
    significant = abs(level) > _OFFSET_SIGMAS * _MEDIAN_ERROR * excess * noise / math.sqrt(n)
    return level if significant else 0.0
