import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from oddlight.detectors import BalancedForest, HierarchicalForest, restore
from oddlight.detectors.growing import bin_features, count_terms, grow_tree
from oddlight.detectors.trees import PackedTrees
from oddlight.parallel import use_threads


def clumps(sizes, seed=0):
    """Class `i` stands out in feature `i`; the last features are noise."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), 8))
    X[np.arange(len(y)), y] += 4
    return X.astype("f4"), y


@given(seed=st.integers(0, 1000), n_rows=st.integers(1, 600))
def test_packed_trees_predict_as_scikit_learn_does(seed, n_rows):
    X, y = clumps([20, 20, 20], seed)
    forest = RandomForestClassifier(3, min_samples_leaf=2, random_state=seed).fit(X, y)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    packed = PackedTrees.from_sklearn(trees, [tree.value[:, 0] for tree in trees])
    on_the_edge = np.random.default_rng(seed).choice(trees[0].threshold, (n_rows, 8)).astype("f4")
    np.testing.assert_allclose(packed.mean(on_the_edge), forest.predict_proba(on_the_edge))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@given(seed=st.integers(0, 1000))
def test_the_first_split_is_scikit_learns(criterion, seed):
    X, y = clumps([70, 50, 30], seed)
    X += np.random.default_rng(seed + 1).normal(0, 2, X.shape)
    weights, entropy = np.random.default_rng(seed).integers(1, 9, len(y)), criterion == "entropy"
    feature, threshold, child, leaves = grow_tree(
        *bin_features(X), np.arange(len(y), dtype="u4"), y.astype("u4"), weights, 3, 8,
        count_terms(weights.sum(), entropy), entropy, seed + 1, np.zeros(8),
    )  # fmt: skip
    stump = DecisionTreeClassifier(criterion=criterion, max_depth=1).fit(X, y, weights).tree_
    assert (feature[0], threshold[0]) == (stump.feature[0], pytest.approx(stump.threshold[0]))
    unpruned = PackedTrees.join([(feature, threshold, child, leaves)], 8)
    np.testing.assert_array_equal(unpruned.mean(X), np.eye(3)[y])


def test_out_of_bag_scores_do_not_remember_the_label():
    X, y = clumps([300])[0], np.arange(300) % 2
    forest = BalancedForest(100).fit(X, y)
    rows = np.where(np.arange(300) < 200, np.arange(300), -1)
    right = forest.predict_proba(X, rows).argmax(axis=1) == y
    assert right[:200].mean() < 0.6
    assert right[200:].all()


def test_a_rare_class_counts_as_much_as_a_common_one():
    y = np.repeat([0, 1], [2000, 60])
    chance = BalancedForest(50).fit(np.zeros((len(y), 1)), y).predict_proba([[0]])
    np.testing.assert_allclose(chance, 0.5, atol=0.03)


def test_a_handful_of_members_does_not_shrink_the_trees():
    X, y = clumps([300, 300, 4, 1])
    forest = BalancedForest(100).fit(X, y)
    assert np.unpackbits(forest.in_bag_).sum() / 100 > 50
    chance = forest.predict_proba(X, np.arange(len(y)))
    np.testing.assert_allclose(chance.sum(axis=1), 1)
    assert (chance.argmax(axis=1) == y)[y < 3].mean() > 0.97
    assert chance[-1, 3] == 0  # no tree that judges it has seen its class
    assert forest.predict_proba([[0, 0, 4, 0, 0, 0, 0, 0]]).argmax() == 2


def test_importances_find_the_telling_features():
    importances = BalancedForest(50).fit(*clumps([100, 100])).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[:2].sum() > 0.85


def test_the_seed_decides_and_threads_do_not():
    X, y = clumps([60, 90, 40])
    results = []
    for seed, threads in ((1, 1), (1, 2), (2, 2)):
        with use_threads(threads):
            results.append(BalancedForest(60, seed).fit(X, y).predict_proba(X))
    np.testing.assert_array_equal(results[0], results[1])
    assert not np.array_equal(results[0], results[2])


def test_the_hierarchy_multiplies_its_levels_and_survives_saving():
    X, y = clumps([60, 50, 40, 30])
    classes = np.array(["SNII", "RRL", "SNIa", "QSO"])[y]
    branches = np.array(["Transient", "Periodic", "Transient", "Stochastic"])[y]
    forest, rows = HierarchicalForest(40).fit(X, classes, branches), np.arange(len(y))
    by_branch, by_class = forest.predict(X, rows)
    assert forest.branches_[forest.class_branch_].tolist() == [
        "Stochastic", "Periodic", "Transient", "Transient"
    ]  # fmt: skip
    np.testing.assert_allclose(by_class @ np.eye(3)[forest.class_branch_], by_branch)
    assert (forest.classes_[by_class.argmax(axis=1)] == classes).mean() > 0.9
    loaded = restore(forest.state())
    np.testing.assert_array_equal(loaded.predict(X, rows)[1], by_class)
    np.testing.assert_array_equal(loaded.predict(X[70:71], rows[70:71])[1], by_class[70:71])


def test_both_levels_of_the_hierarchy_are_out_of_bag():
    X, y = clumps([400])[0], np.arange(400) % 4
    by_class = HierarchicalForest(60).fit(X, y, y % 2).predict(X, np.arange(400))[1]
    assert by_class[np.arange(400), y].mean() == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize("array", ["roots", "feature", "child", "outcome"])
def test_damaged_trees_are_refused_before_they_are_walked(array):
    state = BalancedForest(3).fit(*clumps([20, 20])).state()
    state["trees"][array][0] = 10**6
    with pytest.raises(ValueError, match="damaged"):
        restore(state)


def test_as_accurate_as_imbalanced_learn_on_real_stars(real_data):
    table = pl.read_parquet(real_data / "alerce-features/periodic.parquet")
    table = table.join(pl.read_csv(real_data / "alerce-features/periodic-labels.csv"), "object_id")
    table = table.sort("object_id")
    X, y = table.drop("object_id", "label").to_numpy(), table["label"].to_numpy()
    X = np.nan_to_num(X, nan=-999, posinf=-999, neginf=-999).clip(-1e30, 1e30)
    peer = BalancedRandomForestClassifier(100, replacement=False, bootstrap=True, random_state=0)
    ours, theirs = (
        balanced_accuracy_score(y[1::2], f.classes_[f.predict_proba(X[1::2]).argmax(axis=1)])
        for f in (BalancedForest(100).fit(X[::2], y[::2]), peer.fit(X[::2], y[::2]))
    )
    assert ours > theirs - 0.015
