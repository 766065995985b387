"""The look of the figures, and keeping users' text plain in them."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

INK, MUTED, ALARM = "#1b2333", "#5c6575", "#b4431a"
# Each band has a shape as well as a colour, for print in grey and for colour-blind readers.
_BANDS = {
    "u": ("#7048e8", "p"), "g": ("#0c9f7a", "o"), "r": ("#e03131", "s"), "i": ("#e59400", "D"),
    "z": ("#c2409a", "P"), "y": ("#6b4f3a", "X"), "c": ("#15aabf", "h"), "o": ("#f76707", "d"),
    "U": ("#9c36b5", "p"), "B": ("#1c7ed6", "h"), "V": ("#2f6f3e", "d"), "R": ("#a51d2d", "X"),
    "I": ("#a67c00", "P"), "G": ("#495057", "o"),
}  # fmt: skip
_OTHER_COLOURS = ("#0072b2", "#332288", "#999933", "#56b4e9", "#882255", "#222222", "#cc79a7")
_OTHER_MARKERS = "o^<>*8"
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.linewidth": 0.6,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 200,
    "text.usetex": False,
    "text.parse_math": False,  # an id may hold a dollar sign
}


@contextmanager
def figure_style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class CurveFigure(Figure):
    """A figure that needs no `pyplot`, shows itself in a notebook, and saves with its fonts."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with figure_style():
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=120)
        return buffer.getvalue()


def band_styles(bands: Iterable[str]) -> dict[str, tuple[str, str]]:
    """A colour and a marker for each band."""
    others = zip(cycle(_OTHER_COLOURS), cycle(_OTHER_MARKERS))
    return {band: _BANDS.get(band) or next(others) for band in bands}


def one_line(text: object, longest: int = 1000) -> str:
    """A user's text without line breaks or control characters, cut to `longest` characters."""
    shown = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"
