"""Flares and dips in continuous photometry, such as TESS's and Kepler's.

Nightly medians erase an event of minutes or hours, and thousands of quiet points outvote it in any
statistic of the whole curve. Here each time scale has its own search for the largest event.
"""

import numpy as np

from oddlight.extraction.family import Batch, Family, Feature

# A bin's width in days.
_SCALES = {"5min": 5 / 1440, "15min": 15 / 1440, "45min": 45 / 1440, "2h": 2 / 24, "6h": 6 / 24}
_TREND_BINS = 15  # an event must be under half as long as these, or it becomes the trend
_LEAST_POINTS = 500
_LONGEST_CADENCE = 0.025  # days: a little over Kepler's 30 minutes
_LEAST_COVERAGE = 3.0  # days, in stretches longer than a day: no telescope on the ground has one
_BREAK = 0.15  # days without a point, which end a stretch
_NOISE_SIGMAS = 5.0  # the largest departure that noise gives in 100,000 bins, with some room

FEATURES = tuple(
    Feature(
        f"{name}_{scale}", unit, f"{text} on a scale of {words}", group, min_points=_LEAST_POINTS
    )
    for scale, words in ((s, s.replace("min", " minutes").replace("h", " hours")) for s in _SCALES)
    for event, group in (("flare", "brightenings"), ("dip", "dimmings"))
    for name, unit, text in (
        (f"{event}_size", "mag", f"largest {event}"),
        (f"{event}_sigmas", "σ", f"significance of the largest {event}"),
    )
)


def _compute(batch: Batch) -> np.ndarray:
    points, counts = batch.photometry, batch.counts
    out = np.full((len(batch), len(_SCALES), len(FEATURES) // len(_SCALES)), np.nan)
    for index in np.flatnonzero(counts.max(axis=1) >= _LEAST_POINTS):
        slot = index * points.n_bands + counts[index].argmax()
        rows = slice(*points.offsets[slot : slot + 2])
        time, mag = points.time[rows], points.mag[rows]
        cadence = np.median(np.diff(time))
        if cadence < _LONGEST_CADENCE and _continuous_days(time) > _LEAST_COVERAGE:
            mag = _running_median(mag, 3)  # a cosmic ray spoils one exposure
            out[index] = [_events(time, mag, max(width, cadence)) for width in _SCALES.values()]
    return out


def _continuous_days(time: np.ndarray) -> float:
    breaks = np.flatnonzero(np.diff(time) > _BREAK)
    lengths = time[np.append(breaks, -1)] - time[np.append(0, breaks + 1)]
    return float(lengths[lengths > 1].sum())


def _running_median(values: np.ndarray, window: int) -> np.ndarray:
    from scipy.ndimage import median_filter

    return median_filter(values, window, mode="nearest")


def _events(time: np.ndarray, mag: np.ndarray, width: float) -> list[float]:
    """For flares and then dips: the largest one's size, or 0 if it is noise, and significance."""
    starts = np.flatnonzero(np.diff(np.floor((time - time[0]) / width + 0.25), prepend=-1))
    binned = np.add.reduceat(mag, starts) / np.diff(starts, append=len(mag))
    stretches = np.split(binned, np.flatnonzero(np.diff(time[starts]) > _TREND_BINS * width) + 1)
    rest = np.concatenate([part - _running_median(part, _TREND_BINS) for part in stretches])
    values = []
    for sign in (-1, 1):
        # The other side gives the scatter, so that a star's own waves are no events.
        scatter = max(np.quantile(-sign * rest, 0.98) / 2, 1e-6)
        largest = (sign * rest).max()
        values += [largest * (largest > _NOISE_SIGMAS * scatter), largest / scatter]
    return values


FAMILY = Family("Continuous photometry", _compute, per_object=FEATURES)
