"""What becomes of each column of the user's catalogue.

Positions, redshift, E(B-V), alert scores and WISE magnitudes go into the measuring of features.
Other numbers are features themselves. Text and ids are only carried into the scores.
"""

import logging
import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from oddlight import io
from oddlight.context.coordinates import DEC_NAMES, RA_NAMES, column_named, plain_name, positions
from oddlight.errors import OddlightError

# In lower case and without punctuation. Where a catalogue has several, the earlier one wins.
_SPELLINGS = {
    "ra": ("ra", "raj2000", "meanra"),
    "dec": ("dec", "dej2000", "decj2000", "meandec"),
    "rb": ("rb",),
    "sgscore1": ("sgscore1",),
    **{f"W{n}": (f"w{n}", f"w{n}mpro", f"w{n}mag") for n in (1, 2, 3, 4)},
    "redshift": (
        *("redshift", "zspec", "specz", "zsp", "z", "zbest", "redshiftfinal", "rvzredshift"),
        *("zcmb", "redshiftcmb", "zhelio", "zhel", "redshifthelio"),
        *("hostredshift", "redshifthost", "hostz", "zhost", "hostgalspecz"),
        *("photoz", "zphot", "photz", "zph", "hostgalphotoz"),
    ),
    "ebv": ("ebv", "mwebv", "ebvmw", "ebvsfd", "sfdebv", "ebvgal", "galebv"),
}
_COLOUR_ERRORS = ("e_B-V", "e_BV")  # VizieR's error of B-V, which is not E(B-V)
_NEIGHBOURS_OF_Z = {"g", "r", "i", "y"}  # beside one of these, `z` is a magnitude or an axis
_REST_FRAME = ("redshift", "ebv")
# Beyond these lie only placeholders (-99, -1, 9.99, 999). A zero redshift gives no distance.
_POSSIBLE = {"redshift": (-0.01, 9.0), "ebv": (0.0, 9.0)}
_MAGNITUDES = (10, 35)
_MISSING = -999.0
# Computed from the ingredients, unless the catalogue gives them outright.
_MAY_BE_GIVEN = cs.matches(r"^(.+-W[23]|gal_[lb]|rb|sgscore1)$")
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(\w*(obj|object|source|src|spec|cand|target|host|field|run)|o|uu?)?ids?($|[\W_])"
    r"|(^|[\W_])(name|designation|identifier)$|^(recno|seq|source|cntr|gaia\W?_?(e?dr\d)?|tic|kic|epic|hip|pgc)$)"
    r"|[a-z\d]I[Dd]$"
)
_ID_DIGITS = r"^\s*\d{15,20}\s*$"  # no count or measurement is written as so long a whole number

log = logging.getLogger("oddlight")


def load_catalog(source: Any, *, learned: Collection[str] = ()) -> pl.DataFrame:
    """Read a catalogue of per-object values.

    Parameters
    ----------
    source : path or table
        Any table with an id column.
    learned : collection of str, optional
        The features of the model that will score, if there is one already. An id that it
        learned from stays a number.

    Returns
    -------
    polars.DataFrame
        One row for each `object_id`. Numbers are Float64; text and ids are String. Coordinates
        become `ra` and `dec`, in degrees.

    Raises
    ------
    OddlightError
        If the table cannot be read, or has rows for one object whose numbers disagree.
    """
    catalog = io.read_catalog(source, as_text=lambda c: c.name not in learned and _holds_ids(c))
    if (placed := positions(catalog)) is not None and placed["ra"].count():
        spelled = (column_named(names, catalog.columns) for names in (RA_NAMES, DEC_NAMES))
        catalog = catalog.drop(c for c in spelled if c and c not in learned).with_columns(placed)
    for column in _spelled("redshift", catalog.select(cs.numeric()).columns):
        is_bare = plain_name(column) == "z" and column not in learned
        if is_bare and (catalog[column].is_between(*_MAGNITUDES).mean() or 0) > 0.5:  # type: ignore[operator]
            log.warning("The catalogue's %r holds magnitudes, and is taken as z_mag.", column)
            catalog = catalog.with_columns(z_mag=column).drop(column)
    for name in _REST_FRAME:
        for column in _spelled(name, catalog.columns):
            if catalog[column].dtype == pl.String:
                log.warning("The catalogue's %r holds text, so it is not used as %s.", column, name)
            elif (
                lost := catalog[column].count()
                - catalog.select(_usable(name, column)).count().item()
            ):
                log.info("%d placeholder(s) in the catalogue's %r count as missing.", lost, column)
    return catalog


def _holds_ids(column: pl.Series) -> bool:
    if _ID_NAME.search(column.name):
        return True
    if not (column.dtype.is_integer() or column.dtype == pl.String):
        return False
    text = column.cast(pl.String).str
    return bool(2 * text.contains(_ID_DIGITS).sum() > text.contains(r"\d{3}").sum())


def _spelled(name: str, columns: Iterable[str]) -> list[str]:
    """The columns that hold the quantity `name`, the preferred one first."""
    plain = {c: plain_name(c) for c in columns if c not in _COLOUR_ERRORS}
    ambiguous = "z" if _NEIGHBOURS_OF_Z.intersection(plain.values()) else None
    spellings = (spelling for spelling in _SPELLINGS[name] if spelling != ambiguous)
    return [column for spelling in spellings for column in plain if plain[column] == spelling]


def _possible(name: str, column: str) -> pl.Expr:
    values = pl.col(column).cast(pl.Float64)
    if name in _POSSIBLE:
        return pl.when(values.is_between(*_POSSIBLE[name], closed="left")).then(values)
    return pl.when(values.is_finite() & (values != _MISSING)).then(values)


def _usable(name: str, column: str) -> pl.Expr:
    values = _possible(name, column)
    return pl.when(values > 0).then(values) if name == "redshift" else values


def _quantity(name: str, catalog: pl.DataFrame) -> pl.Series | None:
    """`name` under any of its spellings and without placeholders, if the catalogue has it."""
    columns = [c for c in _spelled(name, catalog.columns) if catalog[c].dtype.is_numeric()]
    if not columns:
        return None
    return catalog.select(pl.coalesce(_usable(name, c) for c in columns)).to_series().alias(name)


def _rows_of(catalog: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    catalog = catalog.with_columns(pl.col("object_id").cast(pl.String))
    rows = objects.select("object_id").join(catalog, "object_id", "left", maintain_order="left")
    if rows.height > objects.height:
        repeated = rows["object_id"].filter(rows["object_id"].is_duplicated())[0]
        raise OddlightError(f"the catalogue has more than one row for {repeated}")
    return rows.drop("object_id")


def aligned(catalog: pl.DataFrame | None, objects: pl.DataFrame) -> pl.DataFrame:
    """The catalogue's numeric columns, with one row for each object."""
    if catalog is None:
        return pl.DataFrame()
    rows = _rows_of(catalog.select(cs.by_name("object_id") | cs.numeric()), objects)
    meaning = {column: name for name in _REST_FRAME for column in _spelled(name, rows.columns)}
    return rows.select(_possible(meaning.get(column, ""), column) for column in rows.columns)


def ingredients(catalog: pl.DataFrame, objects: pl.DataFrame) -> dict[str, np.ndarray]:
    """The per-object values that features are measured with, NaN where unknown.

    They are `ra`, `dec`, `rb`, `sgscore1`, `W1` to `W4`, `redshift` (always positive) and `ebv`.
    The curves' own come first, except that a catalogue overrules their redshift and E(B-V).
    `catalog` is `aligned` with `objects`.
    """
    known = {}
    for name in _SPELLINGS:
        own = _quantity(name, objects.select(cs.by_name(name, require_all=False)))
        sources = [own, _quantity(name, catalog)]
        known[name] = np.full(objects.height, np.nan)
        for source in reversed(sources) if name in _REST_FRAME else sources:
            if source is not None:
                known[name] = np.where(np.isnan(known[name]), source.to_numpy(), known[name])
    return known


def with_catalog(table: pl.DataFrame, catalog: pl.DataFrame) -> pl.DataFrame:
    """Add the `aligned` catalogue to a feature table. A name that is taken gets `catalog_`."""
    replaceable = table.select(_MAY_BE_GIVEN).columns
    used = {"ra", "dec"} | ({"W1", "W2", "W3", "W4"} if "W1-W2" in replaceable else set())
    used |= {"rb", "sgscore1"}.intersection(replaceable)
    spent = {column for name in used for column in _spelled(name, catalog.columns)}
    added = []
    for values in catalog:
        if values.name in spent:
            continue
        if values.name in replaceable:
            added.append(values.fill_null(table[values.name]))
        elif values.name in table.columns:
            added.append(values.alias(f"catalog_{values.name}"))
        else:
            added.append(values)
    return table.with_columns(added)


def never_learned(columns: Collection[str], *, rest_frame: bool) -> set[str]:
    """The columns of a feature table that no new model takes as features.

    They are the ids and, if the features were measured in the `rest_frame`, redshift and E(B-V).

    >>> sorted(never_learned(["gaia_source_id", "z", "u-g"], rest_frame=True))
    ['gaia_source_id', 'z']
    """
    given = {column.removeprefix("catalog_") for column in columns}
    spent = {c for name in _REST_FRAME for c in _spelled(name, given)} if rest_frame else set()
    return {c for c in columns if c.removeprefix("catalog_") in spent or _ID_NAME.search(c)}


def unused_columns(
    catalog: pl.DataFrame, learned: Collection[str], *, rest_frame: bool
) -> list[str]:
    """The catalogue's numeric columns that have no part in a model's scores, positions aside.

    Parameters
    ----------
    catalog : polars.DataFrame
        From `load_catalog`.
    learned : collection of str
        The model's features.
    rest_frame : bool
        Whether the model's features are measured with redshift and E(B-V).
    """
    names = ["ra", "dec", *(_REST_FRAME if rest_frame else ())]
    if any(re.search(r"-W[23]$", feature) for feature in learned):
        names += ["W1", "W2", "W3", "W4"]
    used = {column for name in names for column in _spelled(name, catalog.columns)}
    used |= {feature.removeprefix("catalog_") for feature in learned} | set(learned)
    return [column for column in catalog.select(cs.numeric()).columns if column not in used]


def carry_columns(
    scores: pl.DataFrame, catalog: pl.DataFrame | None, *, reserved: Collection[str] = ()
) -> pl.DataFrame:
    """Add every column of the catalogue to a table of objects.

    `ra`, `dec`, `redshift` and `ebv` take those names, whatever their spelling, and hold what
    the features were measured with. Any other name that `scores` has, or that is `reserved`,
    gets the prefix `catalog_`.
    """
    if catalog is None:
        return scores
    rows = _rows_of(catalog, scores)
    known = ingredients(rows, scores)
    standard = [name for name in ("ra", "dec", *_REST_FRAME) if _quantity(name, rows) is not None]
    scores = scores.with_columns(pl.Series(n, known[n], nan_to_null=True) for n in standard)
    spent = {_spelled(name, rows.columns)[0] for name in standard}
    taken = {*scores.columns, *reserved}
    for values in rows.drop(spent):
        name = values.name
        while name in taken:
            name = f"catalog_{name}"
        taken.add(name)
        scores = scores.with_columns(values.alias(name))
    return scores
