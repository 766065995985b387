"""Rows that repeat a measurement: finding them, and choosing the one that stays."""

import numpy as np
import polars as pl

from oddlight.io.cleaning.raw import RAW_SCHEMA

SAME_TIME = 2e-9  # days, or 0.2 ms: above what a double loses in holding a Julian date
_SURE_STEP = 1e-3  # days; a time rounded more coarsely may be that of another exposure
_SAME_MAG = 0.006  # a magnitude that was rounded to two decimals


def distinct(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort, number the objects as `owner`, and keep one row for each object, band and time.

    A forced measurement is kept beside the detection or limit of its epoch. Times in single
    precision cannot tell exposures apart, so there only rows of equal magnitude are repeats.
    """
    owner, band = _ranks(rows["object_id"]), _ranks(rows["band"])
    curve, time = owner * (band.max(initial=0) + 1) + band, rows["mjd"].to_numpy()
    order = _sorting_order(curve, time)
    follows = np.zeros(len(order), bool)
    follows[1:] = (np.diff(curve[order]) == 0) & (np.diff(time[order]) < SAME_TIME)
    if follows.any():
        shared = np.flatnonzero(follows | np.roll(follows, -1))
        best, is_repeat = _contest(rows[order[shared]], np.cumsum(~follows)[shared])
        order[shared] = order[shared][best]
        order = np.delete(order, shared[is_repeat])
    elif (np.diff(order) == 1).all():
        return rows.with_columns(owner=owner)
    return rows[order].with_columns(owner=owner[order])


def _ranks(names: pl.Series) -> np.ndarray:
    if names.is_sorted():
        return names.rle_id().to_numpy().astype(np.int64)
    return names.cast(pl.Enum(names.unique().sort())).to_physical().to_numpy().astype(np.int64)


def _sorting_order(curve: np.ndarray, time: np.ndarray) -> np.ndarray:
    """By curve and then by time. One integer key sorts several times faster than two."""
    if not len(time):
        return np.arange(0)
    bits = min(62 - int(curve.max()).bit_length(), 52)
    ticks = (time - time.min()) * ((2**bits - 1) / max(np.ptp(time), 1))
    is_grouped = np.count_nonzero(np.diff(curve)) * 8 < len(curve)  # which suits a merging sort
    order = np.argsort(
        curve << bits | ticks.astype(np.int64), kind="stable" if is_grouped else None
    )
    if ((np.diff(time[order]) < 0) & (np.diff(curve[order]) == 0)).any():  # within one tick
        return np.lexsort((time, curve))
    return order


def _contest(rivals: pl.DataFrame, epoch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that puts each measurement's best row first, and in it, which rows are repeats.

    Every column has a say, so no tie is left.
    """
    same = [pl.lit(pl.Series("epoch", epoch)), (pl.col("kind") == "forced").alias("forced")]
    if "single_precision" in rivals.columns:
        same.append(pl.when("single_precision").then("mag"))
    keys = [*same, pl.col("kind"), ~pl.col("good")]
    if "retracted" in rivals.columns:
        keys.insert(len(same), ~pl.col("retracted").fill_null(False))
    if "alert_mjd" in rivals.columns:  # an alert's own point is fuller than its later echoes
        keys.append(pl.col("alert_mjd").ne_missing(pl.col("mjd")))
    keys += [-pl.col(name) for name in ("rb", "alert_mjd") if name in rivals.columns]
    rest = ("mag_err", *(name for name in RAW_SCHEMA if name not in ("object_id", "band")))
    keys += [pl.col(name) for name in dict.fromkeys(rest) if name in rivals.columns]
    best = rivals.select(pl.arg_sort_by(keys, nulls_last=True)).to_series()
    repeats = rivals.select(same)[best].select(pl.all().eq_missing(pl.all().shift()))
    return best.to_numpy(), repeats.select(pl.all_horizontal(pl.all())).to_series().to_numpy()


def without_rounded_copies(rows: pl.DataFrame) -> pl.DataFrame:
    """Drop each of the `distinct` rows whose time is a rounding of another input's row.

    The more precise row stays, unless it is a limit and the other a detection.
    """
    if "mjd_step" not in rows.columns or rows["mjd_step"].n_unique() < 2:
        return rows
    step, time, mag = (rows[name].to_numpy() for name in ("mjd_step", "mjd", "mag"))
    step = np.nan_to_num(step)
    is_forced, is_limit = ((rows["kind"] == kind).to_numpy() for kind in ("forced", "limit"))
    curve = rows.select(pl.struct("owner", "band").rle_id()).to_series().to_numpy()
    dropped = np.zeros(len(step), bool)
    for size in np.unique(step)[1:]:
        for among in (is_forced, ~is_forced):
            coarse = np.flatnonzero(among & (step == size))
            fine = np.flatnonzero(among & (step < size) & ~dropped)
            if not len(fine):
                continue
            after = np.searchsorted(fine, coarse)
            for twin in fine[np.clip([after - 1, after], 0, len(fine) - 1)]:
                gap = np.where(curve[twin] == curve[coarse], np.abs(time[twin] - time[coarse]), 1)
                rounded = (gap <= (size + step[twin]) / 2 + SAME_TIME) & (size <= _SURE_STEP)
                agrees = (gap <= size) & (np.abs(mag[twin] - mag[coarse]) <= _SAME_MAG)
                loser = np.where(is_limit[twin] & ~is_limit[coarse], twin, coarse)
                dropped[loser[rounded | agrees]] = True
    return rows.filter(~dropped) if dropped.any() else rows
