"""What a light curve's panel shows: its points and fits, in the units that suit it."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddlight.curves import (
    FLUX_ZERO_POINT,
    FORCED,
    LIMIT,
    LIMIT_SIGMAS,
    MAG_PER_LOG_FLUX,
    LightCurves,
    PhotometryKind,
    among,
    to_flux,
)
from oddlight.errors import OddlightError
from oddlight.extraction import fitted_curves
from oddlight.extraction.default.outburst import outburst_curves
from oddlight.model import Model
from oddlight.vetting import believable_periods

# How far from a band's nearest point its fit is drawn: in cycles, as a share of the span, and days.
_REACH_FOLDED, _REACH_SHARE, _LEAST_REACH = 0.08, 0.2, 5.0
_FAINT_SHARE = 0.2  # a curve with more forced points under five sigma than this is drawn in flux


@dataclass(frozen=True)
class View:
    """How to draw. None leaves the choice to the data."""

    fold: bool | float | None = None
    flux: bool | None = None
    fit: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.fold, bool | None) and not 0 < self.fold < math.inf:
            raise OddlightError(f"a period is a positive number of days, not {self.fold}")


@dataclass(frozen=True)
class CurvePanel:
    """One object, ready to draw.

    `points` has `band`, `mjd`, `x`, `y`, `err` and `role` ("point", "negative" or "limit").
    `fits` has `model`, `band`, `x` and `y`. `x` is the MJD, or the phase if there is a `period`.
    """

    object_id: str
    bands: tuple[str, ...]
    points: pl.DataFrame
    fits: pl.DataFrame
    in_flux: bool
    is_difference: bool
    period: float | None
    period_doubted: bool


def curve_panels(
    curves: LightCurves, features: pl.DataFrame, scores: pl.DataFrame, model: Model, view: View
) -> dict[str, CurvePanel]:
    """The panel of each object of `curves`. One that `features` lacks has no period and no fit."""
    recipe = model.recipe
    assert recipe is not None
    prepared = recipe.prepare(curves)
    features = features.filter(among(curves.ids))
    lives = zip(model.router.branches, model.scope.short_lived, strict=True)
    passing = pl.col("branch").is_in([branch for branch, is_short in lives if is_short])
    transients = set(scores.filter(among(curves.ids), passing)["object_id"])
    measured = believed = {}
    fits = pl.DataFrame(schema={"object_id": pl.String})
    if features.height:
        measured = dict(features.select("object_id", "period").rows())
        believed = dict(zip(features["object_id"], believable_periods(features), strict=True))
        if view.fit:
            fits = _fits(curves.select(features["object_id"]), features, model)
    panels = {}
    for name in prepared.ids:
        period, lines = believed.get(name), fits.filter(object_id=name)
        if view.fold is not None:
            period = measured.get(name) if view.fold is True else float(view.fold) or None
        if period is not None and period != measured.get(name):
            lines = lines.clear()
        if recipe.photometry == "both" and name not in transients and lines.height:
            lines = lines.filter(pl.col("model") != "outburst")  # it has no part in the score
        doubted = view.fold is True and believed.get(name) is None
        subtracts = recipe.photometry == "difference" or (
            recipe.photometry == "both" and name in transients
        )
        kind: PhotometryKind = "difference" if subtracts and not period else "apparent"
        panels[name] = _panel(prepared[name], lines, kind, view.flux, period, doubted)
    return panels


def _fits(curves: LightCurves, features: pl.DataFrame, model: Model) -> pl.DataFrame:
    recipe = model.recipe
    assert recipe is not None
    lines = [fitted_curves(curves, features, recipe)]
    if recipe.feature_set == "default":
        lines.append(outburst_curves(curves, recipe).with_columns(model=pl.lit("outburst")))
    own = "difference" if recipe.photometry == "difference" else "apparent"
    of_difference = ["supernova"] if recipe.photometry == "apparent" else ["supernova", "outburst"]
    kind = pl.col("model").replace_strict(dict.fromkeys(of_difference, "difference"), default=own)
    return pl.concat(lines, how="diagonal_relaxed").with_columns(photometry=kind)


def _panel(
    curve: LightCurves,
    lines: pl.DataFrame,
    kind: PhotometryKind,
    in_flux: bool | None,
    period: float | None,
    doubted: bool,
) -> CurvePanel:
    magnitudes, fluxes = curve.photometry(kind), curve.fluxes()
    adds_reference = bool((magnitudes.mag != magnitudes.raw_mag).any())
    weak = abs(fluxes.flux) < LIMIT_SIGMAS * fluxes.err
    faint = weak & (fluxes.kind == FORCED)
    mostly_faint = faint.sum() > _FAINT_SHARE * (fluxes.kind != LIMIT).sum()
    if in_flux is None:
        in_flux = not adds_reference and bool(mostly_faint or magnitudes.negative.any())

    names = pl.Series(curve.bands, dtype=pl.String)
    if in_flux:
        is_limit = fluxes.kind == LIMIT
        y = fluxes.flux + fluxes.reference if adds_reference else fluxes.flux
        columns = [fluxes.band, fluxes.time, np.where(is_limit, LIMIT_SIGMAS * fluxes.err, y)]
        columns += [fluxes.err, np.where(is_limit, "limit", "point")]
    else:
        # Among hundreds of forced points, some pass for detections at three sigma by chance.
        is_limit = weak if mostly_faint else (fluxes.kind == LIMIT) | faint
        kept = ~mostly_faint | (magnitudes.raw_err <= MAG_PER_LOG_FLUX / LIMIT_SIGMAS)
        limits = FLUX_ZERO_POINT - 2.5 * np.log10(LIMIT_SIGMAS * fluxes.err[is_limit])
        band = np.repeat(np.arange(len(names)), np.diff(magnitudes.offsets))
        role = np.where(magnitudes.negative, "negative", "point")
        columns = [
            np.concatenate([of_points[kept], of_limits])
            for of_points, of_limits in (
                (band, fluxes.band[is_limit]),
                (magnitudes.time, fluxes.time[is_limit]),
                (magnitudes.mag, limits),
                (magnitudes.err, np.zeros(len(limits))),
                (role, np.full(len(limits), "limit")),
            )
        ]
    points = pl.DataFrame(dict(zip(("band", "mjd", "y", "err", "role"), columns, strict=True)))
    points = points.with_columns(band=names.gather(points["band"]), x="mjd")
    points = points.filter(pl.col("y").is_finite())
    if adds_reference or period:  # a limit is on the difference, and has no place among totals
        points = points.filter(pl.col("role") != "limit")

    stated = curve.objects.get_column("photometry", default=pl.Series([None]))[0]
    is_difference = not adds_reference and (
        stated in ("difference", "both") or bool((fluxes.flux < 0).any())
    )
    totals = curve.photometry("apparent")
    has_both = (totals.mag != totals.raw_mag).any()
    fits = _own_fits(lines, kind if has_both else None, in_flux, period)
    if period and points.height:
        brightest = points["mjd"][int(np.argmax(points["y"] * (1 if in_flux else -1)))]
        start = brightest / period % 1
        points = points.with_columns(x=(pl.col("mjd") / period - start) % 1)
        fits = fits.with_columns((pl.col("x") - start) % 1)
    fits = _near_points(fits, points, folded=bool(period))
    return CurvePanel(
        curve.ids[0], curve.bands, points, fits, in_flux, is_difference, period, doubted
    )


def _near_points(fits: pl.DataFrame, points: pl.DataFrame, *, folded: bool) -> pl.DataFrame:
    """Break each band's line where that band has no points to hold it."""
    measured = points.filter(pl.col("role") != "limit").select("band", at="x")
    if measured.is_empty():
        return fits.clear()
    reach = _REACH_FOLDED
    if folded:
        measured = pl.concat(measured.with_columns(pl.col("at") + turn) for turn in (-1, 0, 1))
    else:
        reach = max(_LEAST_REACH, _REACH_SHARE * float(np.ptp(measured["at"].to_numpy())))
    nearest = fits.sort("x").join_asof(
        measured.sort("at"), left_on="x", right_on="at", by="band", strategy="nearest",
        tolerance=reach, check_sortedness=False,
    )  # fmt: skip
    return nearest.with_columns(pl.when(pl.col("at").is_not_null()).then("y")).drop("at")


def _own_fits(
    lines: pl.DataFrame, kind: PhotometryKind | None, in_flux: bool, period: float | None
) -> pl.DataFrame:
    """The fits that were made to what is drawn. `kind` is None if both kinds are the same."""
    if lines.is_empty():
        return pl.DataFrame(schema={"model": str, "band": str, "x": float, "y": float})
    lines = lines.filter(pl.col("phase").is_not_null() == bool(period), pl.col("mag").is_finite())
    if kind is not None:
        lines = lines.filter(photometry=kind)
    y = to_flux(lines["mag"].to_numpy()) if in_flux else lines["mag"]
    return lines.select("model", "band", x=pl.coalesce("phase", "mjd"), y=y)
