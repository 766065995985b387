"""Which periods are believable enough to show."""

import numpy as np
import polars as pl

from oddlight.extraction.periods import period_doubts
from oddlight.model import feature_matrix

BELIEVABLE_CONFIDENCE = 0.5  # the period is more likely right than wrong
_SEASONAL_DAYS = 100.0  # one outburst and the yearly gaps can fake a longer period
_SEASONAL_CONFIDENCE = 0.95


def believable_periods(
    features: pl.DataFrame, confidence: float = BELIEVABLE_CONFIDENCE
) -> pl.Series:
    """Each object's period, or null where it should be neither shown nor folded at.

    A period is believable if it is more likely right than wrong, has repeated within the curve,
    and is no alias of the day, the month or the year. One of over 100 days must be nearly certain.

    Parameters
    ----------
    features : polars.DataFrame
        A feature table. Without `period_confidence` and `time_span`, a `period` column is the
        user's own and is believed.
    confidence : float, default 0.5
        The least `period_confidence`.

    Returns
    -------
    polars.Series
        `period`, in days, one for each row.
    """
    names = ["period", "period_confidence", "time_span"]
    if "period" not in features.columns:
        return pl.Series("period", [None] * features.height, pl.Float64)
    if not set(names) <= set(features.columns):
        return features["period"]
    period, found, span = feature_matrix(features, names).T
    needed = np.where(period > _SEASONAL_DAYS, _SEASONAL_CONFIDENCE, confidence)
    believed = ~period_doubts(period, found, span).astype(bool) & (found >= needed)
    return pl.Series("period", np.where(believed, period, np.nan), nan_to_null=True)
