"""Cuts on the candidate list, as in `0.2 < period < 1` or `branch = Transient`."""

import difflib
import operator
import re
from collections.abc import Collection, Iterable, Mapping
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
_EQUALITIES = ("=", "==", "!=")
_MIRRORED = str.maketrans("<>", "><")
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_QUOTED = r"\"[^\"]*\"|'[^']*'"
_SIGN = "|".join(_COMPARISONS)
_CLAUSE = re.compile(rf"(?:(?<=[\s=])(?:{_QUOTED})|(?!\s(?i:and)\s)[^,])+|(?P<joint>\s(?i:and)\s)")
_CUT = re.compile(
    rf"(?:(?P<left>{_NUMBER})\s*(?P<before>{_SIGN}))?(?P<column>[^<>=!]+)"
    rf"(?:(?P<after>{_SIGN})\s*(?P<right>{_QUOTED}|[^<>=!]+))?"
)
_PLAIN_NAMES = {"detections": "n_points", "span": "time_span"}
_MISSING = ("null", "none", "missing")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Cut(NamedTuple):
    column: str
    comparison: str
    value: str  # as typed, quotes included: the column's type decides what it means

    def __str__(self) -> str:
        return " ".join(self)


@dataclass(frozen=True)
class Cuts:
    """Conditions that a candidate must all meet.

    >>> Cuts.parse(["detections >= 20", "0.2 < period < 1, class != SNIa"]).texts()
    ['detections >= 20', 'period > 0.2', 'period < 1', 'class != SNIa']
    """

    cuts: tuple[Cut, ...] = ()

    @classmethod
    def parse(cls, texts: str | Iterable[str] | None) -> Self:
        """Read cuts from text; commas or "and" join several."""
        texts = [texts] if isinstance(texts, str) else texts or ()
        found = (match for text in texts for match in _CLAUSE.finditer(text))
        clauses = (match[0].strip() for match in found if not match["joint"])
        return cls(tuple(cut for clause in clauses if clause for cut in _read_clause(clause)))

    def __bool__(self) -> bool:
        return bool(self.cuts)

    def texts(self) -> list[str]:
        return list(map(str, self.cuts))

    def conditions(
        self, scores: Mapping[str, pl.DataType], features: Collection[str]
    ) -> tuple[list[pl.Expr], list[pl.Expr]]:
        """The filters on the scores, which have this schema, and those on the features.

        Raises
        ------
        OddlightError
            If a column is in neither, or its type does not allow the comparison.
        """
        on_scores, on_features = [], []
        for cut in self.cuts:
            name = _resolve(cut.column, [*scores, *features])
            if name in scores:
                on_scores.append(_test(cut, pl.col(name), scores[name]))
            else:
                on_features.append(_test(cut, pl.col(name), pl.Float64()))
        return on_scores, on_features


def _test(cut: Cut, column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    compare, is_equality = _COMPARISONS[cut.comparison], cut.comparison in _EQUALITIES
    text = (cut.value[1:-1] if re.fullmatch(_QUOTED, cut.value) else cut.value).lower()
    if dtype.is_float():
        column = column.fill_nan(None)
    if cut.value.lower() in _MISSING and is_equality:
        absent = column.list.len().fill_null(0) == 0 if dtype == pl.List else column.is_null()
        return compare(absent, True)
    if dtype.is_numeric():
        if re.fullmatch(_NUMBER, text):
            return compare(column, float(text))
        problem = "it holds numbers"
    elif dtype == pl.Boolean:
        if text in _TRUTH and is_equality:
            return compare(column, _TRUTH[text])
        problem = "it is true or false"
    elif is_equality and dtype == pl.List(pl.String):
        has_it = column.list.eval(pl.element().str.to_lowercase() == text).list.any()
        return compare(has_it.fill_null(False), True)
    elif is_equality and not dtype.is_nested():
        return compare(column.cast(pl.String).str.to_lowercase().eq_missing(text), True)
    else:
        problem = "it holds no plain numbers, and text is compared with = or !="
    raise OddlightError(f"cannot cut on {str(cut)!r}: {problem}")


def _read_clause(clause: str) -> list[Cut]:
    match = _CUT.fullmatch(clause)
    if not match or not (match["before"] or match["after"]):
        raise OddlightError(
            f"cannot read the cut {clause!r}: write it as 'n_points >= 20', '0.2 < period < 1' "
            "or 'branch = Transient'"
        )
    sides = (
        ((match["before"] or "").translate(_MIRRORED), match["left"]),
        (match["after"], match["right"]),
    )
    return [Cut(match["column"].strip(), sign, value.strip()) for sign, value in sides if sign]


def _resolve(name: str, columns: list[str]) -> str:
    for spelling in (name, _PLAIN_NAMES.get(name), name.lower()):
        if spelling in columns:
            return spelling
    close = difflib.get_close_matches(name, columns)
    hint = f"; did you mean {' or '.join(close)}?" if close else ""
    raise OddlightError(f"cannot cut on {name!r}: there is no such feature or column{hint}")
