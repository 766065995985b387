"""Everything that decides which features are measured, and how."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from oddlight.context.catalog import aligned, ingredients, with_catalog
from oddlight.curves import LightCurves, Photometry, PhotometryKind, blue_to_red
from oddlight.errors import OddlightError
from oddlight.extraction import engine
from oddlight.extraction.family import MIN_POINTS
from oddlight.extraction.sets import BOOKKEEPING, members

MAX_BANDS = 64


def census(curves: LightCurves) -> Counter[str]:
    """Counts that decide a recipe, and that add up over the parts of a large input.

    They are "objects"; of those, how many state "difference", "apparent" or "both" as their
    photometry and how many are "unstated"; and "band:NAME", the good measurements in each band.
    """
    counts = Counter(objects=len(curves))
    if "photometry" in curves.objects.columns:
        kinds = curves.objects["photometry"].cast(pl.String).fill_null("unstated")
        counts.update(dict(kinds.value_counts().rows()))
    else:
        counts["unstated"] = len(curves)
    measured = pl.col("band").filter(pl.col("good") & (pl.col("kind") != "limit"))
    bands = curves.points.select(measured).to_series().value_counts()
    counts.update({f"band:{band}": count for band, count in bands.rows()})
    return counts


def _enough(points: Photometry) -> np.ndarray:
    return np.diff(points.offsets).reshape(-1, points.n_bands).max(axis=1) >= MIN_POINTS


@dataclass(frozen=True)
class Extraction:
    """`table` has `object_id` and a column per feature; `skipped` has `object_id` and `reason`."""

    table: pl.DataFrame
    skipped: pl.DataFrame


@dataclass(frozen=True)
class Recipe:
    """How to turn light curves into a feature table. A model keeps the one it learned from.

    Attributes
    ----------
    feature_set
        "default", "alerce" or "agn".
    bands
        The bands to measure, from blue to red. Points in other bands are not used.
    photometry
        Which magnitudes to take from input that has both kinds.
    period_range
        The shortest and longest period to search, in days. None adapts to each curve.
    """

    feature_set: str
    bands: tuple[str, ...]
    photometry: PhotometryKind = "apparent"
    period_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        members(self.feature_set)
        if not self.bands:
            raise OddlightError("no usable object: the input has no good detection")
        if len(self.bands) > MAX_BANDS:
            raise OddlightError(
                f"the input has {len(self.bands)} bands, and at most {MAX_BANDS} can be measured"
            )
        if self.photometry not in ("difference", "apparent"):
            raise OddlightError(
                f"unknown photometry {self.photometry!r}: choose difference or apparent"
            )
        object.__setattr__(self, "bands", tuple(self.bands))
        if self.period_range is not None:
            limits = tuple(map(float, self.period_range))
            if len(limits) != 2 or not 0 < limits[0] < limits[1] < math.inf:
                raise OddlightError(
                    f"the period range must be two positive numbers of days, the shorter first, "
                    f"not {limits}"
                )
            object.__setattr__(self, "period_range", limits)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        return cls(**fields)

    @classmethod
    def for_curves(
        cls,
        curves: LightCurves,
        *,
        feature_set: str = "default",
        photometry: PhotometryKind | None = None,
        period_range: tuple[float, float] | None = None,
    ) -> Self:
        """The recipe for these curves' bands and for the photometry that most of them have."""
        return cls.from_census(
            census(curves),
            feature_set=feature_set,
            photometry=photometry,
            period_range=period_range,
        )

    @classmethod
    def from_census(
        cls,
        counts: Counter[str],
        *,
        feature_set: str = "default",
        photometry: PhotometryKind | None = None,
        period_range: tuple[float, float] | None = None,
    ) -> Self:
        """As `for_curves`, from the summed `census` of input that is read in parts."""
        if photometry is None:
            mostly_difference = 2 * counts["difference"] >= max(counts["objects"], 1)
            # ALeRCE decides object by object, which is what "apparent" does.
            alerce = feature_set == "alerce"
            photometry = "difference" if mostly_difference and not alerce else "apparent"
        bands = blue_to_red(key.removeprefix("band:") for key in counts if key.startswith("band:"))
        return cls(feature_set, bands, photometry, period_range)

    @property
    def columns(self) -> list[str]:
        """The feature columns that `extract` gives without a catalogue."""
        return list(self._plan.columns)

    @property
    def _plan(self) -> engine.Plan:
        return engine.plan((*BOOKKEEPING, *members(self.feature_set)), self.bands)

    def measurable(self, curves: LightCurves) -> np.ndarray:
        """For each object, whether `extract` would measure it instead of skipping it."""
        return _enough(curves.photometry(self.photometry, self.bands))

    def extract(self, curves: LightCurves, *, catalog: pl.DataFrame | None = None) -> Extraction:
        """Measure every object that has enough points. Its values depend on it alone.

        `catalog` has `object_id` and numeric columns, which become features.
        """
        points = curves.photometry(self.photometry, self.bands)
        usable = _enough(points)
        given = aligned(catalog, curves.objects)
        known = ingredients(given, curves.objects)

        values = engine.run(self._plan, points, np.flatnonzero(usable), known, self.period_range)
        table = pl.DataFrame(
            [
                curves.ids.filter(usable),
                *(
                    pl.Series(name, column, nan_to_null=True)
                    for name, column in zip(self.columns, values.T, strict=True)
                ),
            ]
        )
        if given.width:
            table = with_catalog(table, given.filter(usable))
        reason = f"fewer than {MIN_POINTS} good detections in every band ({', '.join(self.bands)})"
        skipped = curves.ids.filter(~usable).to_frame().with_columns(reason=pl.lit(reason))
        return Extraction(table, skipped)
