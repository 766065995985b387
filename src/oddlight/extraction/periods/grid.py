"""Which frequencies a curve's sampling can support."""

import math

import numpy as np

from oddlight.extraction.periods.scan import OVERSAMPLING
from oddlight.parallel import helper

SHORTEST_PERIOD = 1 / 75  # days: 19 minutes
SPARSE_SHORTEST_PERIOD = 1 / 25
DENSE_POINTS = 50  # fewer leave the three times as many trials of the fast range unresolved
MAX_FREQUENCIES = 1 << 23


@helper()
def nyquist(time: np.ndarray) -> float:
    """Half the sampling rate if sorted times lie on a lattice, as rounded ones do; else infinity.

    Above it, every frequency is an exact alias of a lower one.
    """
    smallest = math.inf
    for i in range(1, len(time)):
        if time[i] - time[i - 1] > 1e-6:
            smallest = min(smallest, time[i] - time[i - 1])
    for spacing in (smallest, 1.0, 0.1, 0.01):
        regular = True
        for i in range(1, len(time)):
            steps = (time[i] - time[i - 1]) / spacing
            regular = abs(steps - np.rint(steps)) < 0.003
            if not regular:
                break
        if regular and spacing < 1.01 * smallest:
            return 0.5 / spacing
    return math.inf


@helper()
def regular_grid(span: float, lowest: float, highest: float) -> tuple[float, int]:
    """The step and size of a grid from `lowest` that resolves peaks over a baseline of `span`."""
    step = min(1 / (OVERSAMPLING * span), (highest - lowest) / 100)
    return step, int(min((highest - lowest) / step + 1, MAX_FREQUENCIES))
