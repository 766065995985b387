"""Laying panels out: one as a figure for a paper, or many on the pages of a sheet."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddlight.bands import blue_to_red
from oddlight.errors import OddlightError
from oddlight.files import replacing
from oddlight.runs.figures.content import CurvePanel
from oddlight.runs.figures.drawing import add_minor_ticks, draw_curve, legend_entries, mark_times
from oddlight.runs.figures.style import (
    ALARM,
    INK,
    MUTED,
    CurveFigure,
    band_styles,
    figure_style,
    one_line,
)

SUFFIXES = (".png", ".pdf", ".svg")
MAX_PANELS = 1_000
MAX_ON_ONE_PAGE = 100
_COLUMN = (3.5, 2.7)  # inches: one column of a journal
# A sheet's cell, in inches. The layout is fixed because a solver takes seconds for a page.
_CELL_WIDTH, _PLOT_HEIGHT, _LEFT, _RIGHT, _ABOVE, _BELOW = 4.0, 1.45, 0.58, 0.14, 0.26, 0.36
_HEADING, _LINE, _MARGIN = 0.36, 0.118, 0.1
_CAPTION_LINES, _WARNING_LINES, _CAPTION_WIDTH = 7, 4, 76
_LEGEND: dict[str, Any] = {"frameon": False, "handletextpad": 0.3, "columnspacing": 0.8}


@dataclass(frozen=True)
class Cell:
    """A panel of a sheet, with its words. `warnings` come before `reasons`, and in colour."""

    panel: CurvePanel
    title: str
    note: str = ""
    reasons: Sequence[str] = ()
    warnings: Sequence[str] = ()
    stretch: tuple[float, float] | None = None
    suspect_mjds: Sequence[float] = ()
    is_query: bool = False  # it is framed, and starts a row


def paper_figure(panel: CurvePanel, axes: Axes | None = None) -> Figure:
    """One light curve, a journal's column wide, or on the caller's `axes`."""
    with figure_style():
        if axes is None:
            axes = CurveFigure(figsize=_COLUMN, layout="constrained").add_subplot()
        styles = band_styles(panel.bands)
        draw_curve(axes, panel, styles)
        add_minor_ticks(axes)
        handles, names = legend_entries([panel], styles)
        rows = -(-len(names) // 8)
        if names:  # above the axes, where it can hide no point
            axes.legend(
                handles, names, loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=0,
                ncols=-(-len(names) // rows), fontsize=7, handlelength=1.1, **_LEGEND,
            )  # fmt: skip
        axes.set_title(one_line(panel.object_id, 44), fontsize=8.5, pad=6 + 11 * rows)
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def check_size(count: int, *, paged: bool) -> None:
    """Refuse more panels than a sheet can hold."""
    if count > (MAX_PANELS if paged else MAX_ON_ONE_PAGE):
        raise OddlightError(
            f"{count:,} light curves are too many to draw: one picture takes {MAX_ON_ONE_PAGE}, "
            f"and a PDF {MAX_PANELS:,}"
        )


def sheet_pages(cells: Sequence[Cell], heading: str, *, paged: bool) -> Iterator[Figure]:
    """The cells on pages of about A4 if `paged`, and otherwise on one."""
    per_row = min(len(cells), 2 if paged or len(cells) <= 4 else 3 if len(cells) <= 30 else 4)
    rows: list[list[Cell]] = []
    for cell in cells:
        if not rows or cell.is_query or len(rows[-1]) == per_row:
            rows.append([])
        rows[-1].append(cell)
    has_captions = any(cell.reasons or cell.warnings for cell in cells)
    per_page = (4 if has_captions else 5) if paged else len(rows)
    for start in range(0, len(rows), per_page):
        yield _page(rows[start : start + per_page], per_row, heading)


def _page(rows: list[list[Cell]], per_row: int, heading: str) -> Figure:
    captions = [[_caption(cell) for cell in row] for row in rows]
    heights = [_ABOVE + _PLOT_HEIGHT + _BELOW + _LINE * max(map(len, row)) for row in captions]
    width, top = per_row * _CELL_WIDTH, _HEADING + sum(heights) + _MARGIN
    panels = [cell.panel for row in rows for cell in row]
    styles = band_styles(blue_to_red(band for panel in panels for band in panel.bands))
    with figure_style():
        figure = CurveFigure(figsize=(width, top))
        page = (width, top, width, top)

        def write(x: float, y: float, text: str, **look: Any) -> None:
            figure.text(x / page[0], y / page[1], text, **look)

        write(_LEFT, top - 0.24, one_line(heading, 20 * per_row), size=9, color=MUTED)
        handles, names = legend_entries(panels, styles)
        if names:
            figure.legend(
                handles, names, loc="upper right", ncols=4 * per_row + 1, fontsize=7,
                handlelength=1.1, **_LEGEND,
            )  # fmt: skip
        top -= _HEADING
        for row, texts, height in zip(rows, captions, heights, strict=True):
            for column, (cell, lines) in enumerate(zip(row, texts, strict=True)):
                left, right = column * _CELL_WIDTH + _LEFT, (column + 1) * _CELL_WIDTH - _RIGHT
                bottom = top - _ABOVE - _PLOT_HEIGHT
                box = (left, bottom, right - left, _PLOT_HEIGHT)
                axes = figure.add_axes([a / b for a, b in zip(box, page, strict=True)])  # type: ignore[call-overload]
                draw_curve(axes, cell.panel, styles, size=7)
                mark_times(axes, cell.panel, cell.stretch, cell.suspect_mjds)
                if cell.is_query:
                    axes.set_facecolor("#eef3fb")
                title, above = one_line(cell.title, 28), top - _ABOVE + 0.05
                write(left, above, title, size=7.5, weight="bold", color=INK)
                note = one_line(cell.note, 62 - round(1.3 * len(title)))
                write(right, above, note, size=6.5, color=MUTED, ha="right")
                for number, (line, colour) in enumerate(lines, 1):
                    y = bottom - _BELOW - _LINE * (number - 0.5)
                    write(left - 0.3, y, line, size=6.5, color=colour)
            top -= height
    return figure


def _caption(cell: Cell) -> list[tuple[str, str]]:
    """Lines and their colours. A sentence after the first is shown whole or not at all."""
    lines: list[tuple[str, str]] = []
    for sentences, colour, room in (
        (cell.warnings, ALARM, _WARNING_LINES),
        (cell.reasons, INK, _CAPTION_LINES),
    ):
        for number, sentence in enumerate(sentences):
            most = None if number else room - len(lines)
            wrapped = textwrap.wrap(
                one_line(sentence), _CAPTION_WIDTH, subsequent_indent="   ", max_lines=most
            )
            if len(lines) + len(wrapped) > room:
                break
            lines += [(line, colour) for line in wrapped]
    return lines


def is_paged(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".pdf"


def save_pages(pages: Iterable[Figure], path: Path) -> Figure:
    """Write the pages as one file, which appears whole or not at all. Returns the first."""
    pages = iter(pages)
    first = next(pages)
    try:
        with replacing(path) as scratch, figure_style():
            if is_paged(path):
                from matplotlib.backends.backend_pdf import PdfPages

                with PdfPages(scratch) as document:
                    document.savefig(first)
                    for page in pages:
                        document.savefig(page)
            else:
                dpi = 300 if first.get_figwidth() <= _CELL_WIDTH else 150
                first.savefig(scratch, format=path.suffix[1:].lower(), dpi=dpi)
    except OSError as error:
        raise OddlightError(f"{path}: {error.strerror or error}") from error
    return first
