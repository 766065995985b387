"""The Mexican-hat power spectrum: variance on time scales of 100 and 10 days."""

import math

import numpy as np

from oddlight.extraction.family import ALERCE, Batch, Family, Feature
from oddlight.extraction.kernels.numerics import varies
from oddlight.extraction.kernels.simd import WIDTH, exp, get, if_less, lane, repeated
from oddlight.parallel import helper, kernel

_NEIGHBOURS = 4  # that a point needs within two thirds of the window, itself included
_EXACT_POINTS = 2000  # longer curves are binned, which bounds the work for each point
_BINS_PER_WIDTH = 64


def _filter(days: float) -> tuple[float, float, float]:
    """The narrow Gaussian's width, the window's half-width, and the integral of the filter²."""
    width = 0.225 * days / math.sqrt(2)
    window = 6 * max(width, 5.0)
    lag, step = np.linspace(-window, window, 1000, endpoint=False, retstep=True)
    narrow, broad = (np.exp(-0.5 * (lag / sigma) ** 2) for sigma in (width, 2 * width))
    return width, window, float(((narrow / narrow.sum() - broad / broad.sum()) ** 2).sum() / step)


_LOW, _HIGH = _filter(100), _filter(10)


@helper()
def _cells(
    time: np.ndarray, mag: np.ndarray, err: np.ndarray, size: float
) -> tuple[np.ndarray, int]:
    """Rows of mean time, count, summed flux and summed flux error, padded to whole lanes."""
    cells = np.zeros((4, (len(time) // WIDTH + 1) * WIDTH))
    last, opened, total = -1, -math.inf, 0.0
    for i in range(len(time)):
        if time[i] - opened >= size:
            last, opened = last + 1, time[i]
        flux = math.exp(-0.4 * math.log(10.0) * (mag[i] - mag[0]))
        total += flux
        cells[0, last] += time[i]
        cells[1, last] += 1
        cells[2, last] += flux
        cells[3, last] += 0.4 * math.log(10.0) * flux * err[i]
    for i in range(last + 1):
        cells[0, i] /= cells[1, i]
        cells[2, i] *= len(time) / total
        cells[3, i] *= len(time) / total
    return cells, last + 1


@helper()
def _power(
    time: np.ndarray, mag: np.ndarray, err: np.ndarray, hat: tuple[float, float, float]
) -> tuple[float, float]:
    """The filtered variance and the noise variance, both relative to the mean flux."""
    width, window, norm = hat
    cells, n = _cells(time, mag, err, width / _BINS_PER_WIDTH if len(time) > _EXACT_POINTS else 0.0)
    valid = squares = error = 0.0
    first = 0
    for start in range(0, n, WIDTH):
        here, stop = get(cells, start // WIDTH), min(start + WIDTH, n)
        near = narrow_weight = narrow_flux = broad_weight = broad_flux = repeated(0.0)
        while cells[0, first] < cells[0, start] - window:
            first += 1
        for j in range(first, n):
            if cells[0, j] > cells[0, stop - 1] + window:
                break
            lag2 = (here - cells[0, j]) * (here - cells[0, j])
            near += if_less(lag2, window * window * 4 / 9, cells[1, j], 0.0)
            broad = if_less(lag2, window * window, exp(lag2 * (-1 / (8 * width * width))), 0.0)
            narrow = (broad * broad) * (broad * broad)
            broad_weight += broad * cells[1, j]
            broad_flux += broad * cells[2, j]
            narrow_weight += narrow * cells[1, j]
            narrow_flux += narrow * cells[2, j]
        filtered = narrow_flux / narrow_weight - broad_flux / broad_weight
        for i in range(start, stop):
            if lane(near, i - start) >= _NEIGHBOURS:
                valid += cells[1, i]
                squares += cells[1, i] * lane(filtered * filtered, i - start)
                error += cells[3, i]
    return squares / (valid * norm), error * error / (valid * valid)


@kernel()
def _mexican_hat(
    offsets: np.ndarray, time: np.ndarray, mag: np.ndarray, err: np.ndarray, out: np.ndarray
) -> None:
    for slot in range(len(out)):
        a, b = offsets[slot], offsets[slot + 1]
        if b - a >= _NEIGHBOURS and varies(mag[a:b]):
            low, noise = _power(time[a:b], mag[a:b], err[a:b], _LOW)
            high = _power(time[a:b], mag[a:b], err[a:b], _HIGH)[0]
            out[slot, 0] = low - noise
            out[slot, 1] = high - noise if high > noise else high
            out[slot, 2] = out[slot, 0] / out[slot, 1]


def _compute(batch: Batch) -> np.ndarray:
    return batch.band_values(_mexican_hat, 3)


FAMILY = Family(
    "Mexican-hat power spectrum",
    _compute,
    per_band=tuple(
        Feature(name, "", description, group, "variability", ALERCE, _NEIGHBOURS)
        for name, description, group in (
            ("MHPS_low", "variance on a 100-day scale", "slow changes"),
            ("MHPS_high", "variance on a 10-day scale", "fast changes"),
            ("MHPS_ratio", "ratio of 100-day to 10-day variance", "slow changes"),
        )
    ),
)
