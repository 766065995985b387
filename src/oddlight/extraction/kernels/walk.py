"""The likelihood of a damped random walk, by a Kalman filter."""

import numpy as np

from oddlight.extraction.kernels.simd import Lanes, exp, log, repeated
from oddlight.parallel import helper


@helper()
def walk_terms(
    time: np.ndarray, value: np.ndarray, noise: np.ndarray, variance: Lanes, rate: Lanes
) -> tuple[Lanes, Lanes]:
    """ln det K and yᵀK⁻¹y, where K = variance·exp(−rate·|Δt|), plus `noise` on the diagonal."""
    state = log_determinant = chi2 = repeated(0.0)
    spread, product = variance, repeated(1.0)
    for i in range(len(time)):
        total, surprise = spread + noise[i], value[i] - state
        inverse = 1 / total
        chi2 += surprise * surprise * inverse
        product *= total
        if i % 16 == 15 or i == len(time) - 1:  # few logarithms, yet no overflow
            log_determinant += log(product)
            product = repeated(1.0)
        memory = exp(rate * (time[i] - time[min(i + 1, len(time) - 1)]))
        state = memory * (state + spread * inverse * surprise)
        spread = memory * memory * noise[i] * spread * inverse + (1 - memory * memory) * variance
    return log_determinant, chi2
