"""Raw rows to light curves. This is the only place where points are dropped."""

from collections import Counter

import numpy as np
import polars as pl

from oddlight.curves import POINT_KIND, LightCurves
from oddlight.fields import FIELDS
from oddlight.io.cleaning import duplicates
from oddlight.io.cleaning.raw import PHOTOMETRY, RAW_SCHEMA, concat, problem_rows
from oddlight.io.cleaning.times import direction, to_observer
from oddlight.io.limits import MAX_MAGNITUDE, MAX_POINTS
from oddlight.io.surveys.releases import align_fields, unaligned_offsets

MIN_REAL_BOGUS = 0.55
MJD_RANGE = (-50_000, 100_000)  # the years 1722 to 2132; times since an event fit as well
_CONVERTED_STEP = 2e-5  # days: how well times agree that were brought to one system

DUPLICATE, NO_ID = "duplicate", "no object id"
_FIRST_COLUMNS = ("object_id", "mjd", "band", "kind", "mag", "mag_err", "good")
_SCRATCH = ("retracted", "alert_mjd", "mjd_step", "problem", "owner")


def clean(raw: pl.DataFrame) -> LightCurves:
    """Drop and count unusable rows, resolve duplicates, sort, and describe each object.

    The points and objects depend neither on the order of the rows nor on repeats among them.
    """
    dropped: Counter[str] = Counter()
    rows = _normalise(raw)
    rows, rejected = _reject(rows, _row_faults(rows))
    rows, mixed = _reconcile(rows)
    rows, placeholders = _drop_zero_dates(rows)
    before = rows.height
    rows = duplicates.without_rounded_copies(duplicates.distinct(rows))
    dropped[DUPLICATE] = before - rows.height
    rows, oversized = _drop_oversized(rows)
    if "original_id" in rows.columns:
        rows = align_fields(rows)
    objects = _describe(rows)
    rejected = pl.concat([rejected, mixed, placeholders, oversized])
    dropped.update(dict(rejected["reason"].value_counts().iter_rows()))
    of_objects = {*FIELDS, "time_system", "photometry", "cutout_source", *_SCRATCH} - {"rb"}
    others = [name for name in rows.columns if name not in of_objects]
    points = rows.select(*dict.fromkeys((*_FIRST_COLUMNS, *others)))
    return LightCurves(points, objects, dict(sorted((+dropped).items())), _lost(rejected, objects))


def distinct_rows(raw: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str]]:
    """The raw rows that can still matter to `clean`, whatever rows are added later.

    They come sorted by object, with the counts of the others by reason. An object that has no
    usable row keeps one that says why.
    """
    rows = _normalise(raw)
    rows, rejected = _reject(rows, _row_faults(rows))
    kept = duplicates.distinct(rows).drop("owner")
    dropped = Counter(dict(rejected["reason"].value_counts().iter_rows()))
    dropped[DUPLICATE] = rows.height - kept.height
    lost = _lost(rejected, kept.select("object_id"))
    if lost.height:
        excuses = problem_rows(lost["object_id"], lost["reason"])
        kept = concat([kept, excuses]).sort("object_id", maintain_order=True)
    return kept, +dropped


def _normalise(raw: pl.DataFrame) -> pl.DataFrame:
    """Give the rows their types and defaults, and apply the quality cuts common to all surveys."""
    raw = concat([raw])
    present = {n: t for n, t in RAW_SCHEMA.items() if n in raw.columns}
    rows = raw.select(pl.col(name).cast(dtype) for name, dtype in present.items())
    kind = pl.lit("detection", POINT_KIND)
    kind = pl.col("kind").fill_null(kind) if "kind" in present else kind
    vague = pl.col("mag_err").is_between(1, 1e30) & (pl.col("mag").abs() <= MAX_MAGNITUDE)
    failures = [(kind == "detection") & vague]
    if "good" in present:
        failures.append(~pl.col("good"))
    if "rb" in present:
        # ZTF stores float32, in which 0.55 is a little more; text can hold a little less.
        failures.append((kind == "detection") & (pl.col("rb") < MIN_REAL_BOGUS - 1e-6))
    if "retracted" in present:
        failures.append(pl.col("retracted"))
    rows = rows.with_columns(kind=kind, good=~pl.any_horizontal(failures).fill_null(False))
    blanks = [
        pl.when(pl.col(name).is_between(*bounds)).then(name)
        for name, bounds in _VALID_RANGES.items()
        if name in present
    ]
    rows = rows.with_columns(blanks)
    if "kind" not in present:
        return rows
    unmeasured = [name for name in _OF_MEASUREMENTS if name in present]
    return rows.with_columns(pl.when(pl.col("kind") != "limit").then(n) for n in unmeasured)


_VALID_RANGES = {
    "mag": (-MAX_MAGNITUDE, MAX_MAGNITUDE),
    "mag_err": (1e-30, 1e30),
    "flux": (-1e30, 1e30),
    "flux_err": (1e-30, 1e30),
}
_OF_MEASUREMENTS = ("mag_err", "sign", "apparent_mag", "apparent_mag_err", "photometry")


def _row_faults(rows: pl.DataFrame) -> list[tuple[pl.Expr, pl.Expr]]:
    """Each fault and its name. A point that failed a quality cut stays, unless it is empty."""
    value, error = pl.col("mag"), pl.col("mag_err")
    if "flux" in rows.columns and "flux_err" in rows.columns:
        value, error = pl.coalesce("mag", "flux"), pl.coalesce("mag_err", "flux_err")
    empty = ~pl.col("good") & (pl.col("kind") == "detection") & pl.col("mag").is_null()
    if "retracted" in rows.columns:
        empty &= pl.col("retracted").ne_missing(True)
    faults = {
        NO_ID: pl.col("object_id").is_null(),
        "missing time": pl.col("mjd").is_null() | pl.col("mjd").is_nan(),
        "impossible time": ~pl.col("mjd").is_between(*MJD_RANGE),
        "missing band": pl.col("band").is_null(),
        "missing or impossible brightness": (pl.col("good") & value.is_null()) | empty,
        "missing, zero or negative error": (
            pl.col("good") & error.is_null() & (pl.col("kind") != "limit")
        ),
    }
    stated = [(pl.col("problem").is_not_null(), pl.col("problem"))] * ("problem" in rows.columns)
    return [*stated, *((fault, pl.lit(name)) for name, fault in faults.items())]


def _reject(rows: pl.DataFrame, faults: list[tuple[pl.Expr, pl.Expr]]) -> tuple[pl.DataFrame, ...]:
    """Split into the rows without fault and the others' `object_id` and `reason`."""
    faulty = rows.select(pl.any_horizontal(fault for fault, _ in faults)).to_series()
    if not faulty.any():
        return rows, _NONE_REJECTED
    reason = pl.coalesce(pl.when(fault).then(name) for fault, name in faults)
    faulty = faulty.fill_null(False)
    return rows.filter(~faulty), rows.select("object_id", reason=reason).filter(faulty)


_NONE_REJECTED = pl.DataFrame(schema={"object_id": pl.String, "reason": pl.String})


def _drop_zero_dates(rows: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
    """A time of zero or less among real dates is a placeholder."""
    if not (rows["mjd"] <= 0).any():
        return rows, _NONE_REJECTED
    placeholder = (pl.col("mjd") <= 0) & (pl.col("mjd").max().over("object_id") > 15_000)
    return _reject(rows, [(placeholder, pl.lit("impossible time"))])


def _drop_oversized(rows: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
    if rows.height <= MAX_POINTS or np.bincount(rows["owner"].to_numpy()).max() <= MAX_POINTS:
        return rows, _NONE_REJECTED
    reason = pl.lit(f"more than {MAX_POINTS:,} points in one object")
    return _reject(rows, [(pl.len().over("owner") > MAX_POINTS, reason)])


def _reconcile(rows: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
    """Bring each object to one time system and one kind of photometry, or reject it by name."""

    def varies(name: str) -> bool:
        return name in rows.columns and rows[name].drop_nulls().n_unique() > 1

    def any_is(name: str, *values: str) -> pl.Expr:
        return pl.col(name).is_in(values).any().over("object_id")

    faults = []
    if varies("photometry"):
        apparent = any_is("photometry", "apparent")
        reason = "mixes apparent magnitudes with difference magnitudes that have no reference"
        faults.append((apparent & any_is("photometry", "difference"), pl.lit(reason)))
        if "apparent_mag" in rows.columns:
            total = (pl.col("photometry") == "apparent") & any_is("photometry", "both")
            rows = rows.with_columns(
                pl.when(total).then(name).otherwise(f"apparent_{name}").alias(f"apparent_{name}")
                for name in ("mag", "mag_err")
            )
    if varies("time_system"):
        rows = _to_one_time_system(rows)
        reason = "mixes heliocentric or barycentric times with others, and has no position"
        faults.append((_has_mixed_times(), pl.lit(reason)))
    return _reject(rows, faults) if faults else (rows, _NONE_REJECTED)


def _has_mixed_times() -> pl.Expr:
    return pl.col("time_system").drop_nulls().n_unique().over("object_id") > 1


def _to_one_time_system(rows: pl.DataFrame) -> pl.DataFrame:
    mixed = rows.select(_has_mixed_times()).to_series()
    if not mixed.any():
        return rows
    some = rows.filter(mixed)
    ra, dec = (
        pl.col(name) if name in rows.columns else pl.lit(None, pl.Float64) for name in ("ra", "dec")
    )
    # Any one of an object's positions is good to a millisecond; the least is repeatable.
    place = some.with_columns(ra=ra, dec=dec).select(
        pl.col("ra", "dec").sort_by("dec", "ra", nulls_last=True).first().over("object_id"),
        earthbound=pl.col("time_system")
        .is_in(["observer", "observer-tai", "observer-tt"])
        .all()
        .over("object_id"),
    )
    towards = direction(place["ra"].to_numpy(), place["dec"].to_numpy())
    possible = pl.Series(np.isfinite(towards).all(axis=1)) | place["earthbound"]
    systems = some["time_system"].cast(pl.String).to_numpy()
    utc = pl.Series(to_observer(some["mjd"].to_numpy(), systems, np.nan_to_num(towards)))
    moved = pl.when(pl.col("time_system") != "observer").then(_CONVERTED_STEP)
    converted = some.with_columns(
        mjd=utc,
        time_system=pl.lit("observer", RAW_SCHEMA["time_system"]),
        mjd_step=pl.max_horizontal(moved, pl.selectors.by_name("mjd_step", require_all=False)),
    )
    return concat([rows.filter(~mixed), some.filter(~possible), converted.filter(possible)])


def _describe(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each object of the sorted `rows`."""
    starts = np.flatnonzero(np.diff(rows["owner"].to_numpy(), prepend=-1))
    objects = rows.select("object_id")[starts]
    if "ra" in rows.columns and "dec" in rows.columns:
        objects = objects.with_columns(**_mean_positions(rows, starts))
    if "time_system" in rows.columns:
        system = rows["time_system"].gather(starts).cast(pl.String)
        objects = objects.with_columns(time_system=system)
    summaries = {
        **{name: each.combined() for name, each in FIELDS.items() if each.combine != "position"},
        # Among mixed rows, the apparent ones have no difference magnitude to offer.
        "photometry": pl.when((pl.col("photometry") == "apparent").any())
        .then(pl.lit("apparent", PHOTOMETRY))
        .otherwise(pl.col("photometry").max())
        .cast(pl.String),
        "cutout_source": pl.col("cutout_source").sort_by("mjd").drop_nulls().last(),
    }
    wanted = {name: summary for name, summary in summaries.items() if name in rows.columns}
    if wanted:
        found = rows.group_by("owner", maintain_order=True).agg(**wanted)
        objects = objects.hstack(found.drop("owner"))
    if "original_id" in rows.columns:
        objects = objects.join(unaligned_offsets(rows), "object_id", "left", maintain_order="left")
    return objects


def _mean_positions(rows: pl.DataFrame, starts: np.ndarray) -> dict[str, pl.Series]:
    """Averages on the sphere, over good points where an object has any."""
    if rows.is_empty():
        return {"ra": rows["ra"], "dec": rows["dec"]}
    towards = direction(rows["ra"].to_numpy(), rows["dec"].to_numpy())
    towards[~np.isfinite(towards).all(axis=1)] = 0
    total = np.add.reduceat(towards * rows["good"].to_numpy()[:, None], starts)
    total = np.where(np.any(total, axis=1, keepdims=True), total, np.add.reduceat(towards, starts))
    x, y, z = np.where(total.any(axis=1), total.T, np.nan)
    ra = np.degrees(np.arctan2(y, x)).round(9) % 360
    dec = np.degrees(np.arctan2(z, np.hypot(x, y)))
    # Rounded to 4 microarcseconds, so that the mean of a mean is the same number.
    return {
        "ra": pl.Series(ra.round(9)).fill_nan(None),
        "dec": pl.Series(dec.round(9)).fill_nan(None),
    }


def _lost(rejected: pl.DataFrame, objects: pl.DataFrame) -> pl.DataFrame:
    """The objects that lost every row, each with its commonest reason."""
    if rejected.is_empty():
        return rejected
    return (
        rejected.drop_nulls("object_id")
        .join(objects, "object_id", "anti")
        .group_by("object_id")
        .agg(pl.col("reason").mode().min())
        .sort("object_id")
    )
