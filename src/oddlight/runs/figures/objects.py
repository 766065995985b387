"""A run's objects as figures, with what the run says of them."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddlight.curves import among
from oddlight.errors import OddlightError
from oddlight.explain import reasons
from oddlight.runs.exports import Ids, chosen_rows, id_list, skip_reason
from oddlight.runs.figures.content import CurvePanel, View, curve_panels
from oddlight.runs.figures.pages import Cell, check_size, paper_figure, sheet_pages
from oddlight.runs.reader import Run

DEFAULT_TOP = 8
_REASONS = 3
_MOST_RINGED = 12  # points; a concern about more is about the whole curve


def run_panels(run: Run, ids: Iterable[str], view: View) -> dict[str, CurvePanel]:
    """The panels of objects that are in the run."""
    names = id_list(ids)
    curves = run.curves(names)
    if curves is None and run.info.get("bands") is None:
        raise OddlightError(f"{run.folder}: was made from a feature table, so it has no curves")
    panels = {}
    if curves is not None:
        panels = curve_panels(curves, run.features(names), run.scores, run.model, view)
    for name in names:
        if name not in panels:
            raise OddlightError(f"{name}: has no usable points ({skip_reason(run, name)})")
    return panels


def run_figures(
    run: Run,
    ids: Ids | None,
    top: int | None,
    view: View,
    *,
    paged: bool = False,
    axes: Axes | None = None,
) -> Iterator[Figure]:
    """A figure for a paper if one object is named, and otherwise the pages of a sheet."""
    names = id_list(ids)
    rows = chosen_rows(run, names, DEFAULT_TOP if top is None and not names else top)
    if len(names) == 1 and top is None:
        unfolded = View(view.fold or False, view.flux, view.fit)
        panel = run_panels(run, names, unfolded)[names[0]]
        if view.fold and panel.period is None:
            raise OddlightError(f"{names[0]}: no period was measured; give one in days")
        return iter([paper_figure(panel, axes)])
    if axes is not None:
        raise OddlightError("one pair of axes takes one object")
    check_size(rows.height, paged=paged)
    panels, said = run_panels(run, rows["object_id"], view), _explanations(run, rows)
    cells = [
        _cell(run, row, panels[row["object_id"]], said.filter(object_id=row["object_id"]))
        for row in rows.iter_rows(named=True)
    ]
    return sheet_pages(cells, "Candidates" if not names else "", paged=paged)


def _explanations(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """The stored reasons, and new ones for flagged or leading objects that have none."""
    stored = run.explanations.filter(among(rows["object_id"]))
    lacking = rows.filter(~among(stored["object_id"]), ~pl.col("out_of_scope"))["object_id"]
    if lacking.is_empty() or not run.model.is_storable:
        return stored
    fresh = reasons(run.model, run.features(lacking), run.curves(lacking))
    return pl.concat([stored, fresh], how="diagonal_relaxed")


def _cell(run: Run, row: dict[str, Any], panel: CurvePanel, said: pl.DataFrame) -> Cell:
    name = row["object_id"]
    if row["rank"] is None:
        return Cell(panel, name, "not scored", warnings=[f"Skipped: {skip_reason(run, name)}."])
    first = said.row(0, named=True) if said.height else {}
    sentences = list(dict.fromkeys(filter(None, [first.get("headline"), *said["sentence"]])))
    sentences = sentences[:_REASONS]
    if row.get("match_name"):
        kind = f" ({row['match_type']})" if row["match_type"] else ""
        sentences.insert(0, f"Matches {row['match_name']}{kind} at {row['match_arcsec']:.1f}″.")
    stretch = (first.get("mjd_start"), first.get("mjd_end"))
    suspects = filter(None, row.get("concern_mjds") or ())
    return Cell(
        panel,
        f"{row['rank']}. {name}",
        ", ".join(filter(None, [f"p = {row['p_value']:.2g}", row["class"]])),
        sentences,
        warnings=list(filter(None, [row.get("unlike_type"), *row["concerns"]])),
        stretch=None if None in stretch else stretch,  # type: ignore[arg-type]
        suspect_mjds=[mjd for times in suspects if len(times) <= _MOST_RINGED for mjd in times],
    )
