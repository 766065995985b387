"""The description of how one survey's tables differ from a plain one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.names import ROLES, canonical

Columns = Mapping[str, str | Sequence[str]]

CLEAR = (0, 0)  # the good range of a flag that must not be set
TIME_SYSTEMS = ("observer", "observer-tai", "heliocentric", "barycentric", "observer-tt")
_CHOICES = {
    "time_system": TIME_SYSTEMS,
    "kind": ("detection", "forced", "limit"),
    "photometry": ("difference", "apparent"),
}


@dataclass(frozen=True)
class Dialect:
    """The facts that a survey's tables do not state themselves.

    In the names of columns, case, spaces and underscores do not matter. A name in angle brackets
    and lower case, such as "<object>", is a keyword of the file's header.

    Parameters
    ----------
    name : str
        The survey.
    marks : sequence of str
        Columns that, together, identify its tables.
    columns : mapping of str to str or sequence of str
        For a role such as "mjd" or "flux_err", its column, or several with the best first. They
        replace the usual names, and an empty sequence leaves the role unfilled.
    per_band : mapping of str to mapping
        For tables with columns for each band: each band's `columns`.
    zero_point : float, optional
        The magnitude of a flux of 1, unless the table states it.
    time_origin : float, optional
        The Julian date from which times count, unless the table states it.
    time_system : str, optional
        "observer" (UTC, the default), "observer-tai", "observer-tt", "heliocentric" or
        "barycentric".
    band : str, optional
        The band of a table that names none.
    bands : mapping of str to str
        Band names for the table's own codes.
    kind : {"detection", "forced", "limit"}, optional
        What points are, unless the table says otherwise.
    photometry : {"difference", "apparent"}, optional
        What the brightness measures.
    cuts : mapping of str to (float, float)
        For a column, the inclusive range within which a point is good.
    bad_bits : mapping of str to int
        For a column of flags, the bits that fail a point.
    bad_words, good_words : mapping of str to sequence of str
        For a column of text, the values that fail a point, or the only ones that do not.
    limit_error : float
        The error, in magnitudes, from which a magnitude is an upper limit.
    without_error : {"dropped", "limit", "kept"}
        What becomes of a magnitude that has no error. A kept one is not `good`.
    ids_by_field : bool
        One star has an id for each field and filter, as in ZTF's data releases.
    no_object : str, optional
        Why a row has no object, where that is an ordinary event.
    prepare : callable, optional
        A function from the Polars table to the Polars table that is read in its place.

    Raises
    ------
    OddlightError
        If a role or one of the fixed choices is unknown.

    Examples
    --------
    >>> Dialect("Ours", ["T_MID", "NET"], {"mjd": "T_MID", "flux": "NET"}, zero_point=25).roles
    {'mjd': ('tmid',), 'flux': ('net',)}
    """

    name: str
    marks: Sequence[str] = ()
    columns: Columns = field(default_factory=dict)
    per_band: Mapping[str, Columns] = field(default_factory=dict)
    zero_point: float | None = None
    time_origin: float | None = None
    time_system: str | None = None
    band: str | None = None
    bands: Mapping[str, str] = field(default_factory=dict)
    kind: str | None = None
    photometry: str | None = None
    cuts: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    bad_bits: Mapping[str, int] = field(default_factory=dict)
    bad_words: Mapping[str, Sequence[str]] = field(default_factory=dict)
    good_words: Mapping[str, Sequence[str]] = field(default_factory=dict)
    limit_error: float = float("inf")
    without_error: str = "dropped"
    ids_by_field: bool = False
    no_object: str | None = None
    prepare: Callable[[pl.DataFrame], pl.DataFrame] | None = None

    def __post_init__(self) -> None:
        for columns in (self.columns, *self.per_band.values()):
            for role in columns.keys() - ROLES.keys():
                raise OddlightError(
                    f"dialect {self.name}: {role!r} is not a role, such as mjd, mag or flux_err"
                )
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise OddlightError(f"dialect {self.name}: {name} is one of {', '.join(choices)}")

    @cached_property
    def marked_by(self) -> frozenset[str]:
        """The canonical `marks`."""
        return frozenset(_canonical_names(self.marks))

    @cached_property
    def roles(self) -> dict[str, tuple[str, ...]]:
        """The canonical `columns`."""
        return _canonical_roles(self.columns)

    @cached_property
    def band_roles(self) -> dict[str, dict[str, tuple[str, ...]]]:
        """The canonical `per_band`."""
        return {band: _canonical_roles(columns) for band, columns in self.per_band.items()}

    def names(self, role: str | None = None) -> set[str]:
        """The canonical names that it gives a role, or with no role, all that it mentions."""
        found = {
            name
            for roles in (self.roles, *self.band_roles.values())
            for each, names in roles.items()
            if role in (None, each)
            for name in names
        }
        tested = (*self.cuts, *self.bad_bits, *self.bad_words, *self.good_words)
        return found if role else found | self.marked_by | set(map(canonical, tested))


def as_tuple(values: str | Sequence[str]) -> tuple[str, ...]:
    """One text or several, as a tuple."""
    return (values,) if isinstance(values, str) else tuple(values)


def column_named(frame: pl.DataFrame, name: str) -> pl.Series | None:
    """The column that has a canonical name, for a `prepare` function."""
    return next((frame[each] for each in frame.columns if canonical(each) == name), None)


def _canonical_names(names: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(canonical, as_tuple(names)))


def _canonical_roles(columns: Columns) -> dict[str, tuple[str, ...]]:
    return {role: _canonical_names(names) for role, names in columns.items()}
