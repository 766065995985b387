"""The container for light curves, and its views as flat arrays for kernels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl

from oddlight.bands import blue_to_red
from oddlight.fields import FIELDS

PhotometryKind = Literal["difference", "apparent", "both"]

POINT_KIND = pl.Enum(["detection", "forced", "limit"])
DETECTION, FORCED, LIMIT = range(3)  # `POINT_KIND` in arrays
FLUX_ZERO_POINT = 23.9  # `flux` is in microjansky
MAG_PER_LOG_FLUX = 1.0857362047581294  # 2.5 / ln 10
LIMIT_SIGMAS = 5  # surveys quote a limit, and raise an alert, at five times the noise
FORCED_DETECTION_ERROR = 1.0857 / LIMIT_SIGMAS  # mag: a forced point below it is a detection
OBJECT_COLUMNS = (*FIELDS, "time_system", "photometry", "cutout_source")
_SAME_EXPOSURE = 6e-5  # days: how far a time may move when it is rounded to four decimals
_LARGEST_ERROR = 1.0  # mag: a larger error says nothing about the magnitude


def among(ids: Iterable[str]) -> pl.Expr:
    """An expression that is true for the rows whose `object_id` is one of `ids`."""
    names = ids if isinstance(ids, pl.Series) else pl.Series([str(name) for name in ids])
    return pl.col("object_id").is_in(names.cast(pl.String).implode())


def to_flux(mag: np.ndarray) -> np.ndarray:
    """AB magnitudes as fluxes in microjansky."""
    return np.exp((FLUX_ZERO_POINT - mag) / MAG_PER_LOG_FLUX)


class Photometry(NamedTuple):
    """Good detections and limits in magnitudes, band by band.

    Band `b` of object `i` is the rows from `offsets[i * n_bands + b]` up to the next offset,
    sorted by time. `limit_offsets` does the same for the limits.

    Attributes
    ----------
    n_bands : int
    offsets, limit_offsets : ndarray of int64, shape (objects * n_bands + 1,)
    time, limit_time : ndarray
        MJD.
    mag, err : ndarray
        Magnitudes of the kind that was asked for.
    raw_mag, raw_err : ndarray
        Magnitudes as delivered: for alerts, those of the difference flux.
    sign : ndarray
        -1 where the delivered flux is negative, otherwise 1.
    limit_mag : ndarray
        Limiting magnitudes.
    """

    n_bands: int
    offsets: np.ndarray
    time: np.ndarray
    mag: np.ndarray
    err: np.ndarray
    raw_mag: np.ndarray
    raw_err: np.ndarray
    sign: np.ndarray
    limit_offsets: np.ndarray
    limit_time: np.ndarray
    limit_mag: np.ndarray

    @property
    def negative(self) -> np.ndarray:
        """Which of `mag` are the magnitude of a negative flux. An apparent one never is."""
        return (self.sign < 0) & (self.mag == self.raw_mag)


class Fluxes(NamedTuple):
    """Every good measurement as a flux, one for each exposure.

    Object `i` is the rows from `offsets[i]` up to `offsets[i + 1]`, all bands together, sorted by
    time.

    Attributes
    ----------
    offsets : ndarray of int64, shape (objects + 1,)
    time : ndarray
        MJD.
    flux, err : ndarray
        Signed microjansky, as delivered: for alerts, the difference flux. A limit has a flux of
        zero, and the limiting flux over `LIMIT_SIGMAS` as its error.
    band : ndarray of int64
        An index into the bands that were asked for.
    kind : ndarray of int8
        `DETECTION`, `FORCED` or `LIMIT`.
    reference : ndarray
        Microjansky: what must be added to `flux` to give the apparent flux. NaN where unknown.
    """

    offsets: np.ndarray
    time: np.ndarray
    flux: np.ndarray
    err: np.ndarray
    band: np.ndarray
    kind: np.ndarray
    reference: np.ndarray


@dataclass(frozen=True)
class LightCurves:
    """Cleaned light curves of any number of objects. Make them with `oddlight.read`.

    `len(curves)` counts the objects, iterating gives their ids, and `curves[id]` is one object's
    `LightCurves`.

    Attributes
    ----------
    points : polars.DataFrame
        Sorted by `object_id`, `band` and `mjd`. It always has those, `kind`, `mag`, `mag_err` and
        `good`; a limit's `mag` is its limiting magnitude. Where the input supplies them it also
        has `sign`, `flux` and `flux_err` (microjansky), `apparent_mag`, `apparent_mag_err`, `rb`,
        `source_id` (the alert or visit), `reference_id` (the template or field), and for data
        releases `original_id` and `field_offset`. A point that is not `good`, and a forced point
        of zero flux, may lack `mag` and `mag_err`.
    objects : polars.DataFrame
        One row per object, sorted by `object_id`. Where they are known it has the fields of
        `oddlight.fields.FIELDS` (such as `ra` and `dec`), `time_system`, `photometry`
        ("difference", "apparent" or "both"), `cutout_source` and `unaligned_offset` (between
        data-release fields).
    dropped : dict of str to int
        The number of rows left out, by reason.
    skipped : polars.DataFrame
        `object_id` and `reason` of the objects left out.
    unread : dict of str to str
        The cause for each file that could not be read.

    Examples
    --------
    >>> from oddlight.simulate import simulate
    >>> curves = simulate(3).curves
    >>> first = curves.ids[0]
    >>> first in curves, len(curves[first])
    (True, 1)
    """

    points: pl.DataFrame
    objects: pl.DataFrame
    dropped: dict[str, int] = field(default_factory=dict)
    skipped: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema={"object_id": pl.String, "reason": pl.String})
    )
    unread: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.objects.height

    def __repr__(self) -> str:
        return f"LightCurves({len(self)} objects, {self.points.height} points, bands {self.bands})"

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, object_id: object) -> bool:
        index = self.ids.search_sorted(str(object_id), "left")
        return index < len(self) and self.ids[index] == str(object_id)

    def __getitem__(self, object_id: str | int) -> Self:
        """One object's curve. A number is taken as an id, never as a position.

        Raises
        ------
        KeyError
            If there is no such object. The message gives the reason for one that was skipped.
        """
        name = str(object_id)
        if name not in self:
            reasons = self.skipped.filter(object_id=name)["reason"]
            raise KeyError(f"{name} was skipped: {reasons[0]}" if len(reasons) else name)
        index = self.ids.search_sorted(name, "left")
        start, stop = self.offsets[index : index + 2]
        return type(self)(self.points[start:stop], self.objects[index : index + 1])

    @property
    def ids(self) -> pl.Series:
        """The objects' ids, as sorted text."""
        return self.objects["object_id"]

    @cached_property
    def bands(self) -> tuple[str, ...]:
        """The bands that have a point, from blue to red."""
        return blue_to_red(self.points["band"].unique())

    @cached_property
    def offsets(self) -> np.ndarray:
        """Object `i` owns the rows of `points` from `offsets[i]` up to `offsets[i + 1]`."""
        starts = self.points["object_id"].search_sorted(self.ids, "left").to_numpy()
        return np.append(starts, self.points.height).astype(np.int64)

    @property
    def owners(self) -> np.ndarray:
        """For each row of `points`, the index of its object."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def select(self, ids: Iterable[str]) -> Self:
        """The curves of some objects alone.

        Parameters
        ----------
        ids : iterable of str
            Those that are not among the curves are ignored.

        Returns
        -------
        LightCurves
        """
        wanted = among(ids)
        return replace(self, points=self.points.filter(wanted), objects=self.objects.filter(wanted))

    def rename_bands(self, names: Mapping[str, str]) -> Self:
        """The same curves with other names for some bands.

        Parameters
        ----------
        names : mapping of str to str
            New names by old. Bands that get the same name become one band.

        Returns
        -------
        LightCurves
        """
        changed = {old: names[old] for old in self.bands if names.get(old, old) != old}
        if not changed:
            return self
        points = self.points.with_columns(pl.col("band").replace(changed))
        return replace(self, points=points.sort("object_id", "band", "mjd", maintain_order=True))

    def to_table(self) -> pl.DataFrame:
        """One row per point, with its object's metadata. `oddlight.read` takes it back."""
        shared = [name for name in OBJECT_COLUMNS if name in self.objects.columns]
        extra = self.objects.select("object_id", *(n for n in shared if n not in self.points))
        return self.points.join(extra, "object_id", "left", maintain_order="left")

    def photometry(
        self, kind: PhotometryKind = "apparent", bands: Sequence[str] | None = None
    ) -> Photometry:
        """The good detections and limits, as arrays of magnitudes.

        A forced point above five sigma counts as a detection.

        Parameters
        ----------
        kind : {"apparent", "difference"}, default "apparent"
            An object takes apparent magnitudes when the first detection in each of its bands has
            one. Otherwise it has no reference source, and its delivered magnitudes are all its
            light. A recipe's "both" is taken as "apparent".
        bands : sequence of str, optional
            The bands to take, in this order. All of them by default.

        Returns
        -------
        Photometry
        """
        bands = tuple(self.bands if bands is None else bands)
        every = self._good_rows(bands)
        errors = self._numbers("mag_err", every.row)
        significant = (every.kind == FORCED) & (errors < FORCED_DETECTION_ERROR)
        found = every.where((every.kind == DETECTION) | significant).one_per_exposure()
        raw_mag, raw_err = self._numbers("mag", found.row), self._numbers("mag_err", found.row)
        mag, err = raw_mag, raw_err
        if kind != "difference" and "apparent_mag" in self.points.columns:
            apparent, owner = self._numbers("apparent_mag", found.row), found.slot // len(bands)
            has_reference = np.ones(len(self), bool)
            has_reference[owner[(np.diff(found.slot, prepend=-1) > 0) & np.isnan(apparent)]] = False
            apparent_err = self._numbers("apparent_mag_err", found.row)
            has_reference &= np.bincount(owner, apparent_err < _LARGEST_ERROR, len(self)) > 0
            mag = np.where(has_reference[owner], apparent, mag)
            err = np.where(has_reference[owner], apparent_err, err)
        usable = ~np.isnan(mag) & (err < _LARGEST_ERROR)
        found, limits = found.where(usable), every.where(every.kind == LIMIT)
        edges = np.arange(len(self) * len(bands) + 1)
        return Photometry(
            n_bands=len(bands),
            offsets=np.searchsorted(found.slot, edges),
            time=found.time,
            mag=mag[usable],
            err=err[usable],
            raw_mag=raw_mag[usable],
            raw_err=raw_err[usable],
            sign=np.where(self._numbers("sign", found.row) < 0, -1.0, 1.0),
            limit_offsets=np.searchsorted(limits.slot, edges),
            limit_time=limits.time,
            limit_mag=self._numbers("mag", limits.row),
        )

    def fluxes(self, bands: Sequence[str] | None = None) -> Fluxes:
        """Every good detection, forced point and limit, as arrays of fluxes.

        Of two measurements of one exposure, a detection is kept before a forced point, and that
        before a limit.

        Parameters
        ----------
        bands : sequence of str, optional
            The bands to take. All of them by default.

        Returns
        -------
        Fluxes
        """
        bands = tuple(self.bands if bands is None else bands)
        found = self._good_rows(bands).one_per_exposure()
        size = to_flux(self._numbers("mag", found.row))
        flux = np.where(self._numbers("sign", found.row) < 0, -size, size)
        err = size * self._numbers("mag_err", found.row) / MAG_PER_LOG_FLUX
        stated, stated_err = (self._numbers(name, found.row) for name in ("flux", "flux_err"))
        is_stated, is_limit = ~np.isnan(stated + stated_err), found.kind == LIMIT
        flux = np.where(is_limit, 0.0, np.where(is_stated, stated, flux))
        err = np.where(is_limit, size / LIMIT_SIGMAS, np.where(is_stated, stated_err, err))
        reference = to_flux(self._numbers("apparent_mag", found.row)) - flux
        owner, band = np.divmod(found.slot, max(len(bands), 1))
        usable = np.flatnonzero(np.isfinite(flux) & (err > 0))
        # Complex numbers sort by their real part first, and a merging sort finds the bands' runs.
        order = usable[np.argsort((owner + 1j * found.time)[usable], kind="stable")]
        offsets = np.searchsorted(owner[order], np.arange(len(self) + 1))
        columns = (found.time, flux, err, band, found.kind, reference)
        return Fluxes(offsets, *(values[order] for values in columns))

    def _numbers(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Some rows of a column of `points`; NaN where it is null or absent."""
        if name not in self.points.columns:
            return np.full(len(rows), np.nan)
        return self.points[name].to_numpy()[rows].astype(np.float64, copy=False)

    def _good_rows(self, bands: tuple[str, ...]) -> "_Rows":
        index = self.points["band"].cast(pl.Enum(bands), strict=False).to_physical()
        row = np.flatnonzero((self.points["good"] & index.is_not_null()).to_numpy())
        slot = self.owners[row] * len(bands) + index.fill_null(0).to_numpy()[row]
        if (np.diff(slot) < 0).any():  # stored by the bands' names, wanted in the order given
            order = np.argsort(slot, kind="stable")
            row, slot = row[order], slot[order]
        kind = self.points["kind"].cast(POINT_KIND).to_physical().to_numpy()[row].astype(np.int8)
        return _Rows(row, slot, self._numbers("mjd", row), kind)


class _Rows(NamedTuple):
    """Some rows of `LightCurves.points`, sorted by `slot` (object and band) and then by time."""

    row: np.ndarray
    slot: np.ndarray
    time: np.ndarray
    kind: np.ndarray

    def where(self, chosen: np.ndarray) -> "_Rows":
        return self if chosen.all() else _Rows(*(values[chosen] for values in self))

    def one_per_exposure(self) -> "_Rows":
        """Without the lesser of two kinds of measurement that were made on the same image."""
        if not (self.kind == FORCED).any():
            return self
        gap = np.where(np.diff(self.slot) == 0, abs(np.diff(self.time)), np.inf)
        # In fast photometry all points are this close, and they are separate exposures.
        around = np.minimum(np.append(np.inf, gap[:-1]), np.append(gap[1:], np.inf))
        first, second = self.kind[:-1], self.kind[1:]
        one_forced = (first == FORCED) != (second == FORCED)
        pairs = np.flatnonzero(one_forced & (gap < _SAME_EXPOSURE) & (4 * gap < around))
        kept = np.ones(len(self.row), bool)
        kept[pairs + (first[pairs] < second[pairs])] = False
        return self.where(kept)
