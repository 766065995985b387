"""What a feature is, and what a family of features is given to compute it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal, TypeVar

import numpy as np

from oddlight.curves import Photometry

Category = Literal["colour", "variability", "modelling", "sampling", "other"]
Shared = TypeVar("Shared")

ALERCE = "Sánchez-Sáez et al. 2021"
MIN_POINTS = 6  # an object needs this many detections in one band


@dataclass(frozen=True)
class Feature:
    """One quantity measured on a light curve.

    Attributes
    ----------
    name
        The column's name. In a family it lacks the band, or holds `{band}` or `{colour}`.
    description
        A noun phrase that fits "<description> is 0.3 mag".
    group
        Shared by features that say the same thing.
    min_points
        Below this many detections in its band, or in the best band, the value is missing.
    difference
        How the definition differs from ALeRCE's, if it does.
    spellings
        Other names that feature tables use for it.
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


@dataclass
class Batch:
    """Some objects' usable points. Every object has `MIN_POINTS` detections in some band.

    `known` holds one value per object, NaN where unknown, for `ra`, `dec`, `rb`, `sgscore1`,
    `W1`, `W2` and `W3`.
    """

    photometry: Photometry
    bands: tuple[str, ...]
    known: dict[str, np.ndarray]
    period_range: tuple[float, float] | None
    _results: dict[Callable[..., Any], Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return (len(self.photometry.offsets) - 1) // len(self.bands)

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


@dataclass(frozen=True)
class Family:
    """Features that are computed together.

    `compute(batch)` gives an array that reshapes to one row per object, in the order of
    `columns`: `per_band` for each band in turn, `per_colour` for each pair of neighbouring
    bands, then `per_object`. Anything not finite is missing.
    """

    title: str
    compute: Callable[[Batch], np.ndarray]
    per_band: tuple[Feature, ...] = ()
    per_colour: tuple[Feature, ...] = ()
    per_object: tuple[Feature, ...] = ()

    @property
    def features(self) -> tuple[Feature, ...]:
        return (*self.per_band, *self.per_colour, *self.per_object)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    def columns(self, bands: Sequence[str]) -> list[tuple[str, Feature]]:
        """For each column that `compute` gives: its name in the family, and its feature."""
        colours = [f"{blue}-{red}" for blue, red in pairwise(bands)]
        return [
            *((f.name, f.in_band(band)) for band in bands for f in self.per_band),
            *((f.name, f.in_band(colour)) for colour in colours for f in self.per_colour),
            *((f.name, f) for f in self.per_object),
        ]
