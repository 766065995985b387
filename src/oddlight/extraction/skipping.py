"""Which objects have too few detections to measure, and why."""

import numpy as np
import polars as pl

from oddlight.curves import LightCurves, Photometry
from oddlight.extraction.family import MIN_POINTS, MIN_SPARSE_POINTS


def has_enough(points: Photometry, n_objects: int, sparse: bool | None) -> np.ndarray:
    """For each object, whether it can be measured; `sparse` is as for `Recipe`."""
    counts = np.diff(points.offsets).reshape(n_objects, points.n_bands)
    if sparse:
        return counts.sum(axis=1) >= MIN_SPARSE_POINTS
    return counts.max(axis=1, initial=0) >= MIN_POINTS


def skipped_objects(
    curves: LightCurves,
    skipped: np.ndarray,
    used: list[str],
    bands: tuple[str, ...],
    sparse: bool | None,
) -> pl.DataFrame:
    """The objects that are left out, each with the first reason that applies.

    `used` are the input's names for the measured `bands`.
    """
    reason = f"fewer than {MIN_POINTS} good detections in every band ({', '.join(bands)})"
    if sparse:
        reason = f"fewer than {MIN_SPARSE_POINTS} good detections"
    reasons = np.full(len(curves), reason, object)
    if skipped.any():
        points, owner = curves.points, curves.owners
        detected = (points["kind"] == "detection").to_numpy()
        good, in_use = points["good"].to_numpy(), points["band"].is_in(used).to_numpy()
        needed = MIN_SPARSE_POINTS if sparse else MIN_POINTS

        def count(rows: np.ndarray) -> np.ndarray:
            return np.bincount(owner[detected & rows], minlength=len(curves))

        too_few = count(good & in_use) < needed
        reasons[too_few & (count(in_use) >= needed)] += ": the others fail the quality cuts"
        reasons[too_few & (count(good) >= needed)] = (
            f"{reason}: the others are in bands that the model does not use"
        )
    listed = pl.Series("reason", reasons[skipped].tolist(), pl.String)
    return pl.DataFrame([curves.ids.filter(skipped), listed])
