"""Learned scaling that does not saturate, and filling of missing values."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from oddlight.parallel import kernel

Method = Literal["quantile", "normal", "standard"]

_KNOTS = 65
_TAIL_SHARE = 0.005
_SHRINKAGE = 0.1
_FILL_SWEEPS = 12
_LARGEST = 1e15  # its square still fits single precision


def feature_matrix(table: pl.DataFrame, columns: list[str]) -> np.ndarray:
    """The columns as a row-major matrix, with NaN for whatever is missing or infinite."""
    matrix = np.empty((table.height, len(columns)))
    for index, name in enumerate(columns):
        matrix[:, index] = table[name].cast(pl.Float64).to_numpy()
    matrix[np.isinf(matrix)] = np.nan
    return matrix


@dataclass(frozen=True)
class Scaler:
    """A rising map per feature: straight lines between knots, and a logarithm beyond them.

    "quantile" spreads the training values evenly over (-1, 1), "normal" shapes them like a unit
    Gaussian, and "standard" is linear throughout, to zero mean and unit variance.
    """

    knots: np.ndarray
    levels: np.ndarray
    tail_scale: np.ndarray
    linear: bool
    centre: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, method: Method = "quantile") -> Self:
        maps = [_fit_column(column[np.isfinite(column)], method) for column in X.T]
        knots, levels, tail_scale = (np.array(part) for part in zip(*maps, strict=True))
        count = X.shape[1]
        scaler = cls(
            knots, levels, tail_scale, method == "standard", np.zeros(count), np.eye(count)
        )
        scaled = np.clip(scaler.transform(X, fill=False).astype(float), -4, 4)
        present = np.isfinite(scaled)
        centre = np.nansum(scaled, axis=0) / np.maximum(present.sum(axis=0), 1)
        deviations = np.where(present, scaled - centre, 0)
        covariance = deviations.T @ deviations / len(X)
        covariance += np.diag(_SHRINKAGE * np.diag(covariance) + 1e-3)
        return replace(scaler, centre=centre, precision=np.linalg.inv(covariance).astype("f4"))

    def transform(self, X: np.ndarray, *, fill: bool = True) -> np.ndarray:
        """Scale `X`, and unless told otherwise fill its gaps."""
        scaled = np.empty(X.shape, np.float32)
        values = np.ascontiguousarray(X, float)
        _scale(values, self.knots, self.levels, self.tail_scale, self.linear, scaled)
        return self.fill(scaled) if fill else scaled

    def fill(self, scaled: np.ndarray) -> np.ndarray:
        """Give each missing value what the object's other features lead one to expect.

        A fixed filler would itself look strange beside features that it contradicts.
        """
        filled = np.array(scaled, np.float32, order="C")
        _fill(filled, self.centre, self.precision.astype(np.float32, copy=False))
        return filled


def _fit_column(values: np.ndarray, method: Method) -> tuple[np.ndarray, np.ndarray, float]:
    values = np.sort(np.clip(values, -_LARGEST, _LARGEST)) if len(values) else np.zeros(1)
    fallback_scale = 0.1 * abs(values[len(values) // 2]) or 1.0
    if method == "standard":
        return np.full(1, values.mean()), np.zeros(1), values.std() or fallback_scale
    # The extremes lie outside the knots, so that an outlier in training does not set its own scale.
    tail = min(max(_TAIL_SHARE, 2 / len(values)), 0.25)
    knots = np.quantile(values, np.linspace(tail, 1 - tail, _KNOTS), method="nearest")
    ranks = np.searchsorted(values, knots, "left") + np.searchsorted(values, knots, "right")
    shares = ranks / (2 * len(values))
    levels = ndtri(shares) if method == "normal" else 2 * shares - 1
    return (
        knots,
        levels,
        (knots[-1] - knots[0]) / (4 if method == "normal" else 2) or fallback_scale,
    )


@kernel()
def _scale(
    X: np.ndarray,
    knots: np.ndarray,
    levels: np.ndarray,
    tail_scale: np.ndarray,
    linear: bool,
    scaled: np.ndarray,
) -> None:
    last = knots.shape[1] - 1
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value = X[row, column]
            if not np.isfinite(value):
                scaled[row, column] = np.nan
            elif value <= knots[column, 0] or value >= knots[column, last]:
                end = 0 if value <= knots[column, 0] else last
                excess = (value - knots[column, end]) / tail_scale[column]
                size = min(abs(excess), _LARGEST) if linear else np.log1p(min(abs(excess), 1e300))
                scaled[row, column] = levels[column, end] + (size if excess > 0 else -size)
            else:
                low, high = 0, last
                while high - low > 1:
                    middle = (low + high) // 2
                    if knots[column, middle] <= value:
                        low = middle
                    else:
                        high = middle
                share = (value - knots[column, low]) / (knots[column, high] - knots[column, low])
                step = levels[column, high] - levels[column, low]
                scaled[row, column] = levels[column, low] + share * step


@kernel(fastmath={"reassoc", "contract"})
def _fill(scaled: np.ndarray, centre: np.ndarray, precision: np.ndarray) -> None:
    """The Gaussian conditional mean, by Gauss-Seidel sweeps over each row's gaps."""
    count = scaled.shape[1]
    deviation = np.empty(count, np.float32)
    gaps = np.empty(count, np.int64)
    for row in range(scaled.shape[0]):
        n_gaps = 0
        for column in range(count):
            if np.isnan(scaled[row, column]):
                gaps[n_gaps] = column
                n_gaps += 1
                deviation[column] = 0
            else:
                deviation[column] = min(max(scaled[row, column] - centre[column], -3.0), 3.0)
        for _ in range(_FILL_SWEEPS):
            for gap in gaps[:n_gaps]:
                pull = np.float32(0)
                for column in range(count):
                    pull += precision[gap, column] * deviation[column]
                deviation[gap] -= pull / precision[gap, gap]
        for gap in gaps[:n_gaps]:
            scaled[row, gap] = centre[gap] + deviation[gap]
