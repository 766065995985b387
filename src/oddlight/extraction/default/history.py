"""Where an object's light lies in time: its main outburst, and any other."""

import math

import numpy as np

from oddlight.curves import LIMIT_SIGMAS
from oddlight.extraction.default.frame import frame, significant
from oddlight.extraction.default.series import NIGHT
from oddlight.extraction.family import Batch, Family, Feature
from oddlight.parallel import kernel

QUIET_DAYS = 60.0  # a longer wait between detections parts two stretches of activity
SEASON_DAYS = 200.0  # a wait longer than the Sun can explain: the source was too faint to see
_OWN_CHANGE = 1.5  # times its own range, at most: a template's residue is bright but steady
_HELD_DAYS = 30.0  # two nights this near confirm each other
_LEAST_PAIRS = 2  # of successive nights: three nights make an outburst, and two may be residues
_MOST_STRETCHES = 3  # besides the main one: a source that is active in more is always there
_DATED_SHARE = 0.1  # of the main peak: a smaller second outburst gets no date


def _bookkeeping(name: str, unit: str, description: str, group: str) -> Feature:
    return Feature(name, unit, description, group, "sampling", min_points=1, bookkeeping=True)


FEATURES = (
    Feature(
        "second_outburst",
        "",
        "height of a separate outburst as a share of the main one",
        "second outburst",
        min_points=1,
    ),
    _bookkeeping("second_outburst_mjd", "days", "date of the second outburst", "second outburst"),
    _bookkeeping("outburst_days", "days", "time that the main outburst was followed", "time span"),
    _bookkeeping("outburst_share", "", "share of the flux in the main outburst", "time span"),
)


def _compute(batch: Batch) -> np.ndarray:
    fluxes = batch.fluxes
    out = np.full((len(batch), len(FEATURES)), np.nan)
    seen = batch.shared(significant)
    _measure(fluxes.offsets, fluxes.time, fluxes.flux, fluxes.err, fluxes.band, seen, out)
    out[:, 2] /= batch.shared(frame).dilation
    return out


FAMILY = Family("Separate outbursts", _compute, per_object=FEATURES)


@kernel()
def _measure(
    offsets: np.ndarray,
    time: np.ndarray,
    flux: np.ndarray,
    err: np.ndarray,
    band: np.ndarray,
    seen: np.ndarray,
    out: np.ndarray,
) -> None:
    """A level counts only where two successive nights both reach it, since one may be bad."""
    rows, n_bands = np.empty(len(time), np.int64), 0
    for i in range(len(band)):
        n_bands = max(n_bands, band[i] + 1)
    latest, highest, lowest = np.empty(n_bands), np.empty(n_bands), np.empty(n_bands)
    for index in range(len(out)):
        count, total = 0, 0.0
        for i in range(offsets[index], offsets[index + 1]):
            total += seen[i] * abs(flux[i])
            if seen[i] and flux[i] > 0:
                rows[count], count = i, count + 1
        if count < 2:
            continue
        main, peak = -math.inf, 0
        for k in range(1, count):
            level = min(flux[rows[k - 1]], flux[rows[k]])
            level *= 1.0 if time[rows[k]] - time[rows[k - 1]] < _HELD_DAYS else 1e-6
            if level > main:
                main, peak = level, k
        second, date, span, light, others = 0.0, math.nan, 0.0, flux[rows[peak]], 0
        for direction in range(-1, 2, 2):
            trough, is_apart, pairs, rise, change, when = main, False, 0, 0.0, 0.0, 0.0
            k = peak + direction
            while 0 <= k < count:
                here, inner, b = rows[k], rows[k - direction], band[rows[k]]
                wait = abs(time[here] - time[inner])
                if wait > QUIET_DAYS:
                    is_apart, pairs, rise, change = True, 0, 0.0, 0.0
                    trough = 0.0 if wait > SEASON_DAYS else trough
                    for i in range(min(here, inner) + 1, max(here, inner)):
                        trough = min(trough, max(flux[i], 0.0) + LIMIT_SIGMAS * err[i])
                    for other in range(n_bands):
                        latest[other], highest[other], lowest[other] = -1.0, 0.0, math.inf
                else:
                    trough = min(trough, max(flux[here], flux[inner]))
                    level = min(flux[here], flux[inner])
                    if not is_apart:
                        span, light = span + wait, light + flux[here]
                    elif NIGHT < wait < _HELD_DAYS:
                        pairs += 1
                        others += pairs == _LEAST_PAIRS
                        if level - trough > rise:
                            rise, when = level - trough, time[here]
                if is_apart:
                    if latest[b] > 0:
                        highest[b] = max(highest[b], min(flux[here], latest[b]))
                        lowest[b] = min(lowest[b], max(flux[here], latest[b]))
                        change = max(change, _OWN_CHANGE * (highest[b] - lowest[b]))
                    latest[b] = flux[here]
                    if pairs >= _LEAST_PAIRS and min(rise, change) > second:
                        second, date = min(rise, change), when
                k += direction
        second = second if others <= _MOST_STRETCHES else math.nan
        out[index, 0] = 1.0 if second > main else second / main
        out[index, 1] = date if second > _DATED_SHARE * main else math.nan
        out[index, 2], out[index, 3] = span, light / total
