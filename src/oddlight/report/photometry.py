"""Light curves packed for the page."""

from typing import Any

import numpy as np

from oddlight.curves import LightCurves, PhotometryKind


def pack_curves(
    curves: LightCurves, kind: PhotometryKind, max_points: int
) -> dict[str, dict[str, Any]]:
    """Each object's usable points, band by band, thinned to about `max_points` in all."""
    data, packed = curves.photometry(kind), {}
    counts = np.diff(data.offsets).reshape(len(curves), data.n_bands).sum(axis=1)
    limit_counts = np.diff(data.limit_offsets).reshape(len(curves), data.n_bands).sum(axis=1)
    negative = data.negative
    for index, object_id in enumerate(curves.ids):
        share = min(1, max_points / max(counts[index], 1))
        limit_share = min(1, max_points / 2 / max(limit_counts[index], 1))
        bands = []
        for slot, name in enumerate(curves.bands, index * data.n_bands):
            kept = _thin(data.mag, data.offsets[slot], data.offsets[slot + 1], share)
            first, last = data.limit_offsets[slot : slot + 2]
            limits = _thin(data.limit_mag, first, last, limit_share)
            if len(kept) or len(limits):
                bands.append(
                    {
                        "name": name,
                        "time": data.time[kept].round(5).tolist(),
                        "mag": data.mag[kept].round(4).tolist(),
                        "err": data.err[kept].round(4).tolist(),
                        "negative": np.flatnonzero(negative[kept]).tolist(),
                        "limit_time": data.limit_time[limits].round(3).tolist(),
                        "limit_mag": data.limit_mag[limits].round(2).tolist(),
                    }
                )
        own = slice(*data.offsets[[index * data.n_bands, (index + 1) * data.n_bands]])
        brightest = data.time[own][data.mag[own].argmin()] if counts[index] else 0.0
        packed[object_id] = {"bands": bands, "points": int(counts[index]), "epoch": brightest}
    return packed


def _thin(mag: np.ndarray, start: int, stop: int, share: float) -> np.ndarray:
    """Evenly spaced rows, and the brightest and faintest: a flare must survive thinning."""
    if share == 1 or start == stop:
        return np.arange(start, stop)
    count = int((stop - start) * share) + 1
    by_mag, extremes = start + np.argsort(mag[start:stop]), count // 25 + 1
    even = np.linspace(start, stop - 1, count).astype(int)
    return np.unique(np.concatenate([even, by_mag[:extremes], by_mag[-extremes:]]))
