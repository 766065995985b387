"""Flares and dips in continuous photometry."""

import numpy as np
import pytest

from tests.extraction.helpers import measure, points

DAYS = np.arange(0, 8, 2 / 1440)
STAR = 10 + 0.01 * np.sin(DAYS * 2.1) + np.random.default_rng(0).normal(0, 0.001, len(DAYS))


def sizes(mag, seen=slice(None)):
    row = measure(points(59_000 + DAYS[seen], mag[seen], 0.001), feature_set="default")
    return row["flare_size_5min"], row["dip_size_2h"]


def test_a_flare_and_a_dip_are_measured_and_a_cosmic_ray_is_not():
    assert sizes(STAR - 0.5 * (np.arange(len(DAYS)) == 900)) == (0, 0)
    assert sizes(STAR - 0.1 * (abs(DAYS - 3) < 0.008))[0] == pytest.approx(0.1, rel=0.1)
    assert sizes(STAR + 0.1 * (abs(DAYS - 3) < 0.12))[1] == pytest.approx(0.1, rel=0.15)


def test_long_nights_from_the_ground_are_not_continuous():
    assert sizes(STAR, DAYS % 1 < 0.45) == (None, None)
