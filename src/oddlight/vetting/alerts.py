"""What the alerts themselves say against a detection: a known asteroid, or a bad subtraction."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from oddlight.vetting.curve import Curve, Fault, removing

ASTEROID_ARCSEC = 5.0  # ephemerides of numbered asteroids are better than this
DOUBTFUL_SCORE = 0.5  # a real-bogus classifier's own boundary
BOGUS_SCORE = 0.1  # for the median over all detections; real sources seldom stay this low
_STILL_DAYS = 0.007  # ten minutes, in which a main-belt asteroid moves several arcseconds
_SCORES = ("drb", "reliability")  # ZTF's older `rb` is applied as a cut when reading


def alert_faults(curve: Curve, fields: Mapping[str, Any]) -> Iterator[Fault]:
    """Check an object against its alerts' fields, which may be absent or null."""
    everything = np.ones(len(curve.time), bool)
    if (distance := fields.get("ssdistnr")) is not None and distance < ASTEROID_ARCSEC:
        latest = curve.night == curve.night[-1]
        sentence = f"A known asteroid was {distance:.0f}″ from its latest detection."
        yield Fault("asteroid", sentence, latest, removing(latest))
    elif np.ptp(curve.time) < _STILL_DAYS:
        sentence = "Its detections span under ten minutes, so it may be a moving object."
        yield Fault("maybe_moving", sentence, everything)
    for name in _SCORES:
        if (score := fields.get(name)) is not None and score < DOUBTFUL_SCORE:
            sentence = (
                f"The survey's real-bogus score ({name}) has a median of {score:.2f} over its "
                "detections, so they may be bad subtractions."
            )
            yield Fault(
                "bogus", sentence, everything, removing(everything) if score < BOGUS_SCORE else None
            )
