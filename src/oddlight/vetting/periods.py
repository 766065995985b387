"""Which periods are believable enough to show."""

import numpy as np
import polars as pl

from oddlight.extraction.periods import period_doubts
from oddlight.model import feature_matrix

BELIEVABLE_CONFIDENCE = 0.5  # the period is more likely right than wrong


def believable_periods(features: pl.DataFrame) -> pl.Series:
    """Each object's period, or null where it should be neither shown nor folded at.

    A period is believable if it is more likely right than wrong, has repeated within the curve,
    and is no alias of the day, the month or the year.

    Parameters
    ----------
    features : polars.DataFrame
        A feature table. Without `period_confidence` and `time_span`, a `period` column is the
        user's own and is believed.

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
    period, confidence, span = feature_matrix(features, names).T
    doubted = period_doubts(period, confidence, span).astype(bool)
    believed = ~doubted & (confidence >= BELIEVABLE_CONFIDENCE)
    return pl.Series("period", np.where(believed, period, np.nan), nan_to_null=True)
