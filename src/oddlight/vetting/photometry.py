"""Suspected data problems, and whether they explain an object's score.

A problem explains the score when the object, repaired and measured again, looks ordinary.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.model import Model
from oddlight.vetting import faults
from oddlight.vetting.concerns import Concern, is_ordinary

_UNALIGNED = 0.1
_KEYS = ["object_id", "band", "mjd"]


def photometry_concerns(
    model: Model, curves: LightCurves, scores: pl.DataFrame, catalog: pl.DataFrame | None
) -> Iterator[Concern]:
    """Faults in the points themselves."""
    assert model.recipe is not None
    before = dict(scores.select("object_id", "score").iter_rows())
    curves = curves.select(scores["object_id"])
    short_lived = dict(zip(model.router.branches, model.scope.short_lived, strict=True))
    transient = {name: short_lived[b] for name, b in scores.select("object_id", "branch").rows()}
    pending: dict[object, list[tuple[str, Concern, dict[str, np.ndarray]]]] = defaultdict(list)
    for name, curve, band in _each_curve(curves, model, transient):
        for check in faults.CHECKS:
            fault = check(curve)
            if fault is None:
                continue
            concern = Concern(name, fault.code, fault.sentence, True)
            if fault.repair is None:
                yield concern
            else:
                hit = fault.repair != 0
                edit = {"band": band[hit], "mjd": curve.time[hit], "shift": fault.repair[hit]}
                pending[check].append((name, concern._replace(mjds=tuple(edit["mjd"])), edit))

    trials = [
        ({name: concern for name, concern, _ in found}, _repaired(curves, found))
        for found in pending.values()
    ]
    for concerns, repaired in (*trials, *_on_one_reference(curves)):
        rescored = model.score(model.recipe.extract(repaired, catalog=catalog).table)
        for name, after in rescored.select("object_id", "score").iter_rows():
            if is_ordinary(before[name], after):
                yield concerns[name]

    if "unaligned_offset" in curves.objects.columns:
        offsets = curves.objects.select("object_id", offset=pl.col("unaligned_offset").abs())
        for name, offset in offsets.filter(pl.col("offset") > _UNALIGNED).iter_rows():
            sentence = f"Its fields differ by {offset:.2f} mag and never overlap in time."
            yield Concern(name, "unaligned_fields", sentence, True)


def _each_curve(
    curves: LightCurves, model: Model, transient: dict[str, bool]
) -> Iterator[tuple[str, faults.Curve, np.ndarray]]:
    assert model.recipe is not None
    points = curves.photometry(model.recipe.photometry, model.recipe.bands)
    for index, name in enumerate(curves.ids):
        edges = points.offsets[index * points.n_bands : (index + 1) * points.n_bands + 1]
        rows, inner = slice(edges[0], edges[-1]), (edges - edges[0]).tolist()
        bands = list(map(slice, inner[:-1], inner[1:]))
        columns = (points.time[rows], points.mag[rows], points.err[rows], points.sign[rows])
        if edges[-1] > edges[0]:
            curve = faults.Curve(*columns, bands, transient[name])
            yield name, curve, np.repeat(model.recipe.bands, np.diff(edges))


def _repaired(
    curves: LightCurves, found: list[tuple[str, Concern, dict[str, np.ndarray]]]
) -> LightCurves:
    names, _, edits = zip(*found, strict=True)
    columns = {key: np.concatenate([edit[key] for edit in edits]) for key in edits[0]}
    owners = pl.Series(names).gather(np.arange(len(names)).repeat([len(e["mjd"]) for e in edits]))
    shifts = pl.DataFrame({"object_id": owners, **columns}).unique(_KEYS, keep="first")
    curves = curves.select(names)
    points = curves.points.join(shifts, _KEYS, "left", maintain_order="left")
    shift = pl.col("shift").fill_null(0)
    magnitudes = [name for name in ("mag", "apparent_mag") if name in points.columns]
    points = points.filter(shift.is_not_nan()).with_columns(pl.col(magnitudes) + shift)
    return replace(curves, points=points.drop("shift"))


def _on_one_reference(curves: LightCurves) -> Iterator[tuple[dict[str, Concern], LightCurves]]:
    """Objects measured against several reference images, cut to the one most used in each band."""
    if "reference_id" not in curves.points.columns:
        return
    reference = pl.col("reference_id")
    commonest = reference.drop_nulls().mode().min().over("object_id", "band")
    other = curves.points.select((reference != commonest).fill_null(False)).to_series()
    names = curves.points["object_id"].filter(other).unique()
    if len(names):
        sentence = "It was measured against more than one reference image, and they disagree."
        kept = replace(curves, points=curves.points.filter(~other)).select(names)
        yield {name: Concern(name, "mixed_references", sentence, True) for name in names}, kept
