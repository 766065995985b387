"""Everything that decides which features are measured, and how."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl
import polars.selectors as cs

from oddlight.bands import (
    WAVELENGTHS,
    BandChoices,
    blue_to_red,
    split_choices,
    standard_name,
    wavelength,
)
from oddlight.context.catalog import aligned, ingredients, with_catalog
from oddlight.curves import LightCurves, PhotometryKind
from oddlight.errors import OddlightError
from oddlight.extraction import engine
from oddlight.extraction.baseline import subtract_baseline
from oddlight.extraction.counting import band_counts, census
from oddlight.extraction.custom import CustomFeature
from oddlight.extraction.family import Batch, Feature, KnownValues
from oddlight.extraction.sets import BOOKKEEPING, members
from oddlight.extraction.skipping import has_enough, skipped_objects

MAX_BANDS = 64
_SIMILAR_WAVELENGTHS = 1.15  # a ratio: about half the way from g to r
_LEARNED_SHARE = 0.1  # of the training objects: with fewer, a model has not learned a kind
_KINDS = ("difference", "apparent")
_RULES = ("sparse", "baseline", "rest_frame")  # of the default set, and not of the papers'


@dataclass(frozen=True)
class Extraction:
    """What `Recipe.extract` gives. Every object is in one of the two tables.

    Attributes
    ----------
    table : polars.DataFrame
        `object_id` and a column per feature.
    skipped : polars.DataFrame
        `object_id` and `reason`.
    """

    table: pl.DataFrame
    skipped: pl.DataFrame


@dataclass(frozen=True)
class Recipe:
    """How to turn light curves into a feature table. A model keeps the one it learned from.

    Attributes
    ----------
    feature_set : {"default", "alerce", "agn"}
    bands : tuple of str
        The bands to measure, from blue to red. Points in other bands are not used.
    photometry : {"apparent", "difference", "both"}, default "apparent"
        Which magnitudes to take from input that has both kinds. With "both", outbursts are
        measured on the difference magnitudes and everything else on the apparent ones.
    period_range : (float, float), optional
        The shortest and longest period to search, in days. The default adapts to each curve.
    wavelengths : tuple of float or None, optional
        Angstrom, for each of `bands`; None where unknown. The default is their known wavelengths.
    renames : tuple of (str, str), default ()
        Bands of the input, each with the band that it is taken as.
    sparse : bool, optional
        Whether two detections in any bands are enough to measure an object. Otherwise it needs six
        in one band. By default, true for the default set alone.
    baseline : bool, optional
        Whether forced photometry has its baseline taken off. The default is as for `sparse`.
    rest_frame : bool, optional
        Whether a redshift and E(B-V) correct the features. The default is as for `sparse`.
    accepts : tuple of str, optional
        The kinds of photometry that a model learned from. By default, those of `photometry`.
    extra_features : tuple of CustomFeature, default ()
        The user's own, from `oddlight.feature`.
    features : tuple of str, optional
        The set's features to measure, by their names without bands. All of them by default.

    Raises
    ------
    OddlightError
        If a value is not valid, or there are more than `MAX_BANDS` bands.
    """

    feature_set: str
    bands: tuple[str, ...]
    photometry: PhotometryKind = "apparent"
    period_range: tuple[float, float] | None = None
    wavelengths: tuple[float | None, ...] = ()
    renames: tuple[tuple[str, str], ...] = ()
    sparse: bool | None = None
    baseline: bool | None = None
    rest_frame: bool | None = None
    accepts: tuple[str, ...] = ()
    extra_features: tuple[CustomFeature, ...] = ()
    features: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        members(self.feature_set)
        if len(self.bands) > MAX_BANDS:
            raise OddlightError(
                f"the input has {len(self.bands)} bands, and at most {MAX_BANDS} can be measured"
            )
        if self.photometry not in (*_KINDS, "both"):
            raise OddlightError(
                f"unknown photometry {self.photometry!r}: choose difference, apparent or both"
            )
        if not all(isinstance(extra, CustomFeature) for extra in self.extra_features):
            raise OddlightError("make each of extra_features with the decorator @oddlight.feature")
        settled: dict[str, Any] = {
            "bands": tuple(self.bands),
            "period_range": _checked_range(self.period_range),
            "wavelengths": tuple(self.wavelengths or map(wavelength, self.bands)),
            "renames": tuple(map(tuple, self.renames)),
            "features": None if self.features is None else tuple(self.features),
            "accepts": tuple(self.accepts or (k for k in _KINDS if self.photometry in (k, "both"))),
            "extra_features": tuple({f.feature.name: f for f in self.extra_features}.values()),
        }
        for rule in _RULES:
            if getattr(self, rule) is None:
                settled[rule] = self.feature_set == "default"
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        if len(self.wavelengths) != len(self.bands):
            raise OddlightError("a recipe needs one wavelength for each of its bands")

    def to_dict(self) -> dict[str, Any]:
        """The recipe as JSON values. A user's own features are described, without their code."""
        described = [asdict(extra.feature) for extra in self.extra_features]
        return {f.name: getattr(self, f.name) for f in fields(self)} | {"extra_features": described}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`, also after a trip through JSON.

        Parameters
        ----------
        saved : mapping
            One of format 1, which has no wavelengths, gives the rules that its model learned by.

        Returns
        -------
        Recipe
        """
        if "wavelengths" not in saved:
            # Such a model took its bands as evenly spaced, whatever they were.
            steps = np.arange(len(saved["bands"])) - len(saved["bands"]) / 2 + 1
            spaced = WAVELENGTHS["g"] * (WAVELENGTHS["r"] / WAVELENGTHS["g"]) ** steps
            rules: dict[str, Any] = dict.fromkeys(_RULES, False)
            return cls(**saved, wavelengths=tuple(spaced.tolist()), **rules)
        described = (Feature(**each | {"spellings": ()}) for each in saved["extra_features"])
        return cls(**{**saved, "extra_features": tuple(map(CustomFeature, described))})

    @classmethod
    def for_curves(cls, curves: LightCurves, **options: Any) -> Self:
        """The recipe for these curves: `from_census` of their `census`, with the same options."""
        return cls.from_census(census(curves), **options)

    @classmethod
    def from_census(
        cls,
        counts: Counter[str],
        *,
        feature_set: str = "default",
        photometry: PhotometryKind | None = None,
        period_range: tuple[float, float] | None = None,
        bands: BandChoices | None = None,
        extra_features: Sequence[CustomFeature] | None = None,
    ) -> Self:
        """The recipe for some input. No object's features depend on what else that holds.

        Parameters
        ----------
        counts : Counter
            The input's `census`, summed over its parts.
        feature_set, period_range, extra_features
            As the attributes of those names.
        photometry : {"apparent", "difference", "both"}, optional
            By default an object gives what it has: "both" for the default set, and its apparent
            magnitudes for the papers' sets.
        bands : mapping of str to str or float, optional
            For a band of the input: the band to take it as, or its wavelength in angstrom. A band
            that is named so always gets its columns.

        Returns
        -------
        Recipe

        Raises
        ------
        OddlightError
            If an option is not valid.
        """
        if photometry is None:
            # Only objects that have both kinds are affected by the choice, so only they decide it.
            mostly_difference = 2 * counts["difference"] >= max(counts["objects"], 1)
            is_free = not counts["both"] and feature_set != "alerce"
            photometry = "difference" if mostly_difference and is_free else "apparent"
            photometry = "both" if counts["both"] and feature_set == "default" else photometry
        renames, stated = split_choices(bands)
        renames = {name: standard_name(target) for name, target in renames.items()}
        names = [_renamed(name, renames, stated) for name in band_counts(counts)]
        ordered = blue_to_red([*names, *renames.values(), *stated], stated)
        either = counts["both"] + counts["unstated"] if photometry == "both" else 0
        enough = max(_LEARNED_SHARE * counts["objects"], 1)
        return cls(
            feature_set,
            ordered,
            photometry,
            period_range,
            wavelengths=tuple(stated.get(band) or wavelength(band) for band in ordered),
            renames=tuple(sorted(renames.items())),
            accepts=tuple(k for k in _KINDS if k == photometry or counts[k] + either >= enough),
            extra_features=tuple(extra_features or ()),
        )

    def with_bands(self, bands: BandChoices | None) -> Self:
        """A trained model's recipe, for input whose bands have other names.

        Parameters
        ----------
        bands : mapping of str to str or float, optional
            For a band of the input: the model's band to take it as, or its wavelength in angstrom,
            which chooses the model's nearest band.

        Returns
        -------
        Recipe

        Raises
        ------
        OddlightError
            If the model has no such band, or none within 15% of the wavelength.
        """
        renames, stated = split_choices(bands)
        for name, given in stated.items():
            if (nearest := self._band_near(given)) is None:
                raise OddlightError(
                    f"band {name}: the model has no band near {given:g} angstrom; choose one of "
                    f"{', '.join(self.bands)} by name, as in --band {name}={self.bands[0]}"
                )
            renames[name] = nearest
        for name, target in renames.items():
            renames[name] = _renamed(target, {}, self.bands)
            if renames[name] not in self.bands:
                raise OddlightError(
                    f"band {name}: the model has no band {target}, only {', '.join(self.bands)}"
                )
        return replace(self, renames=tuple(sorted((dict(self.renames) | renames).items())))

    def _band_near(self, angstrom: float) -> str | None:
        own = zip(self.wavelengths, self.bands, strict=True)
        ratios = [(max(at / angstrom, angstrom / at), band) for at, band in own if at]
        return min(ratios)[1] if ratios and min(ratios)[0] <= _SIMILAR_WAVELENGTHS else None

    def with_features(self, extra_features: Sequence[CustomFeature] | None) -> Self:
        """A trained model's recipe, with the functions of the user's own features.

        Raises
        ------
        OddlightError
            If the model did not learn from one of them.
        """
        given = replace(self, extra_features=tuple(extra_features or ())).extra_features
        own = {extra.feature.name: extra for extra in self.extra_features}
        for extra in given:
            if extra.feature.name not in own:
                raise OddlightError(
                    f"the model was not trained with the feature {extra.feature.name}"
                )
            own[extra.feature.name] = extra
        return replace(self, extra_features=tuple(own.values()))

    def band_for(self, name: str) -> str:
        """The name under which a band of the input is measured, if it is among `bands`."""
        return _renamed(name, dict(self.renames), self.bands)

    def unused_bands(self, counts: Counter[str]) -> dict[str, int]:
        """From an input's `census`, its good measurements in each band that is not measured."""
        points = band_counts(counts)
        return {b: points[b] for b in blue_to_red(points) if self.band_for(b) not in self.bands}

    def band_notes(self, counts: Counter[str]) -> list[str]:
        """From an input's `census`, sentences on bands that are unused or only partly used."""
        notes = []
        if unused := self.unused_bands(counts):
            listed = ", ".join(f"{count:,} in {band}" for band, count in unused.items())
            notes.append(
                f"The model uses the bands {', '.join(self.bands)}, so some points were not used: "
                f"{listed}."
            )
            for name in unused:
                at = wavelength(name)  # a known band is offered only one of like wavelength
                if like := self._band_near(at) if at else self.bands[-1]:
                    notes[-1] += f" To take one band as another: --band {name}={like}."
                    break
        present = set(map(self.band_for, band_counts(counts)))
        pairs = zip(self.bands, self.wavelengths, strict=True)
        unknown = [band for band, at in pairs if at is None and band in present]
        if unknown and len(present) > 1 and self.feature_set == "default":
            notes.append(
                f"No wavelength is known for {', '.join(unknown)}, so an outburst is not fitted "
                f"across it and other bands. State one in angstrom (--band {unknown[0]}=6200) "
                f"or name a band (--band {unknown[0]}=r)."
            )
        return notes

    def photometry_objections(self, curves: LightCurves) -> pl.Series:
        """For each object, why its photometry is not the kind that a model learned from.

        Returns
        -------
        polars.Series of str
            Null where it fits, as it does for an object that does not state its kind.
        """
        none = pl.Series("objection", dtype=pl.String).clear(len(curves))
        if len(self.accepts) == len(_KINDS) or "photometry" not in curves.objects.columns:
            return none
        (other,) = set(_KINDS).difference(self.accepts)
        return none.set(
            curves.objects["photometry"].cast(pl.String).eq_missing(other),
            f"it has only {other} magnitudes, not {self.accepts[0]} magnitudes",
        )

    @property
    def columns(self) -> list[str]:
        """The feature columns that `extract` gives without a catalogue."""
        return self._columns(self._plan)

    def _columns(self, plan: engine.Plan) -> list[str]:
        return [*plan.columns, *(extra.feature.name for extra in self.extra_features)]

    @property
    def _plan(self) -> engine.Plan:
        names = members(self.feature_set) if self.features is None else self.features
        return engine.plan((*BOOKKEEPING, *names), self.bands)

    def for_columns(self, columns: Iterable[str]) -> Self:
        """The recipe without the families that give none of these columns, such as a model's."""
        listed = members(self.feature_set)
        return replace(self, features=tuple(n for n in self._giving(columns) if n in listed))

    def _giving(self, columns: Iterable[str]) -> tuple[str, ...]:
        """The names of all the features of the families that give any of these columns."""
        wanted = set(columns)
        return tuple(
            name
            for step in self._plan.steps
            if any(feature.name in wanted for _, feature in step.family.columns(self.bands))
            for name in step.family.names
        )

    def prepare(self, curves: LightCurves) -> LightCurves:
        """The curves as they are measured: with this recipe's band names, less any baseline."""
        curves = curves.rename_bands({name: self.band_for(name) for name in curves.bands})
        return subtract_baseline(curves) if self.baseline else curves

    def batch(self, curves: LightCurves, catalog: pl.DataFrame | None = None) -> Batch:
        """All the objects as arrays, as the features see them.

        Parameters
        ----------
        curves : LightCurves
            As they were read, not yet prepared.
        catalog : polars.DataFrame, optional
            `object_id` and numeric columns.

        Returns
        -------
        Batch
        """
        return self._batch(curves, aligned(catalog, curves.objects))

    def _batch(self, curves: LightCurves, given: pl.DataFrame) -> Batch:
        curves = self.prepare(curves)
        numbers = (*given, *curves.objects.select(cs.numeric()))
        known = {column.name: column.cast(pl.Float64).to_numpy() for column in numbers}
        points = curves.photometry(self.photometry, self.bands)
        differs = self.photometry == "both" and "apparent_mag" in curves.points.columns
        return Batch(
            points,
            curves.photometry("difference", self.bands) if differs else points,
            curves.fluxes(self.bands),
            self.bands,
            np.array(self.wavelengths, float),
            KnownValues(len(curves), known | ingredients(given, curves.objects)),
            self.period_range,
            bool(self.rest_frame),
        )

    def measurable(self, curves: LightCurves) -> np.ndarray:
        """For each object, whether `extract` would measure it instead of skipping it."""
        kind = "difference" if self.photometry == "both" else self.photometry
        return has_enough(
            self.prepare(curves).photometry(kind, self.bands), len(curves), self.sparse
        )

    def extract(
        self,
        curves: LightCurves,
        *,
        catalog: pl.DataFrame | None = None,
        only: Iterable[str] | None = None,
    ) -> Extraction:
        """Measure every object that has enough points. Its values depend on it alone.

        Parameters
        ----------
        curves : LightCurves
            With no objects, they give no rows and all the columns.
        catalog : polars.DataFrame, optional
            `object_id` and numeric columns, which become features.
        only : iterable of str, optional
            Columns. A built-in family that gives none of them is then left out, even the period.

        Returns
        -------
        Extraction

        Raises
        ------
        OddlightError
            If the catalogue repeats an object, or a user's own feature cannot be computed.
        """
        given = aligned(catalog, curves.objects)
        batch = self._batch(curves, given)
        usable = has_enough(batch.difference, len(curves), self.sparse)
        chosen, ids = np.flatnonzero(usable), curves.ids.filter(usable)
        plan = self._plan if only is None else engine.plan(self._giving(only), self.bands)
        values = engine.run(plan, batch, chosen)
        if self.extra_features:
            own = [extra.compute(batch.take(chosen), ids) for extra in self.extra_features]
            values = np.column_stack([values, *own])
        columns = zip(self._columns(plan), values.T, strict=True)
        table = pl.DataFrame([ids, *(pl.Series(n, v, nan_to_null=True) for n, v in columns)])
        if given.width:
            table = with_catalog(table, given.filter(usable))
        used = [name for name in curves.bands if self.band_for(name) in self.bands]
        return Extraction(table, skipped_objects(curves, ~usable, used, self.bands, self.sparse))


def _renamed(name: str, renames: Mapping[str, str], kept: Sequence[str] | Mapping[str, Any]) -> str:
    """A band's name after the user's renames, and in its standard spelling unless it is `kept`."""
    if name in renames or name in kept:
        return renames.get(name, name)
    standard = standard_name(name)
    return renames.get(standard, standard)


def _checked_range(period_range: Sequence[float] | None) -> tuple[float, ...] | None:
    limits = None if period_range is None else tuple(map(float, period_range))
    if limits is not None and (len(limits) != 2 or not 0 < limits[0] < limits[1] < math.inf):
        raise OddlightError(
            f"the period range must be two positive numbers of days, the shorter first, "
            f"not {limits}"
        )
    return limits
