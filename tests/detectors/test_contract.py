"""What every detector promises."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from oddlight.detectors import DETECTOR_NAMES, make_detector, restore
from oddlight.errors import OddlightError
from oddlight.parallel import use_threads

NAMES = [name for name in DETECTOR_NAMES if name != "alerce"]
WIDTH = 13


def small(name, seed=0, max_steps=500):
    """Networks share one shape, so that each kind is compiled once."""
    detector = make_detector(name, seed=seed)
    if "hidden" in detector.get_params():
        detector.set_params(
            hidden=(24,), latent=4, batch_size=32, learning_rate=3e-3, max_steps=max_steps
        )
    return detector


def two_classes(count, seed):
    """Two tight clumps, each drawn out along a line."""
    random, shape = np.random.default_rng(seed), np.random.default_rng(99)
    centres, direction = shape.uniform(-0.5, 0.5, (2, WIDTH)), shape.uniform(-0.2, 0.2, WIDTH)
    y = random.integers(2, size=count)
    X = centres[y] + random.uniform(-1, 1, (count, 1)) * direction
    return (X + random.normal(0, 0.03, X.shape)).astype("f4"), np.array(["a", "b"])[y]


TRAINING, LABELS = two_classes(400, 0)
NORMAL = two_classes(150, 1)[0]
ODD = np.random.default_rng(2).uniform(-0.7, 0.7, (50, WIDTH)).astype("f4")
MIXED = np.vstack([NORMAL, ODD])


@pytest.fixture(scope="module", params=NAMES)
def fitted(request):
    return small(request.param).fit(TRAINING, LABELS)


@pytest.mark.parametrize("name", NAMES)
def test_passes_the_estimator_checks(name):
    detector = small(name, max_steps=1)
    if name == "iforest":
        detector.set_params(n_trees=5)
    results = check_estimator(detector, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_higher_is_stranger(fitted):
    is_odd = np.arange(len(MIXED)) >= len(NORMAL)
    assert roc_auc_score(is_odd, fitted.score_samples(MIXED)) > 0.9


def test_scores_keep_rising_beyond_the_training_range(fitted):
    rows = np.tile(NORMAL[0], (3, 1))
    rows[:, 3] = (10, 100, 1000)
    scores = fitted.score_samples(rows)
    assert fitted.score_samples(TRAINING).max() < scores[0] < scores[1] < scores[2]


def test_saved_equals_loaded(fitted):
    stored = []

    def put_aside(array):
        assert array.dtype != object
        stored.append(array.copy())
        return {"array": len(stored) - 1}

    text = json.dumps(fitted.state(), default=put_aside)
    state = json.loads(text, object_hook=lambda d: stored[d["array"]] if "array" in d else d)
    np.testing.assert_array_equal(restore(state).score_samples(MIXED), fitted.score_samples(MIXED))


def test_alone_equals_in_a_batch(fitted):
    many = np.tile(MIXED, (3, 1))[:-3]
    with use_threads(2):
        together = fitted.scorer_.score_samples(many)
    alone = [fitted.scorer_.score_samples(row[None])[0] for row in MIXED]
    np.testing.assert_array_equal(together, np.tile(alone, 3)[:-3])
    assert fitted.score_samples(MIXED[:0]).shape == (0,)


def test_the_seed_decides(fitted):
    detector = clone(fitted)
    if "shard_size" in detector.get_params():
        detector.set_params(shard_size=150)  # an SVM draws only its shards
    first, again, other = (
        detector.set_params(seed=seed).fit(TRAINING, LABELS).score_samples(MIXED)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@given(
    rows=arrays(
        "f4", (3, WIDTH), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)
    )
)
def test_any_finite_row_has_a_finite_score(fitted, rows):
    assert np.isfinite(fitted.scorer_.score_samples(rows)).all()


def test_the_wrong_width_is_refused(fitted):
    with pytest.raises(ValueError, match="13 features"):
        restore(fitted.state()).score_samples(MIXED[:, :5])


@pytest.mark.parametrize("name", NAMES)
def test_identical_rows_and_a_class_of_one_can_be_learned(name):
    detector = small(name, max_steps=1).fit(np.zeros((12, WIDTH)), ["a"] * 11 + ["b"])
    same, other = detector.score_samples([np.zeros(WIDTH), np.ones(WIDTH)])
    assert same < other


def test_scoring_needs_neither_jax_nor_scikit_learn(tmp_path):
    np.save(tmp_path / "states", [small(n, max_steps=1).fit(TRAINING).state() for n in NAMES])
    script = (
        "import sys, numpy; from oddlight.detectors import restore\n"
        "for state in numpy.load(sys.argv[1], allow_pickle=True):\n"
        f"    restore(state).score_samples(numpy.zeros((1, {WIDTH})))\n"
        "print({'jax', 'sklearn'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "states.npy"]
    assert subprocess.check_output(command, text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("branch", "kind", "latent", "rate"),
    [
        ("Transient", "MultiClassDeepSVDD", 32, 5e-4),
        ("Stochastic", "Autoencoder", 64, 5e-3),
        ("Periodic", "MultiClassDeepSVDD", 64, 1e-3),
        ("galaxies", "MultiClassDeepSVDD", 64, 1e-3),
    ],
)
def test_alerce_is_the_papers_final_choice(branch, kind, latent, rate):
    chosen = make_detector("alerce", branch=branch)
    assert (type(chosen).__name__, chosen.latent, chosen.learning_rate) == (kind, latent, rate)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(OddlightError, match=r"'forest'.*iforest"):
        make_detector("forest")
