import numpy as np
from scipy.stats import spearmanr
from sklearn import ensemble, svm

from oddlight.detectors import IsolationForest, OneClassSVM

RANDOM = np.random.default_rng(0)
X = np.tanh(RANDOM.normal(size=(3000, 6)) @ RANDOM.normal(size=(6, 6)) / 3).astype("f4")
NEW = RANDOM.uniform(-1, 1, (300, 6)).astype("f4")


def test_the_isolation_forest_is_scikit_learns_within_the_training_range():
    expected = -ensemble.IsolationForest(random_state=4).fit(X).score_samples(X)
    np.testing.assert_allclose(IsolationForest(seed=4).fit(X).score_samples(X), expected, 1e-12)


def test_the_svm_is_scikit_learns_on_a_logarithmic_scale():
    machine = svm.OneClassSVM(nu=0.01).fit(X)
    expected = -np.log(machine.score_samples(NEW) / machine.dual_coef_.sum())
    np.testing.assert_allclose(OneClassSVM().fit(X).score_samples(NEW), expected, 1e-3)


def test_shards_rank_as_the_exact_svm_does():
    exact, sharded = (OneClassSVM(shard_size=n).fit(X).score_samples(NEW) for n in (3000, 750))
    assert 0.95 < spearmanr(exact, sharded).statistic < 1
