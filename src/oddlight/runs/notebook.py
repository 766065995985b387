"""How a run shows itself in a notebook."""

import base64
from contextlib import suppress
from html import escape

import polars as pl

from oddlight.errors import OddlightError
from oddlight.runs.exports import chosen_rows
from oddlight.runs.reader import Run

_LISTED, _DRAWN = 10, 6
_TITLES = {"rank": "rank", "object_id": "object", "p_value": "p-value", "class": "class"}
_TITLES |= {"match_name": "match", "why": "why"}


def run_html(run: Run) -> str:
    """The counts, the top candidates with their first reason, and the first few light curves."""
    counts = run.info["counts"]
    parts = [
        f"<p><b>{escape(str(run.folder))}</b>: {counts['scored']:,} scored, "
        f"{counts['flagged']:,} flagged, {counts['skipped']:,} skipped</p>"
    ]
    with suppress(OddlightError):  # a run may have no candidates, or no light curves
        rows = chosen_rows(run, None, _LISTED)
        parts.append(_table(rows, run.explanations))
        parts.append(_picture(run, rows.head(_DRAWN)))
    return "".join(parts)


def _table(rows: pl.DataFrame, explanations: pl.DataFrame) -> str:
    said = pl.coalesce(name for name in ("headline", "sentence") if name in explanations.columns)
    why = explanations.group_by("object_id").agg(why=said.first())
    rows = rows.join(why, "object_id", "left", maintain_order="left")
    rows = rows.with_columns(pl.coalesce("why", pl.col("concerns").list.first()))
    shown = [name for name in _TITLES if name in rows.columns and rows[name].count()]
    lines = [_row("th", tuple(_TITLES[name] for name in shown))]
    lines += [_row("td", row) for row in rows.select(shown).rows()]
    # The classes keep a notebook from reading dollar signs in users' text as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>'


def _row(tag: str, values: tuple[object, ...]) -> str:
    texts = (f"{v:.2g}" if isinstance(v, float) else escape(str(v or "")) for v in values)
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{t}</{tag}>' for t in texts) + "</tr>"


def _picture(run: Run, rows: pl.DataFrame) -> str:
    from oddlight.runs.figures.content import View
    from oddlight.runs.figures.objects import run_panels
    from oddlight.runs.figures.pages import Cell, sheet_pages

    panels = run_panels(run, rows["object_id"], View())
    cells = [
        Cell(panels[name], f"{rank}. {name}") for rank, name in rows["rank", "object_id"].rows()
    ]
    picture = next(sheet_pages(cells, "", paged=False))._repr_png_()  # type: ignore[attr-defined]
    source = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    return f'<img style="max-width:100%" alt="The top light curves" src="{source}">'
