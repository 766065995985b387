"""The container for light curves: flat columns plus offsets, any number of bands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl

PhotometryKind = Literal["difference", "apparent"]

POINT_KIND = pl.Enum(["detection", "forced", "limit"])
FLUX_ZERO_POINT = 23.9  # `flux` is in microjansky
FORCED_DETECTION_ERROR = 1.0857 / 5  # a forced point above 5 sigma counts as a detection
OBJECT_COLUMNS = ("ra", "dec", "sgscore1", "time_system", "photometry", "cutout_source")
_MEASURED = ("mjd", "kind", "mag", "mag_err", "sign", "apparent_mag", "apparent_mag_err")
_BY_WAVELENGTH = ("u", "U", "B", "g", "c", "V", "G", "r", "R", "o", "i", "I", "z", "y", "J", "H")


def among(ids: Iterable[str]) -> pl.Expr:
    """True for the rows of the given objects."""
    names = ids if isinstance(ids, pl.Series) else pl.Series([str(name) for name in ids])
    return pl.col("object_id").is_in(names.cast(pl.String).implode())


def is_band(name: str) -> bool:
    """Whether `name` is that of a common photometric band."""
    return name in _BY_WAVELENGTH


def blue_to_red(bands: Iterable[str]) -> tuple[str, ...]:
    """Order band names by wavelength, with unknown names last and alphabetical."""
    names = set(bands)
    known = [band for band in _BY_WAVELENGTH if band in names]
    return (*known, *sorted(names.difference(known)))


class Photometry(NamedTuple):
    """Usable points as flat arrays, for kernels.

    Band `b` of object `i` is `offsets[i * n_bands + b]` up to the next offset, sorted by time.
    """

    n_bands: int
    offsets: np.ndarray
    time: np.ndarray
    mag: np.ndarray  # of the kind asked for
    err: np.ndarray
    raw_mag: np.ndarray  # as delivered: the difference magnitude, for alerts
    raw_err: np.ndarray
    sign: np.ndarray
    limit_offsets: np.ndarray
    limit_time: np.ndarray
    limit_mag: np.ndarray

    @property
    def negative(self) -> np.ndarray:
        """Which of `mag` are the magnitude of a negative flux. An apparent one never is."""
        return (self.sign < 0) & (self.mag == self.raw_mag)


@dataclass(frozen=True)
class LightCurves:
    """Cleaned light curves of any number of objects.

    `points` is sorted by `object_id`, `band` and `mjd`. It always has those, `kind`, `mag`,
    `mag_err` and `good`; a limit's `mag` is its limiting magnitude. Where the input supplies them
    it also has `sign`, `flux`, `flux_err`, `apparent_mag`, `apparent_mag_err`, `rb`, `source_id`
    (the alert or visit), `reference_id` (the template or field), and for data releases
    `original_id` and `field_offset`. A point that is not `good`, and a forced point of zero flux,
    may lack `mag` and `mag_err`.

    `objects` has one row per object, sorted by `object_id`, with `ra`, `dec`, `rb`, `sgscore1`,
    `time_system`, `photometry` ("difference", "apparent" or "both"), `cutout_source` and
    `unaligned_offset` (between data-release fields) where they are known.

    `dropped` counts the rows left out by reason, `skipped` lists the objects left out, and
    `unread` gives the cause for each file that could not be read.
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

    @property
    def ids(self) -> pl.Series:
        return self.objects["object_id"]

    @cached_property
    def bands(self) -> tuple[str, ...]:
        return blue_to_red(self.points["band"].unique())

    @cached_property
    def offsets(self) -> np.ndarray:
        """Object `i` owns the rows of `points` from `offsets[i]` up to `offsets[i + 1]`."""
        starts = self.points["object_id"].search_sorted(self.ids).to_numpy()
        return np.append(starts, self.points.height).astype(np.int64)

    def select(self, ids: Iterable[str]) -> Self:
        """The curves of the given objects alone."""
        wanted = among(ids)
        return replace(self, points=self.points.filter(wanted), objects=self.objects.filter(wanted))

    def to_table(self) -> pl.DataFrame:
        """One row per point, with its object's metadata. `oddlight.read` takes it back."""
        shared = [name for name in OBJECT_COLUMNS if name in self.objects.columns]
        extra = self.objects.select("object_id", *(n for n in shared if n not in self.points))
        return self.points.join(extra, "object_id", "left", maintain_order="left")

    def photometry(
        self, kind: PhotometryKind = "apparent", bands: Sequence[str] | None = None
    ) -> Photometry:
        """The good detections and limits in `bands`, as arrays.

        An object takes apparent magnitudes when the first detection in each of its bands has one.
        Otherwise it has no reference source, and its delivered magnitudes are all its light.
        """
        bands = self.bands if bands is None else bands
        owner = np.repeat(np.arange(len(self)), np.diff(self.offsets))
        band_index = self.points["band"].cast(pl.Enum(bands), strict=False).to_physical()
        needed = [name for name in _MEASURED if name in self.points.columns]
        points = (
            self.points.select(needed)
            .with_columns(
                owner=owner, slot=band_index.cast(pl.Int64) + pl.Series(owner * len(bands))
            )
            .filter(self.points["good"] & band_index.is_not_null())
        )
        slots = points["slot"].to_numpy()
        if (np.diff(slots) < 0).any():  # stored by the bands' names, wanted in the order given
            points = points[np.argsort(slots, kind="stable")]
        limits = points.filter(kind="limit")
        measured = _measurements(points, kind)
        edges = np.arange(len(self) * len(bands) + 1)

        def column(table: pl.DataFrame, name: str) -> np.ndarray:
            return table[name].cast(pl.Float64).to_numpy(writable=True)

        return Photometry(
            n_bands=len(bands),
            offsets=np.searchsorted(measured["slot"].to_numpy(), edges),
            time=column(measured, "mjd"),
            mag=column(measured, "used"),
            err=column(measured, "used_err"),
            raw_mag=column(measured, "mag"),
            raw_err=column(measured, "mag_err"),
            sign=column(measured, "sign"),
            limit_offsets=np.searchsorted(limits["slot"].to_numpy(), edges),
            limit_time=column(limits, "mjd"),
            limit_mag=column(limits, "mag"),
        )


def _measurements(points: pl.DataFrame, kind: PhotometryKind) -> pl.DataFrame:
    """One row per measured epoch, with the magnitude of the wanted kind as `used`."""
    significant = (pl.col("kind") == "forced") & (pl.col("mag_err") < FORCED_DETECTION_ERROR)
    points = points.filter((pl.col("kind") == "detection") | significant)
    if (points["kind"] == "forced").any():
        same_epoch = (pl.col("slot").diff() == 0) & (pl.col("mjd").diff() < 1e-5)
        points = points.sort("slot", pl.col("mjd").round(5), "kind").filter(
            ~same_epoch.fill_null(False)
        )
    used, used_err = pl.col("mag"), pl.col("mag_err")
    if kind == "apparent" and "apparent_mag" in points.columns:
        owner, is_first = (
            points["owner"].to_numpy(),
            np.diff(points["slot"].to_numpy(), prepend=-1) > 0,
        )
        uncorrected = owner[is_first & points["apparent_mag"].is_null().to_numpy()]
        takes_apparent = pl.lit(pl.Series(~np.isin(owner, uncorrected, kind="table")))
        used = pl.when(takes_apparent).then("apparent_mag").otherwise(used)
        used_err = pl.when(takes_apparent).then("apparent_mag_err").otherwise(used_err)
    sign = pl.col("sign").fill_null(1) if "sign" in points.columns else pl.lit(1)
    return points.with_columns(used=used, used_err=used_err, sign=sign).filter(
        pl.col("used").is_not_null(), pl.col("used_err") < 1
    )
