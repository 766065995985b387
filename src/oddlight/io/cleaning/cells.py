"""Cells as people and programs write them, turned into numbers, flags and ids."""

import logging
from collections.abc import Callable

import polars as pl

from oddlight.errors import OddlightError

_MISSING = [
    "", "-", "--", "---", "—", "...", "…", "?", "n/a", "na", "nan", "none", "null", "<na>", "nat",
    "#n/a", "\\n", "\\nodata", "indef",
]  # fmt: skip
_NO_ID = r"^(|nan|NaN|null|NULL|None|<NA>)$"  # as programs write a missing value into text
_ROUNDED = r"^\s*(\d(\.\d+)?[eE]\+\d\d|\d{17,}\.0)\s*$"
_FLAGS = {
    **dict.fromkeys(("t", "true", "y", "yes", "1", "1.0", "+1"), True),
    **dict.fromkeys(("f", "false", "n", "no", "0", "0.0", "-1", "-1.0"), False),
}


def is_blank(cells: pl.Series) -> pl.Series:
    """Which cells are empty, or hold one of the usual words for that."""
    if cells.dtype.is_numeric():
        return numbers(cells).is_null()
    return (
        cells.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(_MISSING).fill_null(True)
    )


def numbers(cells: pl.Series) -> pl.Series:
    """Float64, with null for NaN and for text that is no number."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64).fill_nan(None)
    text = cells.cast(pl.String)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        tidy = text.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
        values = tidy.cast(pl.Float64, strict=False)
        # A comma is decimal only where the column shows that it cannot mark thousands.
        commas = tidy.filter(tidy.str.contains(r"^[-+]?\d+,\d+([eE][-+]?\d+)?$"))
        if not commas.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$").all():
            values = values.fill_null(tidy.str.replace(",", ".").cast(pl.Float64, strict=False))
    return values.fill_nan(None)


def unreadable(cells: pl.Series, values: pl.Series) -> pl.Series | None:
    """Which cells hold text that gave no value, if any do."""
    if cells.dtype != pl.String or values.null_count() == cells.null_count():
        return None
    failed = values.is_null() & ~is_blank(cells)
    return failed if failed.any() else None


def check_readable(
    cells: pl.Series, values: pl.Series, *, expected: str, where: str | None
) -> None:
    """Refuse a column that is mostly unreadable, and warn of a stray cell.

    With no `where` the cells come from several files, and a stray cell is refused as well, so
    that the caller can find out whose it is.
    """
    failed = unreadable(cells, values)
    if failed is None:
        return
    row = int(failed.arg_true()[0])
    example = f"column {cells.name!r} holds {cells[row][:40]!r} in data row {row + 1}"
    if where is None or failed.sum() >= values.count():
        raise OddlightError(f"{example}, which is not {expected}")
    logging.getLogger("oddlight").warning(
        "%s: %s, which is not %s; %d such cell(s) read as missing",
        *(where, example, expected, failed.sum()),
    )


def flags(cells: pl.Series) -> pl.Series:
    """Booleans from t/f, yes/no, 1/0 or 1/-1; null for anything else."""
    if cells.dtype == pl.Boolean:
        return cells
    return translate(cells, lambda text: _FLAGS.get(text.lower()), pl.Boolean)


def numbers_or_flags(cells: pl.Series) -> pl.Series:
    """Numbers, where a column of true and false counts as ones and zeros."""
    values = numbers(cells)
    if values.count() or cells.dtype != pl.String:
        return values
    return flags(cells).cast(pl.Float64)


def translate(
    cells: pl.Series, meaning: Callable[[str], object], dtype: pl.DataType | type[pl.DataType]
) -> pl.Series:
    """Apply `meaning` to the stripped text of each of a column's few distinct values."""
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        cells = cells.cast(pl.String)
    old = cells.unique().drop_nulls()
    new = pl.Series([meaning(str(value).strip()) for value in old], dtype=dtype)
    if old.is_empty():
        return pl.Series(cells.name, dtype=dtype).clear(len(cells))
    if old.dtype == new.dtype and old.equals(new):
        return cells
    return cells.replace_strict(old, new, default=None, return_dtype=dtype)


def identifiers(cells: pl.Series) -> pl.Series:
    """Ids as text, with null for a blank. Ids that a float has rounded are refused."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        rounded = cells.filter(cells.abs() > 2 ** (24 if cells.dtype == pl.Float32 else 53))
        _refuse_rounded(cells.name, rounded)
        return cells.cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String)
    if cells.dtype.is_integer():
        return text
    distinct = text.unique()
    untidy = rf"^\s|\s$|^'[=+\-@]|{_ROUNDED}|{_NO_ID}|[^ -~]"
    if not distinct.str.contains(untidy).any():
        return text
    _refuse_rounded(cells.name, distinct.filter(distinct.str.contains(_ROUNDED)))
    # Undo the apostrophe that keeps text inert in a spreadsheet.
    return (
        text.str.normalize("NFC")
        .str.replace_all("\N{NO-BREAK SPACE}", " ")
        .str.strip_chars()
        .str.replace(r"^'([=+\-@])", "$1")
        .str.replace(_NO_ID, "")
        .replace("", None)
    )


def _refuse_rounded(name: str, rounded: pl.Series) -> None:
    if len(rounded):
        raise OddlightError(
            f"column {name!r} holds ids as floating-point numbers ({rounded[0]}), which has lost "
            "their last digits; export them again as integers or text"
        )
