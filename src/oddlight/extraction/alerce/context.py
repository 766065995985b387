"""Where an object lies in the Galaxy, and what its alerts say of it."""

import numpy as np

from oddlight.extraction.family import ALERCE, Batch, Family, Feature

# The north galactic pole in ICRS, and the galactic longitude of the celestial pole.
_POLE_RA, _POLE_DEC, _NODE = np.radians([192.85948, 27.12825, 122.93192])
_SPHERE = "The position is averaged on the sphere."


def _compute(batch: Batch) -> np.ndarray:
    ra, dec = np.radians(batch.known["ra"]) - _POLE_RA, np.radians(batch.known["dec"])
    up = np.sin(dec) * np.sin(_POLE_DEC) + np.cos(dec) * np.cos(_POLE_DEC) * np.cos(ra)
    along = np.sin(dec) * np.cos(_POLE_DEC) - np.cos(dec) * np.sin(_POLE_DEC) * np.cos(ra)
    across = np.cos(dec) * np.sin(ra)
    longitude = np.degrees(_NODE - np.arctan2(across, along)) % 360
    latitude = np.degrees(np.arctan2(up, np.hypot(across, along)))
    return np.column_stack([longitude, latitude, batch.known["sgscore1"], batch.known["rb"]])


FAMILY = Family(
    "Context",
    _compute,
    per_object=(
        Feature("gal_l", "deg", "galactic longitude", "position", "other", ALERCE, 1, _SPHERE),
        Feature("gal_b", "deg", "galactic latitude", "position", "other", ALERCE, 1, _SPHERE),
        Feature(
            "sgscore1",
            "",
            "star-galaxy score of the nearest source",
            "stellarity",
            "other",
            ALERCE,
            1,
        ),
        Feature("rb", "", "real-bogus score", "real-bogus", "other", ALERCE, 1),
    ),
)
