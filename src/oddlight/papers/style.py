"""The look of the figures in `evaluate` and `study`, and keeping users' text plain in them."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PAGE_WIDTH = 7.2  # inches: two journal columns
# Okabe and Ito's colours, then some of Tol's: all can be told apart by colour-blind readers.
COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
    "#56b4e9", "#332288", "#882255", "#999933", "#222222",
)  # fmt: skip
NORMAL, FLAGGED, QUIET = COLOURS[0], COLOURS[1], "#a8adb8"
_LONGEST_TEXT = 32
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.1,
    "legend.frameon": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.usetex": False,
}


@contextmanager
def paper_style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def plain(text: str) -> str:
    """A user's name for something, short enough for a figure and never read as a formula."""
    text = " ".join(text.split())
    short = text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
    return short.replace("$", r"\$")


def panels(count: int, per_row: int, height: float) -> tuple[Figure, list[Axes]]:
    """A page-wide figure of `count` panels, each `height` inches tall."""
    n_rows, n_columns = -(-count // per_row), min(count, per_row)
    width = PAGE_WIDTH * max(n_columns / per_row, 0.6)
    figure = Figure(figsize=(width, n_rows * height + 0.3), layout="constrained")
    return figure, [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(count)]


def legend_above(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    per_row = max(2, int(figure.get_figwidth() / (0.5 + 0.07 * max(map(len, names)))))
    figure.legend(handles, names, loc="outside upper center", ncols=min(len(names), per_row))


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=180)
    return buffer.getvalue()
