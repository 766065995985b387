"""The dialects that oddlight knows, and those that the user adds."""

from collections.abc import Iterable
from functools import cache

from oddlight.errors import OddlightError
from oddlight.io.names import ROLES, USUAL_NAMES, by_role, canonical
from oddlight.io.surveys import (
    aavso,
    asassn,
    astroimagej,
    atlas,
    gaia,
    open_catalogs,
    panstarrs,
    plasticc,
    rubin,
    snana,
    tess_kepler,
    wise,
    ztf,
)
from oddlight.io.surveys.dialect import Dialect

PLAIN = Dialect("plain table")
_CONVERTED = Dialect(
    "oddlight",
    ("objectid", "mjd", "band", "kind", "mag", "magerr", "good"),
    by_role(
        photometry="photometry",
        original_id="originalid",
        field_offset="fieldoffset",
        single_precision="singleprecision",
        cutout_source="cutoutsource",
        reference_mag="",
    ),
    zero_point=23.9,
)
# A time series without a stated unit or mission holds relative flux.
_TIME_SERIES = Dialect("time series", ("<timeseries>",), zero_point=0)

# The first whose marks are all present applies.
_SURVEYS = (
    ztf, rubin, atlas, asassn, snana, plasticc, tess_kepler, gaia, wise, panstarrs, aavso,
    open_catalogs, astroimagej,
)  # fmt: skip
BUILT_IN = (_CONVERTED, *(each for survey in _SURVEYS for each in survey.DIALECTS), _TIME_SERIES)

_added: dict[str, Dialect] = {}


def register_dialect(dialect: Dialect) -> None:
    """Read every table that has a dialect's `marks` in that dialect, for the rest of the process.

    It takes precedence over the built-in dialects, replaces an earlier one of the same name, and
    is sent to Dask workers with the work.

    Parameters
    ----------
    dialect : Dialect

    Raises
    ------
    OddlightError
        If it has no marks, and so would claim every table.
    """
    if not dialect.marked_by:
        raise OddlightError(f"dialect {dialect.name}: give marks, the columns that identify it")
    use_dialects([*added_dialects(), dialect])


def added_dialects() -> tuple[Dialect, ...]:
    """The dialects that the user has registered."""
    return tuple(_added.values())


def use_dialects(dialects: Iterable[Dialect]) -> None:
    """Make these the registered dialects, as a worker does with those of its client."""
    global _added
    _added = {dialect.name: dialect for dialect in dialects}
    vocabulary.cache_clear()


def dialect_of(columns: Iterable[str]) -> Dialect:
    """The dialect of a table with these columns."""
    present = set(map(canonical, columns))
    return next(
        (each for each in (*_added.values(), *BUILT_IN) if each.marked_by <= present), PLAIN
    )


@cache
def vocabulary(role: str | None = None) -> frozenset[str]:
    """Every canonical name that a role has in some dialect, or with no role, every known name."""
    usual = frozenset(ROLES[role]) if role else USUAL_NAMES
    return usual.union(*(each.names(role) for each in (*_added.values(), *BUILT_IN)))


VOCABULARY = vocabulary()
