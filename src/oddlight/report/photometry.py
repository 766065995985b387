"""Light curves packed for the page."""

import numpy as np
import polars as pl

from oddlight.curves import (
    FLUX_ZERO_POINT,
    FORCED,
    LIMIT,
    LIMIT_SIGMAS,
    LightCurves,
    PhotometryKind,
)

_LIMIT_SHARE = 0.4  # of the points allowed; limits say less than detections
_POINTS_PER_EXTREME = 16  # so that the extremes add an eighth to a thinned curve
_SAME_EPOCH = 0.001  # days


def pack_curves(
    curves: LightCurves,
    kind: PhotometryKind,
    max_points: int,
    *,
    with_flux: bool = False,
    marked: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Each object's usable points, band by band, thinned to about `max_points` in all.

    Parameters
    ----------
    curves : LightCurves
    kind : {"apparent", "difference"}
    max_points : int
    with_flux : bool, default False
        Add the fluxes of objects that have forced points or negative subtractions.
    marked : polars.DataFrame, optional
        `object_id` and `mjd` of points that thinning must keep.

    Returns
    -------
    polars.DataFrame
        `object_id`, `points` (unthinned), `epoch` (of the brightest), `peak`, `difference`,
        `with_reference` (the magnitudes have the reference's light added) and `bands`. A band has
        a `name` and the lists `time`, `mag`, `err`, `negative` (indices), `limit_time`,
        `limit_mag`, `flux_time`, `flux` and `flux_err`; an empty list is null.
    """
    data = curves.photometry(kind)
    found = _frame(data.offsets, data.n_bands, time=data.time, value=data.mag, err=data.err)
    found = found.with_columns(negative=data.negative, corrected=data.mag != data.raw_mag)
    facts = found.group_by("owner").agg(
        points=pl.len(),
        epoch=pl.col("time").get(pl.col("value").arg_min()),
        with_reference=pl.col("corrected").any(),
        first=pl.col("time").min(),
        peak=pl.col("value").filter(~pl.col("negative")).min().round(2),
    )
    limits = _frame(data.limit_offsets, data.n_bands, time=data.limit_time, value=data.limit_mag)
    fluxes = _fluxes(curves) if with_flux else None
    series = [
        _by_band(
            _thin(found, max_points, _is_marked(found, curves, marked)),
            time=pl.col("time").round(5),
            mag=pl.col("value").round(4 if with_flux else 3),
            err=pl.col("err").round(4 if with_flux else 3),
            negative=pl.col("negative").arg_true(),
        ),
        _limits(limits, fluxes, facts, int(_LIMIT_SHARE * max_points)),
    ]
    if fluxes is not None:
        series.append(
            _by_band(
                _thin(fluxes, max_points, _is_marked(fluxes, curves, marked)),
                flux_time=pl.col("time").round(5),
                flux=pl.col("value").round_sig_figs(5),
                flux_err=pl.col("err").round_sig_figs(3),
            )
        )
    bands = (
        pl.concat(series, how="align_full")
        .with_columns(name=pl.lit(pl.Series(curves.bands, dtype=pl.String)).gather("band"))
        .group_by("owner")
        .agg(bands=pl.struct(pl.exclude("owner", "band")))
    )
    stated = curves.objects.get_column("photometry", default=pl.Series([None] * len(curves)))
    return (
        pl.DataFrame({"object_id": curves.ids, "stated": stated.cast(pl.String)})
        .with_columns(owner=pl.int_range(pl.len()))
        .join(bands, "owner")
        .join(facts, "owner", "left")
        .select(
            "object_id",
            pl.col("points", "epoch").fill_null(0),
            "peak",
            "with_reference",
            "bands",
            difference=pl.col("stated").is_in(["difference", "both"]) & ~pl.col("with_reference"),
        )
    )


def _frame(offsets: np.ndarray, n_bands: int, **columns: np.ndarray) -> pl.DataFrame:
    slot = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    owner, band = np.divmod(slot, max(n_bands, 1))
    return pl.DataFrame({"owner": owner, "band": band, **columns})


def _by_band(points: pl.DataFrame, **lists: pl.Expr) -> pl.DataFrame:
    return points.group_by("owner", "band").agg(**lists)


def _limits(
    limits: pl.DataFrame, fluxes: pl.DataFrame | None, facts: pl.DataFrame, max_points: int
) -> pl.DataFrame:
    """The limits, always with each band's last before discovery, which may be a forced point."""
    if fluxes is not None:
        depth = LIMIT_SIGMAS * pl.col("err")
        unseen = fluxes.filter(pl.col("kind") == FORCED, pl.col("value").abs() < depth)
        value = FLUX_ZERO_POINT - 2.5 * depth.log10()
        unseen = unseen.select("owner", "band", "time", "kind", value=value)
        limits = pl.concat([limits, unseen], how="diagonal").sort("owner", "band", "time")
    earlier = pl.when(pl.col("time") < pl.col("first")).then("time")
    limits = (
        limits.join(facts, "owner", "left", maintain_order="left")
        .filter(pl.col("with_reference").ne_missing(True))  # a limit is on the difference
        .with_columns(last=pl.col("time").eq_missing(earlier.max().over("owner", "band")))
    )
    if fluxes is not None:
        limits = limits.filter(pl.col("kind").is_null() | pl.col("last"))
    return _by_band(
        _thin(limits, max_points, limits["last"].to_numpy()),
        limit_time=pl.col("time").round(3),
        limit_mag=pl.col("value").round(2),
    )


def _fluxes(curves: LightCurves) -> pl.DataFrame:
    data = curves.fluxes()
    return (
        _frame(data.offsets, 1, time=data.time, value=data.flux, err=data.err, kind=data.kind)
        .with_columns(band=data.band.astype(np.int64))
        .filter(pl.col("kind") != LIMIT)
        .filter(((pl.col("kind") == FORCED) | (pl.col("value") < 0)).any().over("owner"))
        .sort("owner", "band", maintain_order=True)
    )


def _is_marked(
    points: pl.DataFrame, curves: LightCurves, marked: pl.DataFrame | None
) -> np.ndarray:
    chosen = np.zeros(points.height, bool)
    if marked is None or marked.is_empty():
        return chosen
    owners, time = points["owner"].to_numpy(), points["time"].to_numpy()
    for object_id, times in marked.group_by("object_id").agg("mjd").rows():
        if (owner := curves.ids.index_of(object_id)) is not None:
            own = slice(*np.searchsorted(owners, [owner, owner + 1]))
            starts = np.sort(times) - _SAME_EPOCH
            since = time[own] - starts[np.searchsorted(starts, time[own]) - 1]
            chosen[own] = (since > 0) & (since < 2 * _SAME_EPOCH)
    return chosen


def _thin(points: pl.DataFrame, max_points: int, wanted: np.ndarray) -> pl.DataFrame:
    """Evenly spaced rows of each object, each band's ends, and the extremes of every stretch.

    A flare or a dip must survive thinning.
    """
    owner, band, value = (points[name].to_numpy() for name in ("owner", "band", "value"))
    counts = np.bincount(owner)
    if counts.max(initial=0) <= max_points:
        return points
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    step = place * max_points // counts[owner]
    starts_band = (place == 0) | (np.diff(band, prepend=-1) != 0)
    kept = wanted | starts_band | np.roll(starts_band, -1) | (np.diff(step, prepend=-1) != 0)
    starts = starts_band | (np.diff(step // _POINTS_PER_EXTREME, prepend=-1) != 0)
    stretch = np.cumsum(starts) - 1
    for extreme in (np.minimum, np.maximum):
        rows = np.flatnonzero(value == extreme.reduceat(value, np.flatnonzero(starts))[stretch])
        kept[rows[np.diff(stretch[rows], prepend=-1) != 0]] = True
    return points.filter(kept)
