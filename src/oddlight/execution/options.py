"""The options that every verb shares: how input is read and measured, and where work runs."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypedDict, TypeVar

from oddlight.curves import PhotometryKind
from oddlight.errors import OddlightError
from oddlight.extraction import CustomFeature, Recipe
from oddlight.model import Model

Verb = TypeVar("Verb", bound=Callable[..., Any])


class OptionKeywords(TypedDict, total=False):
    """`Options` as keyword arguments."""

    feature_set: str | None
    extra_features: Sequence[CustomFeature]
    catalog: Any
    columns: Mapping[str, str] | None
    bands: Mapping[str, str | float] | None
    photometry: PhotometryKind | None
    period_range: tuple[float, float] | None
    threads: int | None
    scheduler: str | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """How input is read and measured, and where the work runs.

    Attributes
    ----------
    feature_set : str, optional
        "default", or a paper's set: "alerce" or "agn".
    extra_features : sequence, optional
        Features of your own, made with `oddlight.feature`, measured beside the set's.
    catalog : path or table, optional
        Per-object values. `redshift` and `ebv` put the default features in the rest frame, other
        numbers are features, and text and ids are carried into the scores.
    columns : mapping, optional
        Column names by role, as in ``{"mjd": "epoch"}``, where they are not among the usual ones.
    bands : mapping, optional
        For a band of the input, the band to treat it as or its wavelength in angstrom, as in
        ``{"R": "r", "X": 6200}``.
    photometry : {"difference", "apparent", "both"}, optional
        Which magnitudes to take from input that has both. By default the default set measures
        outbursts on the difference magnitudes, and all else is measured on the apparent ones.
    period_range : (float, float), optional
        The shortest and longest period to search, in days. By default it adapts to each curve.
    threads : int, optional
        Threads to use; all cores by default.
    scheduler : str, optional
        "local", or the address of a Dask scheduler.
    """

    feature_set: str | None = None
    extra_features: Sequence[CustomFeature] = ()
    catalog: Any = None
    columns: Mapping[str, str] | None = None
    bands: Mapping[str, str | float] | None = None
    photometry: PhotometryKind | None = None
    period_range: tuple[float, float] | None = None
    threads: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        self.recipe({"band:r": 1})  # refuses bad options before the input is read

    def recipe(self, census: Any) -> Recipe:
        """The recipe for input with this `census`."""
        return Recipe.from_census(
            Counter(census),
            feature_set=self.feature_set or "default",
            photometry=self.photometry,
            period_range=self.period_range,
            bands=self.bands,
            extra_features=self.extra_features,
        )

    def applied_to(self, model: Model) -> Model:
        """A trained model, reading the bands as asked. Options that contradict it are refused."""
        fixed: dict[str, object] = {"feature_set": model.feature_set}
        if model.recipe is not None:
            fixed |= {name: getattr(model.recipe, name) for name in ("photometry", "period_range")}
        for name, value in fixed.items():
            asked = getattr(self, name)
            refuse_contradiction(name, tuple(asked) if isinstance(asked, list) else asked, value)
        if model.recipe is None or not (self.bands or self.extra_features):
            return model
        return replace(
            model, recipe=model.recipe.with_bands(self.bands).with_features(self.extra_features)
        )

    def refuse_for_features(self, name: str) -> None:
        """Refuse the options that need light curves, when the input `name` is a feature table."""
        for option in ("photometry", "period_range", "bands", "extra_features"):
            if getattr(self, option):
                raise OddlightError(f"{name}: is a feature table, and {_flag(option)} needs curves")


def refuse_contradiction(option: str, asked: object, fixed: object) -> None:
    if asked is not None and asked != fixed:
        raise OddlightError(
            f"{_flag(option)} {asked} contradicts --model, which was trained with {fixed or 'none'}"
        )


def _flag(option: str) -> str:
    special = {"feature_set": "--set", "bands": "--band", "extra_features": "extra_features"}
    return special.get(option, f"--{option.replace('_', '-')}")


def takes_options(verb: Verb) -> Verb:
    """Spell out a verb's `**options` in its signature and docstring, for `help` and completion."""
    signature = inspect.signature(verb)
    own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
        )
        for f in fields(Options)
    ]
    verb.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    described = (inspect.getdoc(Options) or "").partition("----------\n")[2]
    before, _, after = (inspect.getdoc(verb) or "").partition("**options\n")
    verb.__doc__ = before + described + "\n" + after.partition("\n")[2]
    return verb
