"""Which values the data really give, and the stretch of the curve that each is about."""

import re
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from oddlight.extraction import Feature
from oddlight.extraction.default import flux, outburst, templates
from oddlight.extraction.default.history import SEASON_DAYS
from oddlight.extraction.default.series import NIGHT
from oddlight.model import Model, feature_matrix
from oddlight.vetting import believable_periods
from oddlight.vetting.curve import Detections, median
from oddlight.vetting.features import FROM_PERIOD

_LEAST_REACH = 3.0  # days; a detection this near a day, or a quarter of its phase, measures it
_END_REACH = 1.5  # days that a phase may lie beyond the first or last detection
_RANGE_MARGIN = 0.5  # mag; a fit that passes the points' range by more has run away
_FEW_POINTS = 6  # with more, a fast change must show within one band
_LEAST_RATE = 0.01  # mag/day; a lower bound below this says nothing
_LEAST_SHARE = 0.1  # of the main peak; a smaller second outburst is noise
_LEVELS = ("brightness", "luminosity")  # groups whose magnitudes are no differences
SO_FAR = {feature.name for feature in (*flux.FEATURES, templates.MISFIT)}
OF_AN_OUTBURST = SO_FAR | {"second_outburst"} | {feature.name for feature in outburst.FEATURES}
_PHASES = (
    r"(?:fade_(?:blue_|red_)?)(?P<after>\d+)d",
    r"rise_(?P<before>\d+)d",
    r"(?:fade|reddening)_(?P<first>(?:minus)?\d+)d_to_(?P<last>\d+)d",
    r"colour_(?P<first>(?:minus)?\d+)d",
)
_AT_BRIGHTEST = (
    "brightest_night",
    "brightest_point",
    "peak_prominence",
    "peak_isolation",
    "peak_night_range",
    "peak_night_share",
)


@cache
def _phases(name: str) -> tuple[float, ...]:
    """The days from peak at which a feature reads the curve."""
    for pattern in _PHASES:
        if found := re.fullmatch(pattern, name):
            days = {key: float(day.replace("minus", "-")) for key, day in found.groupdict().items()}
            if "first" in days:
                return tuple(days.values())
            return (0, days["after"]) if "after" in days else (-days["before"], 0)
    return ()


def _column(table: pl.DataFrame, name: str) -> np.ndarray:
    return (
        feature_matrix(table, [name])[:, 0]
        if name in table.columns
        else np.full(len(table), np.nan)
    )


def time_dilation(model: Model, table: pl.DataFrame) -> np.ndarray:
    """For each row, the observed days in one day of its features: 1 + z in the rest frame."""
    in_rest_frame = model.recipe is not None and bool(model.recipe.rest_frame)
    return 1 + in_rest_frame * np.fmax(_column(table, "redshift"), 0)


def measured(
    table: pl.DataFrame,
    names: list[str],
    features: list[Feature],
    curves: list[Detections | None],
    dilation: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Objects x features: whether the value may be quoted.

    It may not if it is missing, describes the fold at a period that is not believable, or says
    of the outburst what the detections do not show.
    """
    X = feature_matrix(table, names)
    given = np.isfinite(X)
    if "period_confidence" in table.columns:
        folded = np.array([n.startswith(FROM_PERIOD) and n != "fold_explained" for n in names])
        given &= ~(folded & believable_periods(table).is_null().to_numpy()[:, None])
    for column, name in enumerate(names):
        if name.endswith(("_fastest", "_limit")) or name.startswith("steepest_"):
            given[:, column] &= X[:, column] > _LEAST_RATE  # else it was not seen going that way
        elif name == "second_outburst":
            given[:, column] &= X[:, column] > _LEAST_SHARE
    days = np.array([(_phases(name) or (0,))[end] for name in names for end in (0, -1)]).reshape(
        -1, 2
    )
    phased = np.array([bool(_phases(name)) for name in names])
    rose, faded = (_column(table, name)[:, None] for name in ("rise_time", "fade_time"))
    given &= ~(phased & ((days[:, 0] < -rose - _END_REACH) | (days[:, 1] > faded + _END_REACH)))

    of_outburst = np.array([name in OF_AN_OUTBURST for name in names])
    colours = np.array([feature.category == "colour" for feature in features])
    changes = of_outburst & [f.unit == "mag" and f.group not in _LEVELS for f in features]
    dates = table.select("object_id", pl.col("^(peak_mjd|outburst_mjd|days_(ris|fad)ing)$"))
    each = zip(curves, dates.iter_rows(named=True), np.broadcast_to(dilation, len(X)), strict=True)
    for row, (curve, values, stretched) in enumerate(each):
        if curve is None:
            continue
        differences = curve.differences or curve
        if not curve.transient and differences.sign.min() < 0:
            given[row] &= ~of_outburst  # a difference flux that changes sign has no outburst
        given[row] &= ~(changes & (abs(X[row]) > np.ptp(differences.mag) + _RANGE_MARGIN))
        if (peak := values.get("outburst_mjd")) is not None:
            reach = np.maximum(_LEAST_REACH, abs(days) / 4)
            seen = _bands_between(
                curve, *(peak + stretched * (days + side * reach) for side in (-1, 1))
            )
            given[row] &= ~phased | (seen.min(axis=1) > colours)
        if "second_outburst" in names and not _has_trough(differences):
            given[row, names.index("second_outburst")] = False
        for name, side in (("steepest_rise", -1), ("steepest_fade", 1)):
            if name in names and len(curve.time) > _FEW_POINTS:
                column = names.index(name)
                given[row, column] &= X[row, column] < 2 * stretched * _steepest(differences, side)
        for column in np.flatnonzero(given[row] & colours).tolist():
            if names[column] in SO_FAR:
                start, end = stretch(features[column], values, None, stretched) or (np.inf, np.inf)
                given[row, column] = _bands_between(curve, start - _END_REACH, end + _END_REACH) > 1
            elif names[column].startswith("median_"):
                given[row, column] = _shows_colour(curve, features[column].band or "")
    return given


def _shows_colour(curve: Detections, colour: str) -> bool:
    """Whether a colour's two bands were seen at about one time, or each often."""
    own = (n for band, n in curve.nightly.items() if curve.band_names[band] in colour.split("-"))
    times = sorted((nights.time for nights in own), key=len)
    if len(times) != 2 or len(times[0]) >= _FEW_POINTS:
        return True
    return bool(abs(np.subtract.outer(*times)).min() < _END_REACH)


def _has_trough(curve: Detections) -> bool:
    """Whether some band falls and rises again, or a gap is too long for one outburst to span."""
    for _, _, mag, _ in curve.nightly.values():
        sides = np.minimum.accumulate(mag), np.minimum.accumulate(mag[::-1])[::-1]
        if (mag - np.maximum(*sides)).max() > _RANGE_MARGIN:
            return True
    return bool(np.diff(curve.time).max(initial=0) > SEASON_DAYS)


def _steepest(curve: Detections, side: int) -> float:
    """The fastest fade (+1) or rise (-1) within any one band, in mag/day."""
    steps = ((np.diff(curve.mag[rows]), np.diff(curve.time[rows])) for rows in curve.rows.values())
    return max(
        (np.max(side * mag / np.maximum(days, NIGHT), initial=0) for mag, days in steps), default=0
    )


def _bands_between(curve: Detections, start: Any, end: Any) -> Any:
    """The number of bands with a detection between two times, or between arrays of them."""
    times = (nights.time for nights in curve.nightly.values())
    return sum(
        (time.searchsorted(end) > time.searchsorted(start) for time in times), np.zeros_like(start)
    )


def stretch(
    feature: Feature, values: dict[str, Any], curve: Detections | None, dilation: float
) -> tuple[float, float] | None:
    """The first and last MJD that a feature is about; None if it is about the whole curve.

    `values` is the object's row of the feature table, whose days are `dilation` times shorter
    than observed ones.
    """
    name = feature.name
    if curve is not None and curve.rows and (times := _points_of(name, values, curve)).size:
        return times[0], times[-1]
    so_far = name in SO_FAR
    keys = (
        ("peak_mjd", "days_rising", "days_fading")
        if so_far
        else ("outburst_mjd", "rise_time", "fade_time")
    )
    peak, rose, faded = (values.get(key) for key in keys)
    if peak is None or (days := _days_of(name, values, -(rose or 0), faded or 0)) is None:
        return None
    start, end = (peak + dilation * day for day in days)
    if curve is not None:
        start, end = np.clip([start, end], curve.time[0], curve.time[-1])
    return start, end


def _points_of(name: str, values: dict[str, Any], curve: Detections) -> np.ndarray:
    """The times of the one night, or the separate outburst, that a feature is about."""
    if name in (*_AT_BRIGHTEST, "faintest_night"):
        side = 1 if name == "faintest_night" else -1
        each = (
            zip(side * (n.mag - median(n.mag)), n.night, strict=True)
            for n in curve.nightly.values()
        )
        return curve.time[curve.night == max(map(max, each))[1]]
    if name == "second_outburst" and (date := values.get("second_outburst_mjd")):
        return curve.time[curve.season == curve.season[abs(curve.time - date).argmin()]]
    return np.empty(0)


def _days_of(
    name: str, values: dict[str, Any], first: float, last: float
) -> tuple[float, float] | None:
    """The days from peak that a feature is about, in an outburst from `first` to `last`."""
    if days := _phases(name):
        margin = _LEAST_REACH * (len(days) == 1)
        return days[0] - margin, days[-1] + margin
    if name.startswith(("fade_time_", "rise_time_")):
        return (0, values[name]) if name.startswith("fade") else (-values[name], 0)
    if name.startswith("first_"):
        return first, min(first + flux.END_DAYS, last)
    if name.startswith(("latest_", "colour_for_fading")):
        return max(last - flux.END_DAYS, first), last
    if name.endswith("_limit"):
        return (first, first) if name.startswith("rise") else (last, last)
    if name.startswith(("rise", "days_rising", "early_dip")):
        return first, 0
    if name.startswith(("fade", "days_fading", "rebrightening", "reddening_")):
        return 0, last
    return (first, last) if name in SO_FAR or name.startswith(("outburst_", "colour_")) else None
