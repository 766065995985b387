"""What the alerts themselves say against a detection: a known asteroid, or a bad subtraction."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from oddlight.vetting.curve import Detections, Fault, removing

ASTEROID_ARCSEC = 5.0  # ephemerides of numbered asteroids are better than this
DOUBTFUL_SCORE = 0.5  # a real-bogus classifier's own boundary
BOGUS_SCORE = 0.1  # real sources seldom score this low
_CONFIRMING_NIGHTS = 3  # outweigh the score, which ZTF gives for an alert's newest point alone
_SAME_SOURCE = 1.0  # mag; two measurements of one source seldom differ by more
_STILL_DAYS = 0.007  # ten minutes, in which a main-belt asteroid moves several arcseconds
_SCORES = ("drb", "reliability")  # ZTF's older `rb` is applied as a cut when reading


def negative_spikes(curve: Detections) -> Iterator[Fault]:
    """Negative subtractions far stronger than the positive ones around them in the same night."""
    spikes = np.zeros(len(curve.time), bool)
    for band, nights in curve.nightly.items():
        rows = np.flatnonzero((curve.sign < 0) & (curve.band == band))
        own = np.searchsorted(nights.night, curve.night[rows]).clip(max=len(nights.night) - 1)
        positive, negative = (
            np.bincount(curve.night[each], minlength=curve.night[-1] + 1)[curve.night[rows]]
            for each in (curve.rows[band], rows)
        )
        spikes[rows] = (positive >= 2 * negative) & (
            curve.mag[rows] < nights.mag[own] - _SAME_SOURCE
        )
    if spikes.any():
        sentence = (
            f"{spikes.sum()} of its subtractions came out strongly negative, up to magnitude "
            f"{curve.mag[spikes].min():.1f}, between faint positive ones of the same night."
        )
        yield Fault("bad_subtraction", sentence, spikes, removing(spikes))


def alert_faults(curve: Detections, fields: Mapping[str, Any]) -> Iterator[Fault]:
    """Check an object against its alerts' fields, which may be absent or null."""
    if (differences := curve.differences or curve).sign.min() < 0:
        yield from negative_spikes(differences)
    no_point = np.zeros(len(curve.time), bool)
    if (distance := fields.get("ssdistnr")) is not None and distance < ASTEROID_ARCSEC:
        latest = curve.night == curve.night[-1]
        sentence = f"A known asteroid was {distance:.0f}″ from its latest detection."
        # As bright on another night, it is something that stays.
        stays = curve.mag[~latest].min(initial=np.inf) < curve.mag[latest].min() + _SAME_SOURCE
        yield Fault("asteroid", sentence, latest, None if stays else removing(latest))
    elif np.ptp(curve.time) < _STILL_DAYS:
        sentence = "Its detections span under ten minutes, so it may be a moving object."
        yield Fault("maybe_moving", sentence, no_point)
    for name in _SCORES:
        if (score := fields.get(name)) is not None and score < DOUBTFUL_SCORE:
            sentence = (
                f"The survey's real-bogus score ({name}) is {score:.2f}, in the median of the "
                "detections that have one, so they may be bad subtractions."
            )
            sure = score < BOGUS_SCORE and len(np.unique(curve.night)) < _CONFIRMING_NIGHTS
            yield Fault("bogus", sentence, no_point, removing(~no_point) if sure else None)
