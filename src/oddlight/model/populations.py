"""Without labels: telling transients from lasting sources, and the populations within each."""

from collections.abc import Mapping

import numpy as np

from oddlight.extraction import describe
from oddlight.extraction.default.frame import SAME_SOURCE_ARCSEC

TRANSIENT, LASTING = "Transient", "Lasting"
RULE_COLUMNS = (
    "time_span", "earlier_days", "earlier_detections", "outburst_days", "outburst_share",
    "nearest_star_score", "nearest_source_distance", "fainter_share", "galactic_height",
)  # fmt: skip

_MAX_POPULATIONS = 6
_OBJECTS_PER_POPULATION = 50
_SURE_STAR = 0.6  # star score; compact galaxies get up to a half, as does an unknown source
_PLANE_DEGREES, _MAYBE_STAR = 10.0, 0.4  # this near the Galactic plane, an unknown source is a star
_FAINTER_SHARE = 0.2  # a transient adds light, but for the odd bad subtraction
_LONG_DAYS = 300.0  # few supernovae are detected for longer
_OLD_DETECTIONS = 20  # fewer may be stray subtractions of the host
_MAIN_SHARE = 0.75  # of the light; a source that is always there has a half in each of two seasons
_REPEAT_HEIGHT = 0.5  # of the main peak: with such a second outburst, half that share will do
_FOLLOWED_DAYS = 12.0  # long enough for a supernova's trend to stand above its scatter
_STEADY_DAYS, _STEADY_MAG = 36.0, 0.25  # a supernova changes by more than this in this long
_PERIOD_CONFIDENCE, _PERIOD_POINTS = 0.5, 20  # for a period to be believed
_SLOW_RATE = 0.015  # mag/day


def is_surely_lasting(values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether each object has been fainter than its reference, or is a star with a past."""
    return (values["fainter_share"] > _FAINTER_SHARE) | (_is_star(values) & _is_old(values))


def has_a_past(values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether each object is lasting by its context or by years of data, and not by shape alone."""
    long = (values["time_span"] > _LONG_DAYS) & ~is_transient(values)
    return long | is_surely_lasting(values) | _is_star(values) | _is_old(values)


def is_transient(values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether each object is one outburst on nothing, by its context and its curve.

    `values` gives a feature's values by name, and NaN for a feature that is absent.
    """
    long = values["time_span"] > _LONG_DAYS
    repeated = values["second_outburst"] > _REPEAT_HEIGHT
    least_share = np.where(repeated, _MAIN_SHARE / 2, _MAIN_SHARE)
    one_outburst = (values["outburst_share"] > least_share) & np.isfinite(values["outburst_peak"])
    change = values["risen"] + values["faded"]
    followed = values["outburst_days"] > _FOLLOWED_DAYS
    erratic = followed & (values["fit_scatter"] > change / 2) & np.isnan(values["outburst_peak"])
    steady = (values["outburst_days"] > _STEADY_DAYS) & (change < _STEADY_MAG)
    return np.isfinite(values["time_span"]) & ~(
        is_surely_lasting(values)
        | _is_star(values)
        | _is_old(values)
        | (long & ~one_outburst)
        | erratic
        | (steady & ~(values["fade_seen"] > 2 * _STEADY_MAG))
        | (
            (values["period_confidence"] > _PERIOD_CONFIDENCE)
            & (values["n_points"] > _PERIOD_POINTS)
        )
    )


def _is_star(values: Mapping[str, np.ndarray]) -> np.ndarray:
    near = values["nearest_source_distance"] < SAME_SOURCE_ARCSEC
    in_plane = values["galactic_height"] < _PLANE_DEGREES
    return near & (values["nearest_star_score"] > np.where(in_plane, _MAYBE_STAR, _SURE_STAR))


def _is_old(values: Mapping[str, np.ndarray]) -> np.ndarray:
    return (values["earlier_days"] > _LONG_DAYS) & ~(values["earlier_detections"] < _OLD_DETECTIONS)


def find_populations(scaled: np.ndarray, seed: int) -> np.ndarray:
    """The centres of up to six populations, by k-means, the largest first."""
    from scipy.cluster.vq import kmeans, vq  # it loads a second sooner than scikit-learn
    from threadpoolctl import threadpool_limits

    different = len(np.unique(scaled, axis=0))
    most = int(np.clip(different // _OBJECTS_PER_POPULATION, 1, _MAX_POPULATIONS))
    clipped = np.clip(scaled, -3, 3)
    with threadpool_limits(1):  # threads would change the order of its sums
        centres, _ = kmeans(clipped, most, iter=3, thresh=1e-3, rng=seed)
        sizes = np.bincount(vq(clipped, centres)[0], minlength=len(centres))
    return centres[np.argsort(-sizes, kind="stable")]


def population_name(
    branch: str, members: Mapping[str, np.ndarray], departure: Mapping[str, float]
) -> str:
    """A plural noun phrase for what a population is like.

    Parameters
    ----------
    branch : str
    members : mapping
        Its members' features by name.
    departure : mapping
        Its centre less the branch's, in each scaled feature.
    """

    def usual(name: str) -> float:
        known = members[name][np.isfinite(members[name])]
        return float(np.median(known)) if 2 * len(known) > len(members[name]) else np.nan

    if branch == TRANSIENT and np.isfinite(usual("outburst_days")):
        colour, rate = usual("middle_colour"), usual("overall_rate")
        words = "blue " if colour < 0 else "red " if colour > 0.4 else ""
        if np.isnan(rate):
            return f"newly seen {words}transients"
        if usual("outburst_width") > 0:
            return f"{words}transients (peak about {usual('outburst_width'):.0f} days wide)"
        phase = "rising" if rate < -_SLOW_RATE else "fading" if rate > _SLOW_RATE else "flat"
        return f"{phase} {words}transients"
    if usual("fold_period") > 0 and usual("period_confidence") > _PERIOD_CONFIDENCE / 2:
        shape = "eclipsing" if usual("fold_skew") > 0.4 else "periodic"
        period, size = _rounded(usual("fold_period")), _rounded(usual("fold_amplitude"))
        return f"{shape} sources (about {period} days, {size} mag)"
    if np.isfinite(size_90 := usual("range_90")):
        balance = usual("extreme_lopsidedness")
        manner = "flaring" if balance < -0.4 else "dipping" if balance > 0.4 else "irregular"
        manner = "steady" if usual("significance") < 1 and manner == "irregular" else manner
        return f"{manner} sources (about {_rounded(size_90)} mag)"
    if branch == LASTING and np.isfinite(share := usual("fainter_share")):
        return f"sparsely seen sources {'below' if share > 0.5 else 'above'} their usual level"
    name = max(departure, key=lambda column: abs(departure[column]))
    if abs(departure[name]) < 0.1:
        return "objects in the input"
    return f"objects with {'high' if departure[name] > 0 else 'low'} {describe(name).description}"


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


def distinct(names: list[str]) -> list[str]:
    """The names, with a number after each repeat."""
    turns = [names[: index + 1].count(name) for index, name in enumerate(names)]
    return [f"{n}, group {turn}" if turn > 1 else n for n, turn in zip(names, turns, strict=True)]
