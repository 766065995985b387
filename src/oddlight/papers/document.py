"""A self-contained page of headings, text, tables and figures."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from oddlight.files import replacing
from oddlight.report.templates import render

MAX_ROWS = 200


@dataclass(frozen=True)
class Note:
    """A sentence that must not be missed, such as why a step was left out."""

    text: str


@dataclass(frozen=True)
class Glossary:
    """Terms and what they mean."""

    meanings: Mapping[str, str]


@dataclass(frozen=True)
class TableBlock:
    """A table, with the meaning of each column beneath it.

    Attributes
    ----------
    rows
        The first `MAX_ROWS` are shown.
    columns
        The columns to show, and what each means. Those with one meaning share a line.
    percent
        The columns that hold shares.
    bold
        The (row, column) cells to stress.
    """

    rows: pl.DataFrame
    caption: str
    columns: Mapping[str, str]
    percent: Iterable[str] = ()
    bold: Iterable[tuple[int, str]] = ()


@dataclass(frozen=True)
class ImageBlock:
    """The bytes of a PNG, and its caption."""

    png: bytes
    caption: str


Block = str | Note | Glossary | TableBlock | ImageBlock


@dataclass(frozen=True)
class Section:
    """A heading and its blocks; a string is a paragraph."""

    heading: str
    blocks: Sequence[Block]


def write_document(path: Path, *, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    """Write one HTML file that works offline. All text is escaped."""
    prepared = [(section.heading, list(map(_prepare, section.blocks))) for section in sections]
    page = render("document.html", title=title, subtitle=subtitle, sections=prepared)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _prepare(block: Block) -> dict[str, Any]:
    if isinstance(block, str):
        return {"kind": "text", "text": block}
    if isinstance(block, Note):
        return {"kind": "note", "text": block.text}
    if isinstance(block, Glossary):
        return {"kind": "glossary", "terms": list(block.meanings.items())}
    if isinstance(block, ImageBlock):
        png = base64.b64encode(block.png).decode()
        return {"kind": "image", "png": png, "caption": block.caption}
    shown = [block.rows[name].head(MAX_ROWS) for name in block.columns]
    cells = [[_cell(value, column.name in block.percent) for value in column] for column in shown]
    named: dict[str, list[str]] = {}
    for name, meaning in block.columns.items():
        named.setdefault(meaning, []).append(name)
    return {
        "kind": "table",
        "caption": block.caption,
        "columns": [(column.name, column.dtype.is_numeric()) for column in shown],
        "rows": list(zip(*cells, strict=True)),
        "bold": set(block.bold),
        "total": block.rows.height,
        "terms": [(", ".join(names), meaning) for meaning, names in named.items()],
    }


def _cell(value: object, is_share: bool) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if is_share:
            return f"{value:.1%}"
        return f"{value:.3f}" if value == 0 or 1e-3 <= abs(value) < 1e5 else f"{value:.1e}"
    return f"{value:,}" if isinstance(value, int) else str(value)
