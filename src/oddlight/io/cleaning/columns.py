"""Which column of a table plays which role."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import polars as pl

from oddlight.bands import wavelength
from oddlight.errors import OddlightError
from oddlight.io.cleaning import cells
from oddlight.io.cleaning.wide import band_columns
from oddlight.io.names import ROLES, canonical, split_unit
from oddlight.io.surveys.dialect import Dialect
from oddlight.io.surveys.dialects import dialect_of

# Columns that the loaders add: the file a row came from, and what its path says of the row.
FILE, FILE_ID, FILE_BAND = "<file>", "<file id>", "<file band>"
RECORD, OWN_ID = "<record>", "<own id>"  # of a nested point: its record, and an id of its own

PATH_IDS = ("filename", "folder", "path")  # as a column for the id, these stand for the file's
BRIGHTNESS = ("mag", "flux", "apparent_mag")
_CONSTANT_ROLES = ("zero_point", "mag_err", "flux_err")
_RIVALS = {"mag": "flux", "flux": "mag"}


def check_roles(columns: Mapping[str, str] | None) -> dict[str, str]:
    """The user's choice of columns, once its roles are known to exist."""
    for role, name in (columns or {}).items():
        if role not in ROLES or not str(name):
            raise OddlightError(
                f"--column {role}={name}: expected ROLE=NAME, with a role such as object_id, mjd, "
                "band, mag, mag_err, flux, flux_err, zero_point, limit, ra or dec"
            )
    return {role: str(name) for role, name in (columns or {}).items()}


class Table:
    """A flat table whose columns are looked up by role.

    Parameters
    ----------
    frame
        The rows, of one file or of several with the same columns.
    chosen
        The user's names for roles.
    where
        The file, for warnings. None if the rows come from several.
    dialect
        By default, the one that the columns mark.
    """

    def __init__(
        self,
        frame: pl.DataFrame,
        chosen: Mapping[str, str],
        where: str | None = None,
        dialect: Dialect | None = None,
    ):
        self.frame, self.chosen, self.where = frame, chosen, where
        self.names = [name for name in frame.columns if not name.startswith("<")]
        self.dialect = dialect or dialect_of(frame.columns)
        self.spellings: dict[str, list[str]] = {}
        for name in frame.columns:
            self.spellings.setdefault(canonical(name), []).append(name)

    def candidates(self, role: str) -> list[str]:
        """The columns that could fill a role, best first."""
        if role in self.chosen:
            name = self.chosen[role]
            return [name] if name in self.names else self.spellings.get(canonical(name), [])[:1]
        if _RIVALS.get(role) in self.chosen:
            return []
        usual = self.dialect.roles.get(role, ROLES[role])
        if role.endswith("_err") and (value := self.chosen.get(role.removesuffix("_err"))):
            value = canonical(value)
            usual = (f"{value}err", f"{value}error", f"e{value}", *usual)
        found = (name for each in dict.fromkeys(usual) for name in self.spellings.get(each, ()))
        return [name for name in found if name not in self.chosen.values()]

    def get(self, role: str) -> pl.Series | None:
        """The column that fills a role, or the constant that the user gave for it."""
        found = self.candidates(role)
        if len(found) > 1 and _look_alike(*found[:2]):
            raise OddlightError(
                f"columns {found[0]!r} and {found[1]!r} could both be {role}; "
                f"choose one with --column {role}=NAME"
            )
        if found:
            if (column := self.frame[found[0]]).dtype.is_nested():
                raise OddlightError(
                    f"column {column.name!r} holds several values for each time, as pixels or "
                    f"apertures do; name a column of single values with --column {role}=NAME"
                )
            return column
        constant = self.chosen.get(role, "")
        is_number = role in _CONSTANT_ROLES and re.fullmatch(r"-?\d*\.?\d+", constant)
        if is_number or (role == "band" and (0 < len(constant) <= 2 or wavelength(constant))):
            return pl.repeat(constant, self.frame.height, eager=True).alias(role)
        return None

    def named(self, name: str) -> list[pl.Series]:
        """The columns that have a name, in any spelling."""
        return [self.frame[each] for each in self.spellings.get(canonical(name), ())]

    def numbers(self, role: str, *, strict: bool = False) -> pl.Series | None:
        """A role's values. With `strict`, text that is no number is reported."""
        column = self.get(role)
        if column is None:
            return None
        values = cells.numbers(column)
        if strict:
            cells.check_readable(column, values, expected="a plain number", where=self.where)
        return values

    def has(self, *roles: str) -> bool:
        """Whether a column fills any of the roles."""
        return any(self.candidates(role) for role in roles)

    def lacks(self, role: str, what: str) -> OddlightError:
        """The error for a role that no column fills."""
        shown = ", ".join(repr(name[:30]) for name in self.names[:12])
        more = ", ..." if len(self.names) > 12 else ""
        if role in self.chosen:
            return OddlightError(f"no column {self.chosen[role]!r} among {shown}{more}")
        advice = f"name it with --column {role}=NAME"
        if role.endswith("_err"):
            advice += f", or give one value as in --column {role}=0.05"
        return OddlightError(f"no {what} column ({role}) among {shown}{more}; {advice}")

    @property
    def is_light_curves(self) -> bool:
        """Whether it has a time and a brightness."""
        return any(
            each.has("mjd") and each.has(*BRIGHTNESS, "limit") for each in self.by_band or [self]
        )

    @cached_property
    def by_band(self) -> list["Table"]:
        """For a table with columns for each band, a view of each band. Otherwise nothing."""
        if {"mag", "flux"} & self.chosen.keys():
            return []
        layout = self.dialect.band_roles
        if not layout and not self.has("band", *BRIGHTNESS):
            layout = band_columns(tuple(self.names))
            if layout and self._is_catalogue():
                return []
        views = (self._of_band(band, columns) for band, columns in layout.items())
        return [view for view in views if view.has(*BRIGHTNESS)]

    def _of_band(self, band: str, columns: Mapping[str, tuple[str, ...]]) -> "Table":
        roles = {**self.dialect.roles, "band": (), **columns}
        dialect = replace(self.dialect, columns=roles, per_band={}, band=band)
        own = [name for names in columns.values() for name in names if name in self.names]
        alike = {each for name in own for each in self.spellings[canonical(name)]} - set(own)
        return Table(self.frame.drop(alike), self.chosen, self.where, dialect)

    def _is_catalogue(self) -> bool:
        """A table with one row for each object may have a date and magnitudes too."""
        ids = [self.frame[name] for name in self.candidates("object_id")[:1]]
        return any(each.count() > 1 and each.n_unique() == len(each) for each in ids)


def _look_alike(one: str, other: str) -> bool:
    return (canonical(one), split_unit(one)[1]) == (canonical(other), split_unit(other)[1])
