"""Detections set against the limits of the images that showed nothing."""

import math

import numpy as np

from oddlight.extraction.family import ALERCE, Batch, Category, Family, Feature
from oddlight.extraction.kernels.numerics import extremes, ordered, quantile
from oddlight.parallel import kernel

_ROWS: tuple[tuple[str, str, str, str, Category], ...] = (
    ("delta_mag", "mag", "full range", "amplitude", "variability"),
    ("n_non_det_before", "", "number of limits before the first detection", "limits", "sampling"),
    ("n_non_det_after", "", "number of limits after the first detection", "limits", "sampling"),
    ("max_diffmaglim_before", "mag", "deepest limit before detection", "depth", "sampling"),
    ("median_diffmaglim_before", "mag", "median limit before detection", "depth", "sampling"),
    ("max_diffmaglim_after", "mag", "deepest limit after detection", "depth", "sampling"),
    ("median_diffmaglim_after", "mag", "median limit after detection", "depth", "sampling"),
    ("last_diffmaglim_before", "mag", "last limit before detection", "depth", "sampling"),
    ("dmag_first_det", "mag", "jump from the last limit to detection", "rise", "variability"),
    ("dmag_non_det", "mag", "height of the peak above earlier limits", "rise", "variability"),
)
_COUNTS = slice(1, 3)
_NO_LIMITS = "Missing for an object that has no limit and did not come from alerts."
FEATURES = (
    *(
        Feature(f"{name}_fid", unit, text, group, category, ALERCE, 1, _NO_LIMITS * (unit == ""))
        for name, unit, text, group, category in _ROWS
    ),
    Feature(
        "positive_fraction",
        "",
        "share of detections above the reference",
        "sign",
        citation=ALERCE,
        min_points=1,
    ),
)


@kernel()
def _detections(
    offsets: np.ndarray,
    time: np.ndarray,
    mag: np.ndarray,
    _err: np.ndarray,
    sign: np.ndarray,
    limit_offsets: np.ndarray,
    limit_time: np.ndarray,
    limit_mag: np.ndarray,
    out: np.ndarray,
) -> None:
    for slot in range(len(out)):
        a, b = offsets[slot], offsets[slot + 1]
        if a == b:
            continue
        brightest, faintest = extremes(mag[a:b])
        positive = 0
        for i in range(a, b):
            positive += sign[i] > 0
        start = split = limit_offsets[slot]
        while split < limit_offsets[slot + 1] and limit_time[split] < time[a]:
            split += 1
        before = ordered(limit_mag[start:split])
        after = ordered(limit_mag[split : limit_offsets[slot + 1]])
        row = out[slot]
        row[0], row[1], row[2] = faintest - brightest, len(before), len(after)
        row[3], row[4] = quantile(before, 1.0), quantile(before, 0.5)
        row[5], row[6] = quantile(after, 1.0), quantile(after, 0.5)
        row[7] = limit_mag[split - 1] if len(before) else math.nan
        row[8], row[9] = row[7] - mag[a], row[4] - brightest
        row[10] = positive / (b - a)


def _compute(batch: Batch) -> np.ndarray:
    points = batch.photometry
    extra = points.sign, points.limit_offsets, points.limit_time, points.limit_mag
    values = batch.band_values(_detections, len(FEATURES), *extra)
    values = values.reshape(len(batch), points.n_bands, -1)
    # An alert reports its limits, so there none means none. A plain table may just omit them.
    no_limits = np.diff(points.limit_offsets[:: points.n_bands]) == 0
    values[no_limits & np.isnan(batch.known["rb"]), :, _COUNTS] = np.nan
    return values


FAMILY = Family("Detections and limits", _compute, per_band=FEATURES)
