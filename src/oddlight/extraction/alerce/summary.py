"""What every feature table says about an object's sampling and brightness."""

from dataclasses import replace

import numpy as np

from oddlight.extraction.family import Batch, Family, Feature

_DESCRIBED = (
    Feature("n_points", "", "number of detections", "number of points", "sampling"),
    Feature("time_span", "days", "time from first to last detection", "time span", "sampling"),
    Feature("mean_mag", "mag", "mean magnitude", "brightness", "other"),
    Feature("peak_mag", "mag", "brightest magnitude", "brightness", "other"),
    Feature(
        "negative_share", "", "share of magnitudes that are of a negative flux", "sign", "other"
    ),
)
FEATURES = tuple(replace(feature, min_points=1) for feature in _DESCRIBED)


def _compute(batch: Batch) -> np.ndarray:
    points = batch.photometry
    starts = points.offsets[: -1 : points.n_bands]
    count = batch.counts.sum(axis=1)
    span = np.maximum.reduceat(points.time, starts) - np.minimum.reduceat(points.time, starts)
    mean = np.add.reduceat(points.mag, starts) / count
    peak = np.minimum.reduceat(points.mag, starts)
    negative = np.add.reduceat(points.negative, starts) / count
    return np.column_stack([count, span, mean, peak, negative])


FAMILY = Family("Summary", _compute, per_object=FEATURES)
