"""Sky positions as catalogues write them, and the search for the nearest one."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from oddlight.io.cleaning import cells
from oddlight.io.cleaning.units import degrees

_ENDINGS: tuple[str, ...] = (
    "",
    "deg",
    "j2000",
    "icrs",
    "2000",
    "j2000deg",
    "degrees",
    "mean",
    "obj",
)
_ENDINGS += ("j", "jd", "hms", "dms", "str", "sexagesimal", "j2000hms", "j2000dms")
_IN_HOURS = ("rahours", "rahour", "rahr", "rahrs")
# In lower case and without punctuation, the preferred one first.
RA_NAMES = (
    *(stem + ending for ending in _ENDINGS for stem in ("ra", "rightascension")),
    *("meanra", "coordra", "objra", "targetra", "alphaj2000", *_IN_HOURS),
)
DEC_NAMES = (
    *(stem + end for end in _ENDINGS for stem in ("dec", "de", "decl", "declination")),
    *("meandec", "coorddec", "objdec", "targetdec", "deltaj2000"),
)
_PAIR_NAMES: tuple[str, ...] = (
    "coordinates",
    "coords",
    "coord",
    "position",
    "radec",
    "j2000",
    "j20000",
)
_PAIR_NAMES += ("coord1icrsj20002000", "coord1fk5j20002000")  # SIMBAD's
_CDS_PARTS = ("RAh", "RAm", "RAs", "DE-", "DEd", "DEm", "DEs")
POSITION_NAMES = frozenset(
    (*RA_NAMES, *DEC_NAMES, *_PAIR_NAMES, "rah", "ram", "ras", "ded", "dem", "des")
)

_PAIR = r"^\s*(.*?\S)(?:\s*,\s*|\s+)([-+−].*)$|^\s*([^\s,]+)[\s,]+([^\s,]+)\s*$"
_LEAST_ZONE = 10 / 3600  # degrees, so that a zone's number fits in its bits
_ZONE_BITS = 17
_MARGIN = 1e-7  # degrees; more than any rounding
_PAIRS_AT_ONCE = 2_000_000


def plain_name(column: str) -> str:
    """A column's name in lower case, with letters and digits alone."""
    return re.sub(r"[\W_]", "", column.lower())


def column_named(spellings: Iterable[str], columns: Iterable[str]) -> str | None:
    """The column whose `plain_name` comes first among `spellings`."""
    plain = {plain_name(column): column for column in reversed(list(columns))}
    return next((plain[spelling] for spelling in spellings if spelling in plain), None)


def positions(table: pl.DataFrame) -> pl.DataFrame | None:
    """A table's `ra` and `dec` in degrees, both null where either is unreadable or impossible.

    None if no columns have the names of J2000 coordinates.

    >>> positions(pl.DataFrame({"RAJ2000": ["01:00:00"], "DEJ2000": ["-00 30 00"]})).row(0)
    (15.0, -0.5)
    """
    ra_name, dec_name = (column_named(names, table.columns) for names in (RA_NAMES, DEC_NAMES))
    if ra_name and dec_name:
        ra, dec = degrees(table[ra_name], in_hours=True), degrees(table[dec_name], in_hours=False)
        if plain_name(ra_name) in _IN_HOURS:
            ra = (15 * cells.numbers(table[ra_name])).fill_null(ra)
    elif set(_CDS_PARTS) <= set(table.columns):
        h, m, s, d, arcmin, arcsec = (cells.numbers(table[n]) for n in _CDS_PARTS if n != "DE-")
        south = table["DE-"].cast(pl.String).str.contains("-").fill_null(False)
        ra = 15 * (h + m / 60 + s / 3600)
        dec = (d + arcmin / 60 + arcsec / 3600) * (1 - 2 * south.cast(pl.Float64))
    elif pair := column_named(_PAIR_NAMES, table.select(pl.col(pl.String)).columns):
        parts = table[pair].str.extract_groups(_PAIR).struct.unnest()
        ra = degrees(parts["1"].fill_null(parts["3"]), in_hours=True)
        dec = degrees(parts["2"].fill_null(parts["4"]), in_hours=False)
    else:
        return None
    real = pl.col("ra").is_between(-180, 360) & pl.col("dec").is_between(-90, 90)
    wrapped = pl.when(pl.col("ra") < 0).then(pl.col("ra") + 360).otherwise("ra")
    given = pl.DataFrame({"ra": ra, "dec": dec})
    return given.select(ra=pl.when(real).then(wrapped), dec=pl.when(real).then("dec"))


def separation(ra: np.ndarray, dec: np.ndarray, ra2: np.ndarray, dec2: np.ndarray) -> np.ndarray:
    """Angles on the sky in arcseconds, by the haversine formula, from positions in degrees."""
    across = np.cos(np.radians(dec)) * np.cos(np.radians(dec2))
    haversine = np.sin(np.radians(dec2 - dec) / 2) ** 2
    haversine += across * np.sin(np.radians(ra2 - ra) / 2) ** 2
    return 3600 * np.degrees(2 * np.arcsin(np.sqrt(haversine)))


class SkyIndex:
    """Positions sorted by zone of declination and then by RA, for searches of one radius.

    One sort is several times faster than building a tree, which matters for a large catalogue.

    Parameters
    ----------
    ra, dec : numpy.ndarray
        In degrees, all finite, with `ra` from 0 to 360.
    radius : float
        In arcseconds.
    """

    def __init__(self, ra: np.ndarray, dec: np.ndarray, radius: float) -> None:
        self._ra, self._dec, self._radius = ra, dec, radius
        self._height = max(radius / 3600 + _MARGIN, _LEAST_ZONE)
        # Zone, RA and row share one integer, since sorting values is faster than sorting indices.
        self._row_bits = len(ra).bit_length()
        self._ra_bits = 63 - _ZONE_BITS - self._row_bits
        self._keys = self._key(self._zone(dec), ra)
        self._keys |= np.arange(len(ra))
        self._keys.sort()

    def _zone(self, dec: np.ndarray) -> np.ndarray:
        return ((dec + 90) / self._height).astype(np.int64)

    def _key(self, zone: np.ndarray, ra: np.ndarray) -> np.ndarray:
        keys = zone << self._ra_bits
        keys += (ra * (2**self._ra_bits / 361)).astype(np.int64)
        keys <<= self._row_bits
        return keys

    def nearest(self, ra: np.ndarray, dec: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each position's nearest row within the radius, and its separation in arcseconds.

        They are -1 and infinity where there is none. Of equally near rows, the first is taken.
        """
        placed = np.isfinite(ra) & np.isfinite(dec)
        # A placeholder position may be repeated thousands of times on both sides.
        distinct, inverse = np.unique(ra[placed] % 360 + 1j * dec[placed], return_inverse=True)
        best, least = np.full(len(distinct), -1), np.full(len(distinct), np.inf)
        for asker, row in self._pairs(distinct.real, distinct.imag):
            here = distinct[asker]
            apart = separation(here.real, here.imag, self._ra[row], self._dec[row])
            order = np.flatnonzero(apart <= self._radius)
            order = order[np.lexsort((row[order], apart[order], asker[order]))]
            first = order[np.diff(asker[order], prepend=-1) > 0]
            first = first[apart[first] < least[asker[first]]]
            best[asker[first]], least[asker[first]] = row[first], apart[first]
        rows, arcsec = np.full(len(ra), -1), np.full(len(ra), np.inf)
        rows[placed], arcsec[placed] = best[inverse], least[inverse]
        return rows, arcsec

    def _pairs(self, ra: np.ndarray, dec: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Indices of positions, and of the rows in the box around each, in bounded batches."""
        radius = self._radius / 3600 + _MARGIN
        sine = np.sin(np.radians(radius)) / np.cos(np.radians(dec))
        holds_pole = np.abs(dec) + radius >= 90
        reach = np.where(holds_pole, 180, np.degrees(np.arcsin(np.minimum(sine, 1)))) + _MARGIN
        zone, row_mask = self._zone(dec), 2**self._row_bits - 1
        for shift in (0, -360, 360):  # a box that crosses RA 0 goes on at the other end
            west, east = np.maximum(ra + shift - reach, 0), np.minimum(ra + shift + reach, 360)
            askers = np.flatnonzero(west <= east)
            askers = askers[np.argsort(zone[askers], kind="stable")]  # searches in order are faster
            for step in (-1, 0, 1):
                first, last = (self._key(zone[askers] + step, end[askers]) for end in (west, east))
                starts = np.searchsorted(self._keys, first)
                counts = np.searchsorted(self._keys, last | row_mask, "right") - starts
                cuts = np.flatnonzero(np.diff(counts.cumsum() // _PAIRS_AT_ONCE)) + 1
                for chosen in np.split(np.arange(len(askers)), cuts):
                    n = counts[chosen]
                    places = np.repeat(starts[chosen] - (n.cumsum() - n), n) + np.arange(n.sum())
                    yield np.repeat(askers[chosen], n), self._keys[places] & row_mask
