"""How each object looked when it was last detected: what an observer plans by."""

import numpy as np
import polars as pl

from oddlight.curves import FORCED_DETECTION_ERROR, LightCurves, PhotometryKind

LATEST = pl.Schema(
    {"last_mjd": pl.Float64, "last_mag": pl.Float64, "last_band": pl.String, "rising": pl.Boolean}
)
_WINDOWS = (4.0, 10.0, 30.0)  # days before the last detection; the shortest that tells decides
_SIGNIFICANT = 2.0  # standard deviations of the slope
_NIGHT = 0.5  # days; visits closer than this give no trend
_ERROR_FLOOR = 0.02  # mag, for the calibration's scatter between nights


def latest_state(curves: LightCurves, photometry: PhotometryKind) -> pl.DataFrame:
    """`object_id` and the columns of `LATEST`, for the objects that have a good detection.

    `last_mag` is in the magnitudes that were scored. A negative subtraction has none of its own,
    so it gives the apparent magnitude. `rising` is null where the last 30 days cannot tell.
    """
    points = curves.points
    owner = np.repeat(np.arange(len(curves)), np.diff(curves.offsets))
    slot = np.cumsum(points.select(_starts_band()).to_series().to_numpy()) - 1
    time, mag, err = (points[name].to_numpy().astype(float) for name in ("mjd", "mag", "mag_err"))
    good, kind = points["good"].to_numpy() & np.isfinite(mag), points["kind"]
    forced = (kind == "forced").to_numpy() & (err < FORCED_DETECTION_ERROR)
    seen = np.flatnonzero(good & ((kind == "detection").to_numpy() | forced))
    sign = (
        points.get_column("sign", default=pl.repeat(1, len(time), eager=True))
        .fill_null(1)
        .to_numpy()
    )

    last_time = np.full(len(curves), -np.inf)
    np.maximum.at(last_time, owner[seen], time[seen])
    age = last_time[owner] - time
    finals = seen[age[seen] == 0]
    last = finals[np.unique(owner[finals], return_index=True)[1]]

    recent = seen[age[seen] <= _WINDOWS[-1]]
    flux = sign[recent] * 10 ** (-0.4 * mag[recent])
    weight = (0.921 * flux * np.hypot(err[recent], _ERROR_FLOOR)) ** -2.0
    trend = np.full(len(curves), np.nan)
    for window in _WINDOWS:
        inside = age[recent] <= window
        rows = recent[inside]
        slope = _slopes(
            owner[rows], slot[rows], -age[rows], flux[inside], weight[inside], len(trend)
        )
        trend = np.where((abs(trend) > _SIGNIFICANT) | np.isnan(slope), trend, slope)

    # A limit that is deeper than the detection shows a rise before it, or a fall after it.
    last_of = np.zeros(len(curves), int)
    last_of[owner[last]] = last
    limits = np.flatnonzero(good & (kind == "limit").to_numpy() & (abs(age) <= _WINDOWS[-1]))
    final = last_of[owner[limits]]
    is_deeper = mag[limits] > mag[final] + _SIGNIFICANT * err[final]
    limits = limits[(slot[limits] == slot[final]) & is_deeper & (sign[final] > 0)]
    before = owner[limits[age[limits] > 0]]
    trend[before[np.isnan(trend[before])]] = np.inf
    trend[owner[limits[age[limits] < 0]]] = -np.inf

    shown = mag[last]
    apparent = np.full(len(last), np.nan)
    if "apparent_mag" in points.columns:
        apparent = points["apparent_mag"].gather(last).to_numpy()
    if photometry == "apparent":
        shown = np.where(np.isnan(apparent), shown, apparent)
    return pl.DataFrame(
        {
            "object_id": points["object_id"].gather(last),
            "last_mjd": time[last],
            "last_mag": np.where(sign[last] < 0, apparent, shown),
            "last_band": points["band"].gather(last).cast(pl.String),
            "rising": trend[owner[last]],
        },
        nan_to_null=True,
    ).with_columns(pl.col("rising") > _SIGNIFICANT)


def _starts_band() -> pl.Expr:
    changed = (pl.col(name).ne_missing(pl.col(name).shift()) for name in ("object_id", "band"))
    return pl.any_horizontal(changed)


def _slopes(
    owner: np.ndarray,
    slot: np.ndarray,
    time: np.ndarray,
    flux: np.ndarray,
    weight: np.ndarray,
    n_objects: int,
) -> np.ndarray:
    """Each object's slope in standard deviations, with a free level in each band; NaN if none."""
    lag = time - np.bincount(slot, weight * time)[slot] / np.bincount(slot, weight)[slot]
    spans_nights = np.bincount(owner, abs(lag) > _NIGHT / 2, n_objects) > 0
    leverage = np.bincount(owner, weight * lag**2, n_objects)
    moment = np.bincount(owner, weight * lag * flux, n_objects)
    return moment / np.sqrt(np.where(spans_nights, leverage, np.nan))
