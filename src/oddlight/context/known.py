"""Matching objects by position with tables of known ones."""

import logging
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from oddlight import io
from oddlight.context import xmatch
from oddlight.context.catalog import carry_columns
from oddlight.context.coordinates import (
    POSITION_NAMES,
    SkyIndex,
    column_named,
    plain_name,
    positions,
)
from oddlight.curves import among
from oddlight.errors import OddlightError
from oddlight.io.cleaning import cells

DEFAULT_RADIUS = 2.0  # arcseconds: ZTF's and Rubin's positions, and most catalogues', are better
MAX_RADIUS = 3600.0  # arcseconds
MATCH_SCHEMA = pl.Schema(
    {"match_name": pl.String, "match_type": pl.String, "match_arcsec": pl.Float64}
    | {"match_source": pl.String}
)
_NO_MATCHES = pl.DataFrame(schema={"object_id": pl.String, **MATCH_SCHEMA})
_RETRY_AFTER = 300.0  # seconds for which a stream leaves a failed service alone
_ONE_LOOK_UP = threading.Lock()  # a stream asks from its scoring and its saving thread
_NAMES = (
    *("name", "mainid", "iauname", "objname", "objectname", "sourcename", "targetname", "tnsname"),
    *("iauid", "gcvs", "varname", "designation", "identifier", "object", "target", "star"),
    *("objectid", "sourceid", "source", "id", "oid", "objid", "ztfid", "index"),
)
_TYPES = (
    *("type", "maintype", "otype", "vartype", "objtype", "objecttype", "simbadtype", "sourcetype"),
    *("class", "classification", "bestclassname", "classalerce", "label", "typ", "cl", "subtype"),
)
_GALACTIC = ("glon", "glat")

log = logging.getLogger("oddlight")


def _with_equatorial(table: pl.DataFrame) -> pl.DataFrame:
    """A table that has only Galactic coordinates, with `ra` and `dec` added."""
    lon, lat = (column_named([name], table.columns) for name in _GALACTIC)
    if lon is None or lat is None or positions(table.clear()) is not None:
        return table
    from astropy.coordinates import SkyCoord

    along, across = (cells.numbers(table[name]).to_numpy() for name in (lon, lat))
    across = np.where(abs(across) <= 90, across, np.nan)
    sky = SkyCoord(along, across, unit="deg", frame="galactic").icrs
    return table.with_columns(ra=sky.ra.deg, dec=sky.dec.deg)


def _described(table: pl.DataFrame) -> list[pl.Series]:
    """The columns of names and of types, as they are."""
    found = []
    for role, spellings in (("match_name", _NAMES), ("match_type", _TYPES)):
        column = column_named(spellings, table.columns)
        found.append(table[column].alias(role) if column else pl.Series(role).clear(table.height))
    return found


def _text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).str.replace_all(r"\s+", " ").str.strip_chars()
    # GCVS calls a fast nova NA.
    return text.zip_with(~cells.is_blank(text) | (text == "NA"), text.clear(1))


class _LocalTable:
    """A file's positions, indexed, with their names and types."""

    def __init__(self, source: Any, radius: float) -> None:
        self.name = Path(source).name if isinstance(source, str | Path) else "table"
        where = str(source) if isinstance(source, str | Path) else "the table of known objects"
        pieces = []
        for frame in io.table_frames(source, POSITION_NAMES.union(_NAMES, _TYPES, _GALACTIC)):
            if (placed := positions(_with_equatorial(frame))) is None:
                shown = ", ".join(repr(column[:30]) for column in frame.columns[:12])
                raise OddlightError(f"{where}: no J2000 coordinates (ra and dec) among {shown}")
            pieces.append(placed.hstack(_described(frame)))
        rows = pl.concat(pieces, how="vertical_relaxed").with_row_index("line", 1)
        if (unplaced := rows["ra"].null_count()) == rows.height:
            raise OddlightError(f"{where}: no row has coordinates in degrees or sexagesimal")
        if unplaced:
            first = rows["line"][rows["ra"].is_null().arg_max() or 0]
            log.warning(
                f"{where}: left out {unplaced:,} row(s) without readable coordinates, "
                f"such as data row {first}"
            )
            rows = rows.drop_nulls("ra")
        self._rows = rows.drop("ra", "dec")
        self._index = SkyIndex(rows["ra"].to_numpy(), rows["dec"].to_numpy(), radius)

    def match(self, places: pl.DataFrame) -> pl.DataFrame:
        rows, arcsec = self._index.nearest(places["ra"].to_numpy(), places["dec"].to_numpy())
        found = self._rows[rows[rows >= 0]]
        unnamed = f"{self.name} row " + found["line"].cast(pl.String)
        return places.filter(rows >= 0).select(
            "object_id",
            match_name=_text(found["match_name"]).fill_null(unnamed),
            match_type=_text(found["match_type"]),
            match_arcsec=arcsec[rows >= 0],
            match_source=pl.lit(self.name),
        )


class _OnlineTable:
    """A table at CDS. No object is sent twice."""

    def __init__(self, name: str, radius: float) -> None:
        xmatch.check_usable(name, radius)
        self.name, self._radius = name, radius
        self.asked: set[str] = set()
        self.matches = _NO_MATCHES
        self.failure: str | None = None
        self._retry_at = -np.inf

    def ask(self, places: pl.DataFrame) -> bool:
        places = places.filter(~among(self.asked))
        if places.is_empty() or time.monotonic() < self._retry_at:
            return False
        try:
            pairs, columns = xmatch.query(self.name, places, self._radius)
        except OddlightError as error:
            self.failure, self._retry_at = str(error), time.monotonic() + _RETRY_AFTER
            log.warning(f"{error}. {places.height:,} candidate(s) were not looked up there.")
            return False
        self.asked.update(places["object_id"])
        found = pairs.with_columns(map(_text, _described(columns))).join(
            places.with_row_index("row"), "row"
        )
        found = found.with_columns(
            pl.col("match_name").fill_null(self.name), match_source=pl.lit(self.name)
        )
        self.matches = pl.concat([self.matches, found.select(self.matches.columns)])
        return True


class KnownObjects:
    """Tables of known objects to match against. Files are read at once, and only once.

    Parameters
    ----------
    sources : path, table, str, or a list of them
        Tables with J2000 coordinates; or "simbad" or "vizier:TABLE", which `look_up` asks online.
    radius : float, optional
        In arcseconds. The default is 2.

    Raises
    ------
    OddlightError
        If a file cannot be read or has no coordinates, or the radius is out of range.
    """

    def __init__(self, sources: Any, radius: float | None = None) -> None:
        radius = DEFAULT_RADIUS if radius is None else radius
        if not 0 < radius <= MAX_RADIUS:
            raise OddlightError(
                f"--radius is in arcseconds, above 0 and at most {MAX_RADIUS:g}, not {radius}"
            )
        self.radius = radius
        self._online: list[_OnlineTable] = []
        self._local: list[_LocalTable] = []
        for source in sources if isinstance(sources, list | tuple) else [sources]:
            if name := xmatch.service_name(source):
                self._online.append(_OnlineTable(name, radius))
            else:
                self._local.append(_LocalTable(source, radius))

    @classmethod
    def given(cls, sources: Any, radius: float | None) -> Self | None:
        """The tables that a verb's `known` and `radius` ask for, if any."""
        if sources is not None and not (isinstance(sources, list | tuple) and not sources):
            return cls(sources, radius)
        if radius is not None:
            raise OddlightError("--radius is that of a match, so it needs --known")
        return None

    @property
    def names(self) -> list[str]:
        """Each table's name, as in `match_source`."""
        return [table.name for table in self._local] + [table.name for table in self._online]

    @staticmethod
    def require_positions(objects: pl.LazyFrame, catalog: pl.DataFrame | None) -> None:
        """Refuse input without any position, and count the objects that have none."""
        named = [name for name in objects.collect_schema() if plain_name(name) in POSITION_NAMES]
        own = objects.select("object_id", *named).collect()
        if (given := positions(own)) is not None:
            own = own.with_columns(given)
        placed = _placed(carry_columns(own, catalog)).height
        if not placed:
            raise OddlightError(
                "--known matches by position, and the input has none: "
                "give ra and dec with the light curves or in --catalog"
            )
        if placed < own.height:
            log.warning(f"{own.height - placed:,} object(s) have no position, so match nothing.")

    @property
    def failures(self) -> list[str]:
        """What went wrong with each online table that has failed."""
        return [table.failure for table in self._online if table.failure]

    def look_up(self, candidates: pl.DataFrame) -> bool:
        """Send the `ra` and `dec` of new candidates to the online tables, for `match` to use.

        A failure is logged and kept in `failures`. Returns whether any table answered.
        """
        with _ONE_LOOK_UP:
            answered = [table.ask(_placed(candidates)) for table in self._online]
        return any(answered)

    def match(self, objects: pl.DataFrame) -> pl.DataFrame:
        """Add each object's nearest match in the files, or among what `look_up` has found.

        `objects` has `object_id`, and `ra` and `dec` in degrees. The new columns are those of
        `MATCH_SCHEMA`, null where nothing matches; a nearer match that it has already stays.
        Nothing is sent anywhere.
        """
        places = _placed(objects)
        found = [table.match(places) for table in self._local]
        return _with_nearest(objects, [*found, *(table.matches for table in self._online)])


def _placed(objects: pl.DataFrame) -> pl.DataFrame:
    absent = {name: None for name in ("ra", "dec") if name not in objects.columns}
    position = pl.col("ra", "dec").cast(pl.Float64).fill_nan(None)
    return objects.with_columns(**absent).select("object_id", position).drop_nulls()


def _with_nearest(objects: pl.DataFrame, found: Iterable[pl.DataFrame]) -> pl.DataFrame:
    earlier = _NO_MATCHES
    if "match_source" in objects.columns:
        earlier = objects.select(earlier.columns).drop_nulls("match_source")
    matches = pl.concat([earlier, *found]).sort("match_arcsec", maintain_order=True)
    nearest = matches.unique("object_id", keep="first")
    objects = objects.drop(MATCH_SCHEMA.names(), strict=False)
    return objects.join(nearest, "object_id", "left", maintain_order="left")
