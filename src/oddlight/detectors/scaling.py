"""Learned scaling that does not saturate, and filling of missing values."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from oddlight.extraction.kernels.simd import (
    SINGLE_WIDTH,
    aligned,
    any_above,
    get,
    put,
    repeated,
    spread,
)
from oddlight.parallel import kernel, map_slices

Method = Literal["quantile", "normal", "standard"]

_KNOTS = 65
_TAIL_SHARE = 0.005
_SHRINKAGE = 0.1
_FILL_SWEEPS = 12
_ROWS_PER_SLICE = 512
_LARGEST = 1e100  # its square is still finite
_LINEAR = 1e6  # an asinh this many deviations wide is a straight line
_WIDTHS = np.array([1, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-5])  # of the span of the values
_PREFER_LINEAR = 0.02


def feature_matrix(table: pl.DataFrame, columns: list[str]) -> np.ndarray:
    """The columns as a row-major matrix, with NaN for whatever is missing or infinite."""
    matrix = np.empty((table.height, len(columns)))
    for index, name in enumerate(columns):
        matrix[:, index] = table[name].cast(pl.Float64).to_numpy()
    matrix[np.isinf(matrix)] = np.nan
    return matrix


@dataclass(frozen=True)
class Scaler:
    """A rising map per feature: straight lines between knots, and an asinh beyond them.

    "quantile" spreads the training values evenly over (-1, 1). "standard" is linear, to zero mean
    and unit variance. "normal" is the one asinh, anywhere from linear to logarithmic, that comes
    nearest a unit Gaussian: unlike quantiles it keeps the gaps between classes, where rarities lie.
    """

    knots: np.ndarray
    levels: np.ndarray
    width: np.ndarray
    gain: np.ndarray
    centre: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, method: Method = "quantile") -> Self:
        maps = [_fit_column(column[np.isfinite(column)], method) for column in X.T]
        knots, levels, width, gain = (np.array(part, float) for part in zip(*maps, strict=True))
        scaler = cls(knots, levels, width, gain, np.empty(0), np.empty(0))
        scaled = np.clip(scaler.transform(X, fill=False).astype(float), -4, 4)
        present = np.isfinite(scaled)
        centre = np.nansum(scaled, axis=0) / np.maximum(present.sum(axis=0), 1)
        deviations = np.where(present, scaled - centre, 0)
        covariance = deviations.T @ deviations / len(X)
        covariance += np.diag(_SHRINKAGE * np.diag(covariance) + 1e-3)
        precision = np.linalg.inv(covariance)
        return replace(scaler, centre=centre.astype("f4"), precision=precision.astype("f4"))

    def transform(self, X: np.ndarray, *, fill: bool = True) -> np.ndarray:
        """Scale `X`, and unless told otherwise fill its gaps."""
        count = X.shape[1]
        fits = self.knots.shape == self.levels.shape and self.knots.size > 0
        if not fits or not len(self.knots) == len(self.width) == len(self.gain) == count:
            raise ValueError("the scaling does not fit these features")  # kernels check no bounds
        scaled = np.empty(X.shape, np.float32)
        rows, maps = np.array(X, float, order="C"), (self.knots, self.levels, self.width, self.gain)
        map_slices(lambda a, b: _scale(rows[a:b], *maps, scaled[a:b]), len(X), _ROWS_PER_SLICE)
        return self.fill(scaled) if fill else scaled

    def fill(self, scaled: np.ndarray) -> np.ndarray:
        """Give each missing value what the object's other features lead one to expect.

        A fixed filler would itself look strange beside features that it contradicts.
        """
        filled = np.array(scaled, np.float32, order="C")
        gaussian = self.centre, np.ascontiguousarray(self.precision, np.float32)
        map_slices(lambda a, b: _fill(filled[a:b], *gaussian), len(filled), _ROWS_PER_SLICE)
        return filled


def _fit_column(values: np.ndarray, method: Method) -> tuple[ArrayLike, ArrayLike, float, float]:
    """Knots, their levels, and the width and gain of the asinh beyond them."""
    from scipy.special import ndtri

    values = np.sort(np.clip(values, -_LARGEST, _LARGEST)) if len(values) else np.zeros(1)
    scale_if_constant = 0.1 * abs(values[len(values) // 2]) or 1.0
    if method == "standard":
        spread = values.std() if np.ptp(values) else scale_if_constant
        return [values.mean()], [0], _LINEAR * spread, _LINEAR
    # The extremes lie outside the knots, so that an outlier in training does not set its own scale.
    tail = min(max(_TAIL_SHARE, 2 / len(values)), 0.25)
    knots = np.quantile(values, np.linspace(tail, 1 - tail, _KNOTS), method="nearest")
    ranks = np.searchsorted(values, knots, "left") + np.searchsorted(values, knots, "right")
    shares, span = ranks / (2 * len(values)), knots[-1] - knots[0]
    if method == "quantile":
        return knots, 2 * shares - 1, span / 2 or scale_if_constant, 1
    if span == 0:
        return knots[:1], [0], scale_if_constant, 1
    pivots = np.repeat(knots[[_KNOTS // 2, 0, -1]], len(_WIDTHS))
    widths = np.tile(span * _WIDTHS, 3)
    curves, gaussian = np.arcsinh((knots - pivots[:, None]) / widths[:, None]), ndtri(shares)
    likeness = np.corrcoef(gaussian, curves)[0, 1:]
    likeness[0] += _PREFER_LINEAR
    best = likeness.argmax()
    gain = gaussian.std() / curves[best].std()
    return [pivots[best]], [-gain * curves[best].mean()], widths[best], gain


@kernel()
def _scale(
    X: np.ndarray,
    knots: np.ndarray,
    levels: np.ndarray,
    width: np.ndarray,
    gain: np.ndarray,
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
                excess = (min(max(value, -_LARGEST), _LARGEST) - knots[column, end]) / width[column]
                scaled[row, column] = levels[column, end] + gain[column] * np.arcsinh(excess)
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


@kernel()
def _fill(scaled: np.ndarray, centre: np.ndarray, precision: np.ndarray) -> None:
    """The Gaussian conditional mean, by Gauss-Seidel sweeps over the gaps, a row in each lane."""
    count, width, zero = scaled.shape[1], SINGLE_WIDTH, repeated(np.float32(0))
    deviation, is_gap = aligned(count * width, np.float32), aligned(count * width, np.float32)
    for start in range(0, len(scaled), width):
        rows = min(width, len(scaled) - start)
        for column in range(count):
            for lane in range(width):
                value = scaled[start + min(lane, rows - 1), column] - centre[column]
                is_gap[column * width + lane] = np.isnan(value)
                deviation[column * width + lane] = 0 if np.isnan(value) else min(max(value, -3), 3)
        for _ in range(_FILL_SWEEPS):
            for gap in range(count):
                if not any_above(get(is_gap, gap), 0.0):
                    continue
                a = b = c = d = zero  # four sums, so that none waits for the last addition
                for k in range(0, count - 3, 4):
                    at = gap * count + k
                    a += spread(precision, at) * get(deviation, k)
                    b += spread(precision, at + 1) * get(deviation, k + 1)
                    c += spread(precision, at + 2) * get(deviation, k + 2)
                    d += spread(precision, at + 3) * get(deviation, k + 3)
                for k in range(count - count % 4, count):
                    a += spread(precision, gap * count + k) * get(deviation, k)
                step = get(is_gap, gap) * (a + b + (c + d)) / precision[gap, gap]
                put(deviation, gap, get(deviation, gap) - step)
        for lane in range(rows):
            for column in range(count):
                if is_gap[column * width + lane]:
                    scaled[start + lane, column] = centre[column] + deviation[column * width + lane]
