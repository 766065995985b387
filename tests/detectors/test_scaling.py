import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from oddlight.detectors.calibration import Calibration
from oddlight.detectors.neighbours import Neighbours
from oddlight.model import Scaler

METHODS = ["quantile", "normal", "standard"]
samples = arrays(float, st.integers(5, 60), elements=st.integers(-1000, 1000).map(lambda n: n / 8))


@pytest.mark.parametrize("method", METHODS)
@given(samples)
def test_scaling_rises_and_never_saturates(method, values):
    scaler = Scaler.fit(values[:, None], method)
    reach = np.ptp(values) + abs(values).max() + 1
    scaled = scaler.transform(np.sort(values)[:, None])[:, 0]
    beyond = scaler.transform(values.max() + reach * np.array([[0], [1], [100]]))[:, 0]
    assert np.isfinite(scaled).all() and (np.diff(scaled) >= 0).all()
    assert (np.diff(beyond) > 0).all()


def test_standard_scaling_is_the_textbook_one():
    X = np.random.default_rng(0).lognormal(size=(200, 3))
    expected = (X - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(Scaler.fit(X, "standard").transform(X), expected, atol=1e-5)


def test_normal_scaling_takes_the_logarithm_of_what_spans_decades():
    exponent = np.random.default_rng(0).normal(size=2000)
    X = 10 ** exponent[:, None]
    assert np.corrcoef(Scaler.fit(X, "normal").transform(X)[:, 0], exponent)[0, 1] > 0.99


def test_a_gap_is_filled_from_the_features_that_predict_it():
    X = np.random.default_rng(0).normal(size=(500, 3))
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    filled = Scaler.fit(X, "standard").transform(np.array([[2, np.nan, 0], [-2, np.nan, np.inf]]))
    np.testing.assert_allclose(filled[:, 1], [2, -2], atol=0.4)
    assert abs(filled[1, 2]) < 0.3


@given(samples)
def test_calibration_is_strictly_rising_also_beyond_its_sample(scores):
    surprise = Calibration.fit(scores)(np.linspace(scores.min() - 50, scores.max() + 50, 200))
    assert (np.diff(surprise) > 0).all() and surprise.min() > 0


def test_remembered_neighbours_serve_only_the_very_same_question():
    points = np.random.default_rng(0).normal(size=(300, 5))
    rows, kept = np.arange(300), Neighbours(points, 3)
    kept(points[:200], rows[:200])
    for asked in ((points, rows), (points + 0.1, rows), (points, np.full(300, -1)), (points, rows)):
        np.testing.assert_array_equal(kept(*asked), Neighbours(points, 3)(*asked))


def test_calibration_gives_the_share_that_scores_as_high():
    surprise = Calibration.fit(np.arange(999.0))(np.array([499.0, 989.0]))
    np.testing.assert_allclose(10**-surprise, [0.5, 0.01], rtol=0.01)


@given(st.integers(1, 9), st.integers(4, 600))
def test_neighbours_match_a_plain_search(width, count):
    points = np.random.default_rng(count).normal(size=(count, width))
    distances, _ = Neighbours(points, 3)(points, np.arange(count))
    expected = np.sort(cdist(points, points, "cityblock"), axis=1)[:, 1:4]
    np.testing.assert_allclose(distances, expected, atol=1e-5)
