"""What periodic stars look like: a prior over period and shape.

Aliases fit almost equally well, and a contact binary repeats almost exactly at half its period.
What tells them apart is whether the folded curve resembles a star of that period. The shape is the
second harmonic relative to the first two: `sharpness` is positive for narrow minima and broad
maxima, and `asymmetry` for a fast rise and slow decline.
"""

import math

import numpy as np

from oddlight.parallel import helper

# Each kind is a Gaussian in the logarithm of the period of one wave, and in the two shape numbers.
# The last kinds are broad, so that the data can always overrule the prior.
# fmt: off
KINDS = np.array([
    # waves, share, period, width in dex, sharpness, width, asymmetry, width, sharpness per mag
    (2, 0.18,  0.16,  0.10,  0.04,  0.045, 0.00, 0.03, 1.0),  # contact binary
    (2, 0.09,  0.33,  0.30,  0.42,  0.16,  0.00, 0.04, 0.0),  # close binary
    (2, 0.03,  1.3,   0.45,  0.65,  0.05,  0.00, 0.04, 0.0),  # detached, with equal eclipses
    (1, 0.03,  1.0,   0.50,  0.85,  0.09,  0.00, 0.08, 0.0),  # detached, with unequal ones
    (2, 0.005, 15.0,  0.40,  0.12,  0.12,  0.08, 0.14, 0.0),  # RV Tauri
    (1, 0.07,  0.08,  0.20,  -0.14, 0.11,  0.20, 0.09, 0.0),  # δ Scuti
    (1, 0.12,  0.325, 0.06,  0.00,  0.04,  0.13, 0.06, 0.0),  # RRc
    (1, 0.20,  0.58,  0.07,  -0.24, 0.08,  0.29, 0.06, 0.0),  # RRab
    (1, 0.08,  2.5,   0.55,  -0.03, 0.17,  0.22, 0.14, 0.0),  # Cepheid
    (1, 0.02,  15.0,  0.30,  0.08,  0.15,  0.14, 0.14, 0.0),  # long Cepheid
    (1, 0.12,  250.0, 0.28,  0.04,  0.14,  0.05, 0.13, 0.0),  # long-period variable
    (1, 0.05,  4.0,   0.55,  0.08,  0.16,  0.00, 0.10, 0.0),  # spotted star
    (1, 0.03,  0.5,   1.2,   0.00,  0.03,  0.00, 0.03, 0.0),  # any sinusoid
    (2, 0.01,  1.0,   1.0,   0.20,  0.30,  0.00, 0.10, 0.0),  # any binary
    (1, 0.04,  1.0,   1.5,   0.00,  0.40,  0.00, 0.40, 0.0),  # anything
])
# fmt: on
_FASTEST_CONTACT = 2 / 0.21  # waves a day: contact binaries all but end at a period of 0.22 days


@helper()
def plausibility(
    kinds: np.ndarray, frequency: float, shape: tuple[float, float, float], noise: float
) -> tuple[float, float]:
    """The prior density of stars with one such wave in a period, and of those with two.

    `shape` is the semi-amplitude in magnitudes, the sharpness and the asymmetry; `noise` is the
    variance of the last two.
    """
    amplitude, sharpness, asymmetry = shape
    single = double = 1e-300
    for i in range(len(kinds)):
        if kinds[i, 8] and frequency > _FASTEST_CONTACT:
            continue
        period = math.log10(frequency * kinds[i, 2]) / kinds[i, 3]
        sharp = sharpness - kinds[i, 4] - kinds[i, 8] * min(amplitude, 0.35)
        sharp_variance = kinds[i, 5] * kinds[i, 5] + noise
        skew, skew_variance = asymmetry - kinds[i, 6], kinds[i, 7] * kinds[i, 7] + noise
        distance = period * period + sharp * sharp / sharp_variance + skew * skew / skew_variance
        width = kinds[i, 3] * math.sqrt(sharp_variance * skew_variance)
        density = kinds[i, 1] * math.exp(-distance / 2) / width
        single += density * (2 - kinds[i, 0])
        double += density * (kinds[i, 0] - 1)
    return single, double
