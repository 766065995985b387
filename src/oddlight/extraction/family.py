"""What a feature is, and what a family of features is given to compute it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from oddlight.curves import Fluxes, LightCurves, Photometry
from oddlight.extraction.kernels.numerics import CONSTANT_RANGE

Category = Literal["colour", "variability", "modelling", "sampling", "other"]
Shared = TypeVar("Shared")

ALERCE = "Sánchez-Sáez et al. 2021"
MIN_POINTS = 6  # detections in one band, as the papers require of an object
MIN_SPARSE_POINTS = 2  # detections in any bands: one alone may be an asteroid or a cosmic ray


@dataclass(frozen=True)
class Feature:
    """One quantity measured on a light curve.

    Attributes
    ----------
    name : str
        The column's name. In a family it lacks the band, or holds `{band}` or `{colour}`.
    unit : str
        As it is printed after a value; empty for a pure number.
    description : str
        A noun phrase that fits "<description> is 0.3 mag".
    group : str
        Shared by features that say the same thing.
    category : {"variability", "colour", "modelling", "sampling", "other"}
        What an extreme value most likely reflects.
    citation : str
        The paper that uses it, or the one that that paper credits.
    min_points : int, default 6
        Below this many detections in its band, or in the best band, the value is missing. Up to
        `MIN_SPARSE_POINTS`, a feature without a band counts all bands together.
    difference : str
        How the definition differs from ALeRCE's, if it does.
    spellings : tuple of str
        Other names that feature tables use for it.
    band : str or None
        The band or colour of this column, if it is for one.
    bookkeeping : bool, default False
        Whether it only describes the object, and is no input to a detector.
    """

    name: str
    unit: str
    description: str
    group: str
    category: Category = "variability"
    citation: str = ""
    min_points: int = MIN_POINTS
    difference: str = ""
    spellings: tuple[str, ...] = ()
    band: str | None = None
    bookkeeping: bool = False

    def in_band(self, band: str) -> "Feature":
        """The column for one band, or for one colour such as "g-r"."""
        name = self.name if "{" in self.name else self.name + "_{band}"
        description = self.description
        if "{" not in description:
            description += " in {band}" if len(band) == 1 else " in the {band} band"
        return replace(
            self,
            name=name.format(band=band, colour=band),
            description=description.format(band=band, colour=band),
            band=band,
        )


class KnownValues(dict[str, np.ndarray]):
    """Numbers with one value per object, by name. A name that is absent gives NaN for each."""

    def __init__(self, count: int, values: dict[str, np.ndarray]) -> None:
        super().__init__(values)
        self.count = count

    def __missing__(self, name: str) -> np.ndarray:
        return np.full(self.count, np.nan)


@dataclass
class Batch:
    """Some objects' measurements, as a family is given them. `Recipe.batch` makes one.

    When features are computed, every object has `MIN_SPARSE_POINTS` detections in `difference`
    and one in `photometry`. Any band may be empty.

    Attributes
    ----------
    photometry : Photometry
        Detections and limits in magnitudes, band by band.
    difference : Photometry
        The difference magnitudes, for a recipe of "both" kinds. Otherwise `photometry` itself.
    fluxes : Fluxes
        Every measurement in flux, in time order.
    bands : tuple of str
        From blue to red. They are those of the whole input, so a value must depend neither on
        their number nor on a band's place among them.
    wavelengths : ndarray, shape (bands,)
        Angstrom; NaN for an unknown band.
    known : KnownValues
        The objects' numeric fields and catalogue values, such as `ra`, `sgscore1`, `redshift` and
        `ebv`; NaN where unknown.
    period_range : (float, float) or None
        The shortest and longest period to search, in days.
    rest_frame : bool
        Whether `redshift` and `ebv` are to correct the features.
    """

    photometry: Photometry
    difference: Photometry
    fluxes: Fluxes
    bands: tuple[str, ...]
    wavelengths: np.ndarray
    known: KnownValues
    period_range: tuple[float, float] | None
    rest_frame: bool
    _results: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.fluxes.offsets) - 1

    @property
    def counts(self) -> np.ndarray:
        """The number of detections, by object and band."""
        return np.diff(self.photometry.offsets).reshape(len(self), len(self.bands))

    def shared(self, work: Callable[["Batch"], Shared]) -> Shared:
        """`work(self)`, computed once however many families ask for it."""
        if work not in self._results:
            self._results[work] = work(self)
        return self._results[work]

    def band_values(self, kernel: Callable[..., None], width: int, *extra: Any) -> np.ndarray:
        """Run `kernel(offsets, time, mag, err, *extra, out)`, which fills a row for each band."""
        points = self.photometry
        out = np.full((len(points.offsets) - 1, width), np.nan)
        kernel(points.offsets, points.time, points.mag, points.err, *extra, out)
        return out

    def colours(self, values: np.ndarray) -> np.ndarray:
        """From values by object and band, blue less red for each pair of `Family.per_colour`."""
        blue, red = np.triu_indices(len(self.bands), 1)
        return values[:, blue] - values[:, red]

    def take(self, objects: np.ndarray) -> "Batch":
        """A batch of the objects with these indices."""
        points = _take(self.photometry, objects)
        offsets, rows = _rows(self.fluxes.offsets, objects)
        return replace(
            self,
            photometry=points,
            difference=points
            if self.difference is self.photometry
            else _take(self.difference, objects),
            fluxes=Fluxes(offsets, *(values[rows] for values in self.fluxes[1:])),
            known=KnownValues(len(objects), {k: v[objects] for k, v in self.known.items()}),
        )


def _take(points: Photometry, objects: np.ndarray) -> Photometry:
    slots = (objects[:, None] * points.n_bands + np.arange(points.n_bands)).ravel()
    offsets, rows = _rows(points.offsets, slots)
    limit_offsets, limits = _rows(points.limit_offsets, slots)
    return Photometry(
        points.n_bands,
        offsets,
        points.time[rows],
        _without_rounding(points.mag[rows], offsets),
        points.err[rows],
        _without_rounding(points.raw_mag[rows], offsets),
        points.raw_err[rows],
        points.sign[rows],
        limit_offsets,
        points.limit_time[limits],
        points.limit_mag[limits],
    )


def _rows(offsets: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """New offsets for the chosen slots, and the rows that they own."""
    counts = offsets[slots + 1] - offsets[slots]
    new_offsets = np.concatenate([[0], np.cumsum(counts)])
    shift = np.repeat(offsets[slots] - new_offsets[:-1], counts)
    return new_offsets, shift + np.arange(new_offsets[-1])


def _without_rounding(mag: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Make bands that differ by rounding alone exactly constant, so that no family sees a shape."""
    filled = np.flatnonzero(np.diff(offsets))
    spread = np.maximum.reduceat(mag, offsets[filled]) - np.minimum.reduceat(mag, offsets[filled])
    for slot in filled[(spread > 0) & (spread <= CONSTANT_RANGE)]:
        mag[offsets[slot] : offsets[slot + 1]] = mag[offsets[slot]]
    return mag


class BatchMaker(Protocol):
    """What a family's module needs of a `Recipe`, which it cannot import."""

    def batch(self, curves: LightCurves) -> Batch:
        """All the objects of `curves`, as the features see them."""


@dataclass(frozen=True)
class Family:
    """Features that are computed together.

    Attributes
    ----------
    title : str
        The heading in the feature reference.
    compute : callable
        `compute(batch)` gives an array that reshapes to one row per object, in the order of
        `columns`. Anything not finite is missing.
    per_band, per_colour, per_object : tuple of Feature
        The columns: `per_band` for each band in turn, `per_colour` for each pair of bands (see
        `Batch.colours`), then `per_object`.
    """

    title: str
    compute: Callable[[Batch], np.ndarray]
    per_band: tuple[Feature, ...] = ()
    per_colour: tuple[Feature, ...] = ()
    per_object: tuple[Feature, ...] = ()

    @property
    def features(self) -> tuple[Feature, ...]:
        """Each feature once, without a band."""
        return (*self.per_band, *self.per_colour, *self.per_object)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of `features`."""
        return tuple(feature.name for feature in self.features)

    def columns(self, bands: Sequence[str]) -> list[tuple[str, Feature]]:
        """For each column that `compute` gives: its name in the family, and its feature."""
        # Every pair, since with neighbours alone another object's band could come between two.
        colours = [f"{blue}-{red}" for blue, red in combinations(bands, 2)]
        return [
            *((f.name, f.in_band(band)) for band in bands for f in self.per_band),
            *((f.name, f.in_band(colour)) for colour in colours for f in self.per_colour),
            *((f.name, f) for f in self.per_object),
        ]
