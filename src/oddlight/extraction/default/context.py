"""What an alert says about an object besides its curve. It routes, and is never itself strange."""

import numpy as np

from oddlight.curves import FLUX_ZERO_POINT
from oddlight.extraction.alerce.context import FAMILY as POSITIONS
from oddlight.extraction.default.frame import significant
from oddlight.extraction.family import Batch, Family, Feature
from oddlight.fields import MJD_ZERO

FEATURES = tuple(
    Feature(name, unit, description, "context", "other", min_points=1, bookkeeping=True)
    for name, unit, description in (
        ("earlier_days", "days", "time from its first detection ever to the first that is given"),
        ("earlier_detections", "", "number of detections that the alert counts but does not hold"),
        ("nearest_star_score", "", "star score of the nearest catalogued source"),
        ("nearest_source_distance", "arcsec", "distance to the nearest catalogued source"),
        ("reference_distance", "pixels", "distance to the nearest source in the reference image"),
        ("reference_contrast", "mag", "brightest change over that reference source"),
        ("galactic_height", "deg", "distance from the Galactic plane"),
        ("fainter_share", "", "share of detections that are fainter than the reference image"),
    )
)


def _compute(batch: Batch) -> np.ndarray:
    fluxes, known, seen = batch.fluxes, batch.known, batch.shared(significant)
    starts = fluxes.offsets[:-1]
    count = np.add.reduceat(seen, starts, dtype=int)
    first = np.fmin.reduceat(np.where(seen, fluxes.time, np.nan), starts)
    brightest = np.maximum.reduceat(seen * abs(fluxes.flux), starts)
    return np.column_stack(
        [
            np.maximum(first - (known["jdstarthist"] - MJD_ZERO), 0),
            np.maximum(known["ndethist"] - count, 0),
            known["sgscore1"],
            known["distpsnr1"],
            known["distnr"],
            known["magnr"] - (FLUX_ZERO_POINT - 2.5 * np.log10(brightest)),
            abs(POSITIONS.compute(batch)[:, POSITIONS.names.index("gal_b")]),
            np.add.reduceat(seen & (fluxes.flux < 0), starts, dtype=int) / count,
        ]
    )


FAMILY = Family("Alert context", _compute, per_object=FEATURES)
