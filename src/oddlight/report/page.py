"""The one front end: with its data inside as a report, or without for the review server."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from oddlight.curves import among
from oddlight.errors import OddlightError
from oddlight.files import replacing
from oddlight.report.fits import pack_periodogram
from oddlight.report.objects import THUMBNAIL_POINTS, object_pages, page_curves
from oddlight.report.overview import overview, verdict_summary
from oddlight.report.population import NEIGHBOURS, Population, mapped, sample_of
from oddlight.report.rows import LISTS, list_rows
from oddlight.report.templates import render
from oddlight.runs import Run, open_run

MAX_BYTES = 14_500_000
_ROWS = 1_000  # of each list
_PAGES = {"candidates": 100, "set_apart": 25, "out_of_scope": 25, "leaders": 200, "planted": 25}
_PERIODOGRAMS = 30
_POINTS = 1_200
_SEARCHED_FOR_NEIGHBOURS = 20_000


def render_page(run: Run, data: dict[str, Any] | None = None) -> bytes:
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    return render(
        "app.html",
        name=run.folder.resolve().name,
        simulated=run.info.get("simulated"),
        plotly=Markup(plotly),
        data=data and htmlsafe_json_dumps(data, separators=(",", ":"), allow_nan=False),
    ).encode(errors="replace")


def write_report(run: Run | str | Path) -> Path:
    """Write a run's `report.html`: one file that works offline, under 15 MB for any run."""
    run = open_run(run)
    for share in (1, 0.5, 0.25, 0.1, 0.02):
        page = render_page(run, _contents(run, share))
        if len(page) <= MAX_BYTES:
            with replacing(run.report_path) as scratch:
                scratch.write_bytes(page)
            return run.report_path
    raise OddlightError(f"{run.report_path}: the run's ids or labels are too long for a report")


def _contents(run: Run, share: float) -> dict[str, Any]:
    """The report's data, with `share` of the usual numbers of rows, pages and points."""
    scores, summary, verdicts = run.scores, overview(run), verdict_summary(run)
    verdicts["entries"] = verdicts["entries"][-int(_ROWS * share) :]
    judged = _ids(scores, among(entry["object_id"] for entry in verdicts["entries"]))
    planted = _ids(scores, among(object_id for object_id, *_ in summary["planted"]))
    leaders = run.candidates.drop_nulls("class_rank").sort("class_rank", "rank")["object_id"]
    lists = {
        name: _ids(run.where(run.info["cuts"]) if name == "candidates" else scores, test)
        for name, test in LISTS.items()
    }
    groups = lists | {"leaders": leaders, "planted": planted}
    full = _union(groups[name].head(int(count * share)) for name, count in _PAGES.items())
    listed = _union([full, *(ids.head(int(_ROWS * share)) for ids in lists.values())])

    on_map = mapped(scores, share)
    searched = sample_of(scores, _SEARCHED_FOR_NEIGHBOURS)["object_id"]
    population = Population(run, scores.filter(among(_union([searched, full, on_map]))))
    near = {
        kind: population.nearest(full, NEIGHBOURS, normal=kind == "normal")
        for kind in ("normal", "similar")
    }
    others = _union(found["object_id"] for found in near.values())
    pages, curves = _pages_and_curves(run, full, others, share) if len(full) else ({}, {})
    for kind, found in near.items():
        for object_id, neighbours in found.group_by("near").agg("object_id").rows():
            pages[object_id][kind] = neighbours
    linked = _union([others, leaders, planted, judged])
    return {
        "overview": summary,
        "rows": list_rows(scores.filter(among(listed))),
        "other_rows": list_rows(scores.filter(among(linked), ~among(listed))),
        "objects": list(pages.values()),
        "curves": list(curves.items()),
        "map": population.map(on_map),
        "verdicts": verdicts,
    }


def _pages_and_curves(
    run: Run, full: pl.Series, others: pl.Series, share: float
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Pages and curves of the objects in `full`, and thumbnails of the others."""
    features, curves = run.features(_union([full, others])), run.curves(_union([full, others]))
    if curves is None:
        return object_pages(run, features.filter(among(full)), None), {}
    shown, rest = curves.select(full), curves.select(_ids(curves.objects, ~among(full)))
    pages = object_pages(run, features.filter(among(full)), shown)
    packed = page_curves(run, shown, features, int(_POINTS * share))
    packed |= page_curves(run, rest, features, THUMBNAIL_POINTS)
    periodic = [object_id for object_id in pages if "period" in packed.get(object_id, ())]
    for object_id in periodic[: int(_PERIODOGRAMS * share)]:
        curve = shown.select([object_id])
        pages[object_id]["periodogram"] = pack_periodogram(curve, run.model.recipe)
    return pages, packed


def _ids(table: pl.DataFrame, test: pl.Expr) -> pl.Series:
    return table.select(pl.col("object_id").filter(test)).to_series()


def _union(groups: Iterable[pl.Series]) -> pl.Series:
    return pl.concat(groups).unique(maintain_order=True)
