"""Choosing what a report holds. Every object in it has a row and at least a small curve."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from oddlight.curves import LightCurves, among
from oddlight.report.fits import pack_periodograms
from oddlight.report.neighbours import NEIGHBOURS, map_columns, mapped, nearest, sample_of
from oddlight.report.objects import (
    brief_pages,
    fold_periods,
    is_transient,
    object_pages,
    page_curves,
)
from oddlight.report.overview import overview, verdict_summary
from oddlight.report.rows import LISTS, RowMaker, concern_kinds
from oddlight.runs import Run
from oddlight.runs.similarity import SimilarityIndex

_ROWS = 1_000  # of each list
_PAGES = {"candidates": 100, "set_apart": 25, "out_of_scope": 25, "leaders": 200, "planted": 25}
_STRANGE = 300  # listed objects below the threshold, which get reasons and a periodogram
_SKIPPED = 5_000
_POINTS = {"full": 1_200, "gallery": 120, "other": 48}
_LEAST_POINTS = 30
_ALL_POINTS = 170_000  # about 4 MB, so that nearly every report fits at the first try
_POINTS_AT_ONCE = 2_000_000  # bounds the memory taken by the curves that are to be thinned
_SEARCHED_FOR_NEIGHBOURS = 20_000


def report_contents(run: Run, share: float = 1) -> dict[str, Any]:
    """The report's data, with `share` of the usual numbers of rows, pages and points."""
    scores, make_rows, eligible = run.scores, RowMaker(run), run.where(run.info["cuts"])
    summary, verdicts = overview(run, make_rows, eligible), verdict_summary(run)
    verdicts["entries"] = verdicts["entries"][-int(_ROWS * share) :]
    judged = _ids(scores, among(entry["object_id"] for entry in verdicts["entries"]))
    planted = _ids(scores, among(object_id for object_id, *_ in summary["planted"]))
    leaders = make_rows.candidates.drop_nulls("class_rank").sort("class_rank", "rank")["object_id"]
    lists = {name: _ids(eligible, test).head(int(_ROWS * share)) for name, test in LISTS.items()}
    groups = lists | {"leaders": leaders, "planted": planted}
    full = _union(groups[name].head(int(count * share)) for name, count in _PAGES.items())
    listed = scores.filter(among(_union(lists.values())))
    kinds = set(listed.select(concern_kinds(scores).explode()).to_series())
    for concern in summary["concerns"]:
        concern["listed"] = concern["kind"] in kinds

    on_map = mapped(scores, share)
    searched = sample_of(scores, _SEARCHED_FOR_NEIGHBOURS)["object_id"]
    index = SimilarityIndex(run, scores.filter(among(_union([searched, full, on_map]))))
    near = {
        kind: nearest(index, full, NEIGHBOURS, normal=kind == "normal")
        for kind in ("normal", "similar")
    }
    galleries = _union(found["object_id"] for found in near.values())
    held = _union([listed["object_id"], galleries, leaders, planted, judged, on_map])
    strange = listed.filter(pl.col("p_value") < summary["threshold"]).head(int(_STRANGE * share))
    pages, curves = _pages_and_curves(run, held, full, galleries, strange, share)
    for kind, found in near.items():
        for object_id, others in found.group_by("near").agg("object_id").rows():
            pages[object_id][kind] = others
    return {
        "overview": summary,
        "rows": make_rows(listed),
        "other_rows": make_rows(scores.filter(among(held), ~among(listed["object_id"]))),
        "objects": list(pages.values()),
        "curves": curves,
        "skipped": run.skipped.head(int(_SKIPPED * share)),
        "map": map_columns(index, on_map),
        "verdicts": verdicts,
    }


def _pages_and_curves(
    run: Run,
    held: pl.Series,
    full: pl.Series,
    galleries: pl.Series,
    strange: pl.DataFrame,
    share: float,
) -> tuple[dict[str, Any], pl.DataFrame | list[Any]]:
    """The pages of the `full` and `strange` objects, and the curves of all that are `held`."""
    if held.is_empty():
        return {}, []
    features, recipe = run.features(held), run.model.recipe
    detailed = features.filter(among(_union([full, strange["object_id"]])))
    brief = detailed.filter(~among(full))
    pages, packed = brief_pages(run, brief) if brief.height else {}, []
    # A strange variable may be periodic though its period was not found.
    periodic = _union([fold_periods(detailed)["object_id"], _ids(strange, ~is_transient(run))])
    size = pl.coalesce(
        pl.when(among(full)).then(pl.lit("full")),
        pl.when(among(galleries)).then(pl.lit("gallery")),
        pl.lit("other"),
    )
    allowed = _points_allowed(features, size, share * _ALL_POINTS)
    for batch, curves in _batches(run, features):
        for (name,), part in batch.group_by(size):
            own = None if curves is None else curves.select(part["object_id"])
            if name == "full":
                pages |= object_pages(run, part, own)
            if own:
                packed.append(page_curves(run, own, part, allowed[name], full=name == "full"))
        if curves is not None:
            for key, spectrum in pack_periodograms(curves.select(periodic), recipe).items():
                pages[key]["periodogram"] = spectrum
    return pages, pl.concat(packed, how="diagonal_relaxed") if packed else []


def _points_allowed(features: pl.DataFrame, size: pl.Expr, total: float) -> dict[str, int]:
    """The points for each size of curve, all reduced together until they come to about `total`."""
    counts = features.select(size=size, points=_point_counts(features))
    for scale in np.geomspace(1, 0.05, 20):
        allowed = {name: max(int(scale * most), _LEAST_POINTS) for name, most in _POINTS.items()}
        kept = pl.min_horizontal("points", pl.col("size").replace_strict(allowed))
        if counts.select(kept.sum()).item() <= total:
            break
    return allowed


def _point_counts(features: pl.DataFrame) -> pl.Expr:
    return (
        pl.col("n_points").fill_null(0)
        if "n_points" in features.columns
        else pl.repeat(1, pl.len())
    )


def _batches(run: Run, features: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, LightCurves | None]]:
    """The features in pieces, each with its curves."""
    number = (_point_counts(features).cum_sum() // _POINTS_AT_ONCE).alias("batch")
    for _, batch in features.group_by(number, maintain_order=True):
        yield batch, run.curves(batch["object_id"])


def _ids(table: pl.DataFrame, test: pl.Expr) -> pl.Series:
    return table.select(pl.col("object_id").filter(test)).to_series()


def _union(groups: Iterable[pl.Series]) -> pl.Series:
    return pl.concat(groups).unique(maintain_order=True)
