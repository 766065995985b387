"""Cuts on the candidate list, as in `n_points >= 20` or `0.2 < period < 1`."""

import difflib
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl

from oddlight.errors import OddlightError

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_MIRRORED = str.maketrans("<>", "><")
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_SIGN = "|".join(_COMPARISONS)
_CUT = re.compile(
    rf"(?:(?P<left>{_NUMBER})\s*(?P<before>{_SIGN}))?(?P<column>[^<>=!]+)"
    rf"(?:(?P<after>{_SIGN})\s*(?P<right>{_NUMBER}))?"
)
_PLAIN_NAMES = {"detections": "n_points", "span": "time_span"}


class Cut(NamedTuple):
    column: str
    comparison: str
    value: float


@dataclass(frozen=True)
class Cuts:
    """Conditions on features that a candidate must all meet. A missing value meets none.

    >>> Cuts.parse(["detections >= 20", "0.2 < period < 1"]).texts()
    ['detections >= 20', 'period > 0.2', 'period < 1']
    """

    cuts: tuple[Cut, ...] = ()

    @classmethod
    def parse(cls, texts: str | Iterable[str] | None) -> Self:
        """Read cuts from text; commas or "and" join several."""
        texts = [texts] if isinstance(texts, str) else texts or ()
        clauses = (part.strip() for text in texts for part in re.split(r",|\sand\s", text))
        return cls(tuple(cut for clause in clauses if clause for cut in _read_clause(clause)))

    def __bool__(self) -> bool:
        return bool(self.cuts)

    def texts(self) -> list[str]:
        return [f"{name} {sign} {value!r}".removesuffix(".0") for name, sign, value in self.cuts]

    def condition(self, columns: Sequence[str]) -> pl.Expr:
        """The cuts as a filter on a table with `columns`. Refuses a feature that is not there."""
        tests = (
            _COMPARISONS[comparison](pl.col(_resolve(column, columns)).fill_nan(None), value)
            for column, comparison, value in self.cuts
        )
        return pl.all_horizontal(pl.lit(True), *tests)


def _read_clause(clause: str) -> list[Cut]:
    match = _CUT.fullmatch(clause)
    if not match or not (match["before"] or match["after"]):
        raise OddlightError(
            f"cannot read the cut {clause!r}: write it as 'n_points >= 20' or '0.2 < period < 1'"
        )
    sides = (
        ((match["before"] or "").translate(_MIRRORED), match["left"]),
        (match["after"], match["right"]),
    )
    return [Cut(match["column"].strip(), sign, float(value)) for sign, value in sides if sign]


def _resolve(name: str, columns: Sequence[str]) -> str:
    for spelling in (name, _PLAIN_NAMES.get(name, name)):
        if spelling in columns:
            return spelling
    close = difflib.get_close_matches(name, columns)
    hint = f"; did you mean {' or '.join(close)}?" if close else ""
    raise OddlightError(f"cannot cut on {name!r}: there is no such feature{hint}")
