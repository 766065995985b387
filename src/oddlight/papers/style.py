"""The look of the figures in `evaluate` and `study`, and keeping users' text plain in them."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from textwrap import fill
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

PAGE_WIDTH = 7.2  # inches: two journal columns
_LEGEND_HEIGHT, _RIGHT_MARGIN, _TICKS_HEIGHT, _TICKS_WIDTH = 0.3, 0.15, 0.21, 0.38  # inches
# Okabe and Ito's colours, then some of Tol's: all can be told apart by colour-blind readers.
COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
    "#56b4e9", "#332288", "#882255", "#999933", "#222222",
)  # fmt: skip
NORMAL, FLAGGED, QUIET = COLOURS[0], COLOURS[1], "#a8adb8"
_LONGEST_TEXT = 32  # characters on a line
_MOST_LINES = 3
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


def wrapped(text: str, width: int = _LONGEST_TEXT) -> str:
    """As `plain`, on several lines."""
    return fill(
        text, width, max_lines=_MOST_LINES, placeholder="…", break_on_hyphens=False
    ).replace("$", r"\$")


def panels(
    count: int, per_row: int, height: float, margins: tuple[float, float, float] | None = None
) -> tuple[Figure, list[Axes]]:
    """A page-wide figure of `count` panels, each `height` inches tall.

    `margins` are the inches to the left of, below and above each panel. They spare a figure of
    many panels the automatic layout, which takes longer than the drawing.
    """
    n_rows, n_columns = -(-count // per_row), min(count, per_row)
    width, tall = PAGE_WIDTH * max(n_columns / per_row, 0.6), n_rows * height + _LEGEND_HEIGHT
    figure = Figure(figsize=(width, tall), layout=None if margins else "constrained")
    if margins is None:
        return figure, [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(count)]
    (left, below, above), cell = margins, (width - _RIGHT_MARGIN) / n_columns
    size = (cell - left) / width, (height - below - above) / tall
    corners = (
        ((column * cell + left) / width, ((n_rows - 1 - row) * height + below) / tall)
        for row, column in (divmod(index, n_columns) for index in range(count))
    )
    axes = [figure.add_axes((*corner, *size)) for corner in corners]
    for panel in axes:  # or each label's place would be found by measuring every tick
        panel.xaxis.set_label_coords(0.5, -_TICKS_HEIGHT / (size[1] * tall))
        panel.yaxis.set_label_coords(-_TICKS_WIDTH / (size[0] * width), 0.5)
    return figure, axes


def short_number(value: float, _place: object = None) -> str:
    """A tick's label.

    >>> short_number(0.25), short_number(-0.00039999999), short_number(1e-10)
    ('0.25', '−4e−4', '1e−10')
    """
    text = f"{value:.4g}"
    if value and not 1e-3 <= abs(value) < 1e4:
        digits, _, power = f"{value:.2e}".partition("e")
        text = f"{float(digits):g}e{int(power)}"
    return text.replace("-", "−")


def log_axis(axis: Axis, most_ticks: int) -> None:
    """Label a logarithmic axis, whose limits are set, with plain numbers."""
    low, high = axis.get_view_interval()
    steps = (1,) if high > 100 * low else (1, 3) if high > 10 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps, numticks=most_ticks))
    axis.set_major_formatter(short_number)
    axis.set_minor_locator(NullLocator())


def legend_above(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    per_row = max(2, int(figure.get_figwidth() / (0.5 + 0.07 * max(map(len, names)))))
    place: Any = "outside upper center" if figure.get_layout_engine() else "upper center"
    figure.legend(handles, names, loc=place, ncols=min(len(names), per_row))


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=180, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
