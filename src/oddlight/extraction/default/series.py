"""An object's bands as one series in time, and its medians over nights or seasons."""

from typing import NamedTuple

import numpy as np

from oddlight.extraction.family import Batch
from oddlight.extraction.kernels.numerics import median
from oddlight.parallel import helper, kernel

NIGHT = 0.5


class Series(NamedTuple):
    """Each object's points by time, as departures from their band's median."""

    offsets: np.ndarray
    time: np.ndarray
    departure: np.ndarray
    err: np.ndarray
    band_median: np.ndarray  # objects x bands


def series(batch: Batch) -> Series:
    points = batch.photometry
    centre = np.empty(len(points.offsets) - 1)
    _band_medians(points.offsets, points.mag, centre)
    slot = np.repeat(np.arange(len(centre)), np.diff(points.offsets))
    # By object and then time. Unlike `lexsort`, this finds that each band is in order already.
    order = np.argsort(slot // points.n_bands + 1j * points.time, kind="stable")
    return Series(
        points.offsets[:: points.n_bands].copy(),
        points.time[order],
        (points.mag - centre[slot])[order],
        points.err[order],
        centre.reshape(len(batch), -1),
    )


@kernel()
def _band_medians(offsets: np.ndarray, mag: np.ndarray, out: np.ndarray) -> None:
    for slot in range(len(out)):
        out[slot] = median(mag[offsets[slot] : offsets[slot + 1]])


@helper()
def binned(
    time: np.ndarray, mag: np.ndarray, err: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean time, median magnitude and its error, in bins that each start at a point."""
    times, mags, errs = np.empty(len(time)), np.empty(len(time)), np.empty(len(time))
    count = start = 0
    while start < len(time):
        stop, elapsed, noise = start, 0.0, 0.0
        while stop < len(time) and time[stop] - time[start] < width:
            elapsed += time[stop] - time[start]
            noise += err[stop]
            stop += 1
        size = stop - start
        times[count] = time[start] + elapsed / size
        mags[count] = mag[start] if size == 1 else median(mag[start:stop])
        # Errors within a night are partly shared, so they shrink more slowly than the square root.
        errs[count] = noise if size == 1 else noise / size**1.35
        count, start = count + 1, stop
    return times[:count], mags[:count], errs[:count]
