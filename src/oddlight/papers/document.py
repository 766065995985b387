"""A self-contained page of headings, text, tables and figures."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from oddlight.files import replacing
from oddlight.report.templates import render

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ROWS = 200


@dataclass(frozen=True)
class Note:
    """A sentence that must not be missed, such as why a step was left out."""

    text: str


@dataclass(frozen=True)
class Table:
    """The first `MAX_ROWS` rows are shown. `bold` holds (row, column name) cells to stress."""

    rows: pl.DataFrame
    caption: str = ""
    bold: Iterable[tuple[int, str]] = ()


@dataclass(frozen=True)
class Plot:
    """A Matplotlib figure, or the bytes of a PNG."""

    figure: "Figure | bytes"
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """A heading and its blocks; a string is a paragraph."""

    heading: str
    blocks: Sequence["str | Note | Table | Plot | pl.DataFrame"]


def write_document(
    path: Path, *, title: str, sections: Sequence[Section], subtitle: str = ""
) -> None:
    """Write one HTML file that works offline. All text is escaped."""
    prepared = [(section.heading, list(map(_prepare, section.blocks))) for section in sections]
    page = render("document.html", title=title, subtitle=subtitle, sections=prepared)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _prepare(block: "str | Note | Table | Plot | pl.DataFrame") -> dict[str, Any]:
    if isinstance(block, str):
        return {"kind": "text", "text": block}
    if isinstance(block, Note):
        return {"kind": "note", "text": block.text}
    if isinstance(block, Plot):
        png = block.figure
        if not isinstance(png, bytes):
            buffer = io.BytesIO()
            png.savefig(buffer, format="png", dpi=150)
            png = buffer.getvalue()
        return {"kind": "plot", "png": base64.b64encode(png).decode(), "caption": block.caption}
    table = block if isinstance(block, Table) else Table(block)
    return {
        "kind": "table",
        "caption": table.caption,
        "columns": [(name, dtype.is_numeric()) for name, dtype in table.rows.schema.items()],
        "rows": [list(map(_cell, row)) for row in table.rows.head(MAX_ROWS).iter_rows()],
        "bold": set(table.bold),
        "total": table.rows.height,
    }


def _cell(value: object) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 1e-3 <= abs(value) < 1e5 else f"{value:.1e}"
    return f"{value:,}" if isinstance(value, int) else str(value)
