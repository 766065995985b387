"""Checking curves for faults, and scoring them again once repaired."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.extraction import Recipe
from oddlight.extraction.periods import WEAK_CONFIDENCE
from oddlight.model import Model
from oddlight.model.populations import is_transient
from oddlight.model.taxonomy import ONE_BRANCH
from oddlight.vetting import levels, residues
from oddlight.vetting.alerts import alert_faults
from oddlight.vetting.concerns import Concern, is_ordinary
from oddlight.vetting.curve import Detections, Fault, each_curve
from oddlight.vetting.features import by_name
from oddlight.vetting.outliers import erratic, outliers
from oddlight.vetting.periods import believable_periods
from oddlight.vetting.smooth import compare

_UNALIGNED = 0.1  # mag; data-release fields commonly differ by less


def curve_facts(model: Model, table: pl.DataFrame, branch: pl.Series) -> pl.DataFrame:
    """What `each_curve` needs to know of the objects in `table`, given their branches' names."""
    short_lived = dict(zip(model.router.branches, model.scope.short_lived, strict=True))
    transient = branch.replace_strict(short_lived, return_dtype=pl.Boolean)
    if list(short_lived.items()) == [(ONE_BRANCH, False)]:  # it may hold objects of both kinds
        transient = pl.Series(is_transient(by_name(table)))
    return table.select(
        "object_id", transient=transient, period=believable_periods(table, WEAK_CONFIDENCE)
    )


def faults_of(curve: Detections, reference: np.ndarray | None = None) -> list[Fault]:
    """The faults of one curve. `reference` numbers the reference image of each point."""
    # A second level upsets the smooth curve, so the lesser checks would only repeat it.
    if found := [*residues.template(curve.differences or curve)]:
        return found
    comparison = compare(curve)
    found += levels.blend(curve, comparison)
    if reference is not None and not found:
        found += levels.references(curve, reference)
    if not found:
        found += [*levels.step(curve, comparison), *outliers(curve, comparison)]
        found += [*residues.strays(curve), *residues.gap_at_peak(curve), *erratic(curve)]
    return found


def without_residues(curve: Detections) -> Detections:
    """A transient's own points: without a template's residue, strays, a blend or bad points."""
    if not curve.transient:
        return curve
    repairs = [f.repair for f in faults_of(curve) if f.repair is not None and f.code != "bad_night"]
    kept = ~np.isnan(repairs).any(axis=0) if repairs else np.ones(len(curve.time), bool)
    if kept.all() or not kept.any():
        return curve
    columns = {name: getattr(curve, name)[kept] for name in ("time", "mag", "err", "band", "sign")}
    return replace(curve, **columns)


def photometry_concerns(
    model: Model,
    table: pl.DataFrame,
    scores: pl.DataFrame,
    curves: LightCurves,
    catalog: pl.DataFrame | None,
) -> Iterator[Concern]:
    """Faults in the points. They rank an object apart if it is ordinary with all repaired."""
    assert model.recipe is not None
    curves = curves.select(scores["object_id"])
    references = (
        _references(model.recipe.prepare(curves)) if "reference_id" in curves.points else {}
    )
    fields = {row["object_id"]: row for row in curves.objects.iter_rows(named=True)}
    found, edits, nothing_left = {}, {}, set()
    for name, curve in each_curve(
        curves, model.recipe, curve_facts(model, table, scores["branch"])
    ):
        bands = np.array(curve.band_names)[curve.band]
        reference = None
        if name in references:
            keys = zip(bands.tolist(), curve.time.tolist(), strict=True)
            reference = np.array([references[name].get(key, 0) for key in keys])
        if faults := [*alert_faults(curve, fields[name]), *faults_of(curve, reference)]:
            found[name] = (curve.time, faults)
        if repairs := [fault.repair for fault in faults if fault.repair is not None]:
            shift = np.sum(repairs, axis=0)
            if np.isnan(shift).all():
                nothing_left.add(name)
            else:
                edits[name] = [values[shift != 0] for values in (bands, curve.time, shift)]

    ordinary, periodic = _once_repaired(model, scores, curves, edits, catalog)
    for name, (time, faults) in found.items():
        apart = name in ordinary and (name in periodic or not any(f.needs_period for f in faults))
        apart |= name in nothing_left
        for fault in faults:
            mjds = tuple(time[fault.points].tolist())
            yield Concern(
                name, fault.code, fault.sentence, apart and fault.repair is not None, mjds
            )

    if "unaligned_offset" in curves.objects.columns:
        offsets = curves.objects.select("object_id", offset=pl.col("unaligned_offset").abs())
        for name, offset in offsets.filter(pl.col("offset") > _UNALIGNED).iter_rows():
            sentence = (
                f"Its fields differ by {offset:.2f} mag and never overlap in time, "
                "so the change may not be real."
            )
            yield Concern(name, "unaligned_fields", sentence, False)


def _references(curves: LightCurves) -> dict[str, dict[tuple[str, float], int]]:
    """For objects with several reference images in a band, each point's by band and time."""
    reference = pl.col("reference_id")
    several = (
        curves.points.filter(reference.is_not_null() & (pl.col("kind") != "limit"))
        .filter(reference.n_unique().over("object_id", "band") > 1)
        .select("object_id", "band", "mjd", reference.rank("dense").over("object_id"))
    )
    found: dict[str, dict[tuple[str, float], int]] = {}
    for name, band, mjd, number in several.iter_rows():
        found.setdefault(name, {})[band, mjd] = number
    return found


def _once_repaired(
    model: Model,
    scores: pl.DataFrame,
    curves: LightCurves,
    edits: dict[str, list[np.ndarray]],
    catalog: pl.DataFrame | None,
) -> tuple[set[str], set[str]]:
    """Which objects are ordinary, and which periodic, after `edits`: band, time and shift."""
    if not edits:
        return set(), set()
    assert model.recipe is not None
    band, mjd, shift = map(np.concatenate, zip(*edits.values(), strict=True))
    owners = np.repeat(list(edits), [len(edit[0]) for edit in edits.values()])
    shifts = pl.DataFrame({"object_id": owners, "band": band, "mjd": mjd, "shift": shift})
    table = model.recipe.extract(
        _shifted(curves.select(edits), shifts, model.recipe), catalog=catalog
    ).table
    if table.is_empty():
        return set(), set()
    before = dict(scores.select("object_id", "score").iter_rows())
    after = model.score(table).select("object_id", "score").iter_rows()
    periodic = table.filter(pl.col("period_confidence") >= WEAK_CONFIDENCE)["object_id"]
    return {name for name, score in after if is_ordinary(before[name], score)}, set(periodic)


def _shifted(curves: LightCurves, shifts: pl.DataFrame, recipe: Recipe) -> LightCurves:
    """Add `shift` to the magnitudes of the points named, and drop those where it is NaN."""
    visit = pl.col("mjd").round(4)  # a forced point's time may differ a little from its detection's
    band = pl.col("band").replace({name: recipe.band_for(name) for name in curves.bands})
    keys = ["object_id", "measured_as", "visit"]
    shifts = shifts.select("object_id", "shift", measured_as="band", visit=visit).unique(
        keys, keep="first"
    )
    points = curves.points.with_columns(measured_as=band, visit=visit)
    points = points.join(shifts, keys, "left", maintain_order="left")
    shift = pl.col("shift").fill_null(0)
    points = points.filter(shift.is_not_nan()).with_columns(
        pl.col("^(apparent_)?mag$") + shift, pl.col("^flux(_err)?$") * 10 ** (-0.4 * shift)
    )
    return replace(curves, points=points.drop("shift", *keys[1:]))
