"""The one front end: with its data inside as a report, or without for the review server."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from oddlight.errors import OddlightError
from oddlight.files import replacing
from oddlight.report.objects import THUMBNAIL_POINTS, object_pages, page_curves
from oddlight.report.overview import overview, verdict_summary
from oddlight.report.population import NEIGHBOURS, Population, mapped, sample_of
from oddlight.report.rows import LISTS, list_rows
from oddlight.report.templates import render
from oddlight.runs import Run, open_run
from oddlight.runs.store import among

MAX_BYTES = 14_500_000
_ROWS = 1_000  # of each list
_PAGES = {"candidates": 100, "set_apart": 25, "out_of_scope": 25}
_CLASS_PAGES = 200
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
    scores, summary = run.scores, overview(run)
    lists = {name: _head(scores, test, int(_ROWS * share)) for name, test in LISTS.items()}
    if run.info["cuts"]:
        lists["candidates"] = _head(run.where(run.info["cuts"]), LISTS["candidates"], _ROWS)
    leaders = run.candidates.drop_nulls("class_rank").sort("class_rank", "rank")
    planted = scores.filter(among([object_id for object_id, *_ in summary["planted"]]))
    full = pl.concat(
        [
            *(lists[name].head(int(count * share))["object_id"] for name, count in _PAGES.items()),
            leaders.head(int(_CLASS_PAGES * share))["object_id"],
            planted.head(int(_PAGES["set_apart"] * share))["object_id"],
        ]
    ).unique(maintain_order=True)
    listed = pl.concat([*(rows["object_id"] for rows in lists.values()), full])
    verdicts = verdict_summary(run)
    verdicts["entries"] = verdicts["entries"][-int(_ROWS * share) :]

    on_map = mapped(scores, share)
    searched = sample_of(scores, _SEARCHED_FOR_NEIGHBOURS)["object_id"]
    population = Population(run, scores.filter(among(pl.concat([searched, full, on_map]))))
    near = {
        kind: population.nearest(full, NEIGHBOURS, normal=kind == "normal")
        for kind in ("normal", "similar")
    }
    others = pl.concat([found["object_id"] for found in near.values()])
    others = others.filter(~others.is_in(full.implode())).unique()

    features, curves = (
        run.features(pl.concat([full, others])),
        run.curves(pl.concat([full, others])),
    )
    full_curves = curves and curves.select(full)
    pages = object_pages(run, features.filter(among(full)), full_curves) if len(full) else {}
    for kind, found in near.items():
        for object_id, neighbours in found.group_by("near").agg("object_id").rows():
            pages[object_id][kind] = neighbours
    packed = page_curves(run, full_curves, features, int(_POINTS * share))
    packed |= page_curves(run, curves and curves.select(others), features, THUMBNAIL_POINTS)
    judged = pl.Series([entry["object_id"] for entry in verdicts["entries"]], dtype=pl.String)
    linked = pl.concat([others, leaders["object_id"], planted["object_id"], judged])
    return {
        "overview": summary,
        "rows": list_rows(scores.filter(among(listed))),
        "other_rows": list_rows(scores.filter(among(linked), ~among(listed))),
        "objects": list(pages.values()),
        "curves": list(packed.items()),
        "map": population.map(on_map),
        "verdicts": verdicts,
    }


def _head(scores: pl.DataFrame, test: pl.Expr, count: int) -> pl.DataFrame:
    return scores.lazy().filter(test).head(count).collect()
