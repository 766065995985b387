"""From a raw score to its surprise: -log10 of the share of normal objects that score as high."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_MAX_KNOTS = 2000


@dataclass(frozen=True)
class Calibration:
    """A strictly rising map, so that scores beyond the sample stay ordered and without ties."""

    knots: np.ndarray
    surprise: np.ndarray
    tail_scale: float

    @classmethod
    def fit(cls, scores: np.ndarray) -> Self:
        ordered = np.sort(scores.astype(float))
        count = len(ordered)
        from_top = np.geomspace(1, count, _MAX_KNOTS).round().astype(int)
        knots = np.unique(ordered[count - from_top])
        as_high = count - np.searchsorted(ordered, knots)
        upper, middle = np.quantile(ordered, [0.95, 0.5])
        tail_scale = (upper - middle) or np.ptp(ordered) or 1.0
        return cls(knots, np.log10((count + 1) / as_high), float(tail_scale))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        above = np.maximum(scores - self.knots[-1], 0) / self.tail_scale
        below = np.maximum(self.knots[0] - scores, 0) / self.tail_scale
        return np.interp(scores, self.knots, self.surprise) / (1 + below) + np.log1p(above)
