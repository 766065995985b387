"""One object's detections as arrays, for the checks and the headlines."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlight.curves import FLUX_ZERO_POINT, FORCED_DETECTION_ERROR, LightCurves
from oddlight.extraction import Recipe

CALIBRATION_ERROR = 0.02  # mag; a bright source's formal errors leave this out
_NEGATIVE_SHARE = 0.2  # with more negative subtractions, it was there before: no transient
SEASON_GAP = 60.0  # days; a longer gap parts two groups of detections


class Nightly(NamedTuple):
    """One band's nights: their number, mean time, median magnitude and its error."""

    night: np.ndarray
    time: np.ndarray
    mag: np.ndarray
    err: np.ndarray


@dataclass(frozen=True)
class Detections:
    """One object's good detections, in order of time.

    Attributes
    ----------
    time, mag, err : numpy.ndarray
        In days and magnitudes, shape (n,).
    band : numpy.ndarray
        Indices into `band_names`, shape (n,).
    sign : numpy.ndarray
        -1 where `mag` is that of a negative flux, +1 where the flux is known to be positive, and
        0 where the input does not say.
    band_names : tuple of str
        From blue to red.
    transient : bool
        Whether the model judges it against short-lived objects.
    period : float
        In days; NaN without a believable one.
    unseen : numpy.ndarray
        Time, band and limiting magnitude of the visits without a detection, shape (m, 3).
    differences : Detections or None
        The same points in difference magnitudes, if `mag` has the reference source added.
    """

    time: np.ndarray
    mag: np.ndarray
    err: np.ndarray
    band: np.ndarray
    sign: np.ndarray
    band_names: tuple[str, ...]
    transient: bool
    period: float
    unseen: np.ndarray
    differences: "Detections | None" = None

    @cached_property
    def night(self) -> np.ndarray:
        """Each point's night, counted from 0. Nights part half a day from the usual hour."""
        usual_hour = np.angle(np.exp(2j * np.pi * self.time).sum()) / (2 * np.pi)
        day = np.floor(self.time - usual_hour + 0.5)
        return np.append(0, np.cumsum(day[1:] > day[:-1]))

    @cached_property
    def night_time(self) -> np.ndarray:
        """The mean time of each night."""
        return np.bincount(self.night, self.time) / np.bincount(self.night)

    @cached_property
    def season(self) -> np.ndarray:
        """Each point's group of detections, counted from 0."""
        return np.append(0, np.cumsum(np.diff(self.time) > SEASON_GAP))

    @cached_property
    def rows(self) -> dict[int, np.ndarray]:
        """The points of each band that has any, without the negative subtractions."""
        bands = np.where(self.sign < 0, -1, self.band)
        return {b: np.flatnonzero(bands == b) for b in sorted(set(bands.tolist()) - {-1})}

    @cached_property
    def nightly(self) -> dict[int, Nightly]:
        """The nightly medians of `rows`."""
        return {band: self._by_night(rows) for band, rows in self.rows.items()}

    def in_band(self, band: int) -> str:
        """The words " in g", or none if the survey has one band."""
        return f" in {self.band_names[band]}" if len(self.band_names) > 1 else ""

    def _by_night(self, rows: np.ndarray) -> Nightly:
        night = self.night[rows]
        first = np.flatnonzero(np.append(True, night[1:] > night[:-1]))
        count = np.append(first[1:], len(rows)) - first
        time, err = (np.add.reduceat(x[rows], first) / count for x in (self.time, self.err))
        mag = group_medians(self.mag[rows], night, first, count)
        return Nightly(night[first], time, mag, np.hypot(err / np.sqrt(count), CALIBRATION_ERROR))


class Fault(NamedTuple):
    """A sign of bad data in one curve.

    Attributes
    ----------
    code, sentence : str
        As in `Concern`.
    points : numpy.ndarray
        Which points it is about, shape (n,).
    repair : numpy.ndarray or None
        What to add to each magnitude to undo it, where NaN removes the point. None if the data
        do not rule out that it is real, which makes it a note.
    needs_period : bool
        The repair counts only if the repaired curve is periodic, since nothing else says what the
        object was doing between visits.
    """

    code: str
    sentence: str
    points: np.ndarray
    repair: np.ndarray | None = None
    needs_period: bool = False


def removing(points: np.ndarray) -> np.ndarray:
    """The repair that removes `points`."""
    return np.where(points, np.nan, 0.0)


def median(values: np.ndarray) -> float:
    """The median. On a curve's few values, NumPy's own spends most of its time on checks."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def scatter(values: np.ndarray) -> float:
    """The standard deviation, estimated from the median absolute deviation."""
    return 1.4826 * median(abs(values - median(values)))


def group_medians(
    values: np.ndarray, group: np.ndarray, first: np.ndarray, count: np.ndarray
) -> np.ndarray:
    """The median of each run of equal, ascending `group`, given the runs' starts and lengths."""
    ordered = values[np.lexsort((values, group))]
    return (ordered[first + count // 2] + ordered[first + (count - 1) // 2]) / 2


def each_curve(
    curves: LightCurves, recipe: Recipe, facts: pl.DataFrame
) -> Iterator[tuple[str, Detections]]:
    """The id and curve of each object in `facts`: `object_id`, `transient` and `period`.

    A transient's magnitudes are as delivered, and a lasting source's of the recipe's kind. With
    negative subtractions it takes apparent ones if it has them, as only those are continuous.
    """
    curves = recipe.prepare(curves.select(facts["object_id"]))
    points = curves.photometry("apparent", recipe.bands)
    known = {name: rest for name, *rest in facts.select("object_id", "transient", "period").rows()}
    signed, unseen = _with_signs(curves), _unseen(curves, recipe.bands)
    forced = set(curves.points["object_id"].filter(curves.points["kind"] == "forced").unique())
    band = np.repeat(np.arange(len(points.offsets) - 1) % points.n_bands, np.diff(points.offsets))
    negative, edges = points.negative, points.offsets[:: points.n_bands].tolist()
    for name, start, stop in zip(curves.ids, edges, edges[1:], strict=False):
        if start == stop:
            continue
        rows = start + np.argsort(points.time[start:stop], kind="stable")
        if name in forced:  # among thousands of forced points, noise often passes three sigma
            strong = points.raw_err[rows] < FORCED_DETECTION_ERROR
            rows = rows[strong] if strong.any() else rows
        below, positive = points.sign[rows] < 0, int(name in signed)
        short_lived, period = known[name]
        delivered = Detections(
            time=points.time[rows],
            mag=points.raw_mag[rows],
            err=points.raw_err[rows],
            band=band[rows],
            sign=np.where(below, -1, positive),
            band_names=recipe.bands,
            transient=bool(short_lived and below.mean() < _NEGATIVE_SHARE),
            period=period or np.nan,
            unseen=unseen.get(name, np.empty((0, 3))),
        )
        if delivered.transient or (recipe.photometry == "difference" and not below.any()):
            yield name, delivered
        else:
            differs = (points.mag[rows] != points.raw_mag[rows]).any()
            sign = np.where(negative[rows], -1, positive)
            apparent = replace(delivered, mag=points.mag[rows], err=points.err[rows], sign=sign)
            yield name, replace(apparent, differences=delivered if differs else None)


def _with_signs(curves: LightCurves) -> set[str]:
    if "sign" not in curves.points.columns:
        return set()
    return set(curves.points["object_id"].filter(curves.points["sign"].is_not_null()).unique())


def _unseen(curves: LightCurves, bands: tuple[str, ...]) -> dict[str, np.ndarray]:
    """Limits, and forced points under five sigma as five-sigma limits."""
    limit: pl.Expr = pl.when(kind="limit").then("mag")
    if "flux" in curves.points.columns:
        least = 5 * pl.col("flux_err")
        weak = pl.when(pl.col("flux").abs() < least).then(FLUX_ZERO_POINT - 2.5 * least.log10())
        limit = pl.coalesce(limit, weak)
    band = pl.col("band").cast(pl.Enum(bands), strict=False).to_physical()
    visits = (
        curves.points.filter(pl.col("good") & (pl.col("kind") != "detection"))
        .select("object_id", "mjd", band=band, limit=limit)
        .drop_nulls()
    )
    runs = visits["object_id"].rle().struct.unnest()
    parts = np.split(visits.drop("object_id").to_numpy(), runs["len"].cum_sum().to_numpy())
    return dict(zip(runs["value"], parts, strict=False))
