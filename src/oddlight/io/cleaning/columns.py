"""Which column of a table plays which role."""

import re
from collections.abc import Mapping
from functools import cached_property

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.cleaning import cells
from oddlight.io.surveys.dialects import ROLES, canonical, dialect_of, split_name

# Columns that the loaders add: the file a row came from, and what its path says of the row.
FILE, FILE_ID, FILE_BAND = "<file>", "<file id>", "<file band>"

FILE_NAME = "filename"  # as a column for the id, it stands for the name of the file
BRIGHTNESS = ("mag", "flux", "apparent_mag")
_CONSTANT_ROLES = ("zero_point", "mag_err", "flux_err")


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
    """A flat table whose columns are looked up by role."""

    def __init__(self, frame: pl.DataFrame, chosen: Mapping[str, str], where: str | None = None):
        self.frame, self.chosen, self.where = frame, chosen, where
        self.names = [name for name in frame.columns if not name.startswith("<")]
        self.dialect = dialect_of(self.names)
        self.spellings: dict[str, list[str]] = {}
        for name in self.names:
            self.spellings.setdefault(canonical(name), []).append(name)

    def candidates(self, role: str) -> list[str]:
        """The columns that could fill a role, best first."""
        if role in self.chosen:
            name = self.chosen[role]
            return [name] if name in self.names else self.spellings.get(canonical(name), [])[:1]
        found = []
        for usual in self.dialect.roles.get(role, ROLES[role]):
            found += [n for n in self.spellings.get(usual, []) if n not in self.chosen.values()]
        return found

    def get(self, role: str) -> pl.Series | None:
        found = self.candidates(role)
        if len(found) > 1 and split_name(found[0]) == split_name(found[1]):
            raise OddlightError(
                f"columns {found[0]!r} and {found[1]!r} could both be {role}; "
                f"choose one with --column {role}=NAME"
            )
        if found:
            return self.frame[found[0]]
        constant = self.chosen.get(role, "")
        is_number = role in _CONSTANT_ROLES and re.fullmatch(r"-?\d*\.?\d+", constant)
        if is_number or (role == "band" and 0 < len(constant) <= 2):
            return pl.repeat(constant, self.frame.height, eager=True).alias(role)
        return None

    def numbers(self, role: str, *, strict: bool = False) -> pl.Series | None:
        column = self.get(role)
        if column is None:
            return None
        values = cells.numbers(column)
        if strict:
            cells.check_readable(column, values, expected="a plain number", where=self.where)
        return values

    def has(self, *roles: str) -> bool:
        return any(self.candidates(role) for role in roles)

    def lacks(self, role: str, what: str) -> OddlightError:
        shown = ", ".join(repr(name[:30]) for name in self.names[:12])
        more = ", ..." if len(self.names) > 12 else ""
        if role in self.chosen:
            return OddlightError(f"no column {self.chosen[role]!r} among {shown}{more}")
        return OddlightError(
            f"no {what} column ({role}) among {shown}{more}; name it with --column {role}=NAME"
        )

    @property
    def is_light_curves(self) -> bool:
        return self.has("mjd") and self.has(*BRIGHTNESS, "limit")

    @cached_property
    def id_column(self) -> str | None:
        """The column of object ids. A row counter that happens to be called `id` is not one."""
        for name in self.candidates("object_id"):
            if "object_id" in self.chosen or not self._counts_rows(name):
                return name
        return None

    def _counts_rows(self, name: str) -> bool:
        if canonical(name) not in ("id", "sourceid") or not 6 <= self.frame.height <= 10**6:
            return False
        if FILE not in self.frame.columns or not self.is_light_curves:
            return False
        row, time = pl.col(name).cast(pl.Int64, strict=False), pl.col(self.candidates("mjd")[0])
        consecutive = (row.max() - row.min() + 1 == pl.len()) & (row.n_unique() == pl.len())
        counter = consecutive.fill_null(False) & (time.n_unique() > pl.len() / 2)
        return bool(self.frame.group_by(FILE).agg(counter=counter)["counter"].all())


def object_ids(table: Table) -> pl.Series:
    """Each row's object: from the id column, or else from the name of its file."""
    if table.id_column is not None:
        return cells.identifiers(table.frame[table.id_column])
    if table.frame[FILE_ID].has_nulls():
        raise table.lacks("object_id", "id")
    return table.frame[FILE_ID]
