"""The detectors' speed: forests against their peers, and training against the number of objects.

    python -m benchmarks.detectors [--largest 116000]

All times are CPU seconds on one thread, on ALeRCE's features of periodic stars. Timing the
training up to 116,000 objects takes five minutes.
"""

import argparse
import time
from functools import partial

import numpy as np
import polars as pl

from benchmarks.common import best_time, data_folder, print_table
from oddlight.detectors import PAPER_DETECTORS, BalancedForest, make_detector
from oddlight.detectors.classical import pack_isolation_forest
from oddlight.detectors.sharing import sharing_autoencoders
from oddlight.detectors.trees import PackedTrees
from oddlight.extraction import model_columns, standardise_table
from oddlight.model import Scaler, feature_matrix
from oddlight.parallel import use_threads

cpu_time = partial(best_time, clock=time.process_time)


def periodic_stars():
    folder = data_folder() / "alerce-features"
    table = standardise_table(pl.read_parquet(folder / "periodic.parquet"))
    X = feature_matrix(table, model_columns(table.columns, "alerce"))
    labels = table.join(
        pl.read_csv(folder / "periodic-labels.csv"), "object_id", maintain_order="left"
    )
    return Scaler.fit(X).transform(X), labels["label"].to_numpy()


def resampled(X, y, count):
    """More objects than the table has: its rows again, with noise so that no two are the same."""
    random = np.random.default_rng(0)
    rows = random.integers(len(X), size=count)
    return (X[rows] + random.normal(0, 0.1, (count, X.shape[1]))).astype("f4"), y[rows]


def forests(X, y):
    from imblearn.ensemble import BalancedRandomForestClassifier
    from sklearn.ensemble import IsolationForest

    peer = BalancedRandomForestClassifier(100, replacement=False, bootstrap=True, random_state=0)
    trees = [estimator.tree_ for estimator in peer.fit(X, y).estimators_]
    packed = PackedTrees.from_sklearn(trees, [tree.value[:, 0] for tree in trees])
    isolation, ours = (
        IsolationForest(random_state=0).fit(X),
        make_detector("iforest").fit(X).scorer_,
    )
    np.testing.assert_array_equal(ours.trees.threshold, pack_isolation_forest(isolation).threshold)
    np.testing.assert_allclose(packed.mean(X), peer.predict_proba(X))

    contests = [("fit a balanced forest", len(X), BalancedForest(100).fit, peer.fit, (X, y))]
    for count in (1, 1000, 50_000):
        rows = resampled(X, y, count)[:1]
        contests += [
            ("score a balanced forest", count, packed.mean, peer.predict_proba, rows),
            ("score an isolation forest", count, ours.score_samples, isolation.score_samples, rows),
        ]
    table = []
    for job, count, *sides, arguments in sorted(contests, key=lambda contest: contest[0]):
        own, other = (1e3 * cpu_time(partial(side, *arguments)) for side in sides)
        table.append(
            {
                "100 trees": job,
                "rows": count,
                "ours, ms": own,
                "peer, ms": other,
                "ratio": other / own,
            }
        )
    print_table(table, digits=2)


def training(X, y, largest):
    """The SVDDs' times leave out the autoencoder that they start from."""
    table = {name: {"detector": name} for name in PAPER_DETECTORS}
    for count in (largest // 8, largest):
        rows, classes = resampled(X, y, count)
        with sharing_autoencoders():
            for name in PAPER_DETECTORS:
                fit = partial(make_detector(name).fit, rows, classes)
                table[name][f"{count:,} objects, s"] = cpu_time(fit, repeats=1)
    print_table(list(table.values()), digits=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=0, help="also time training, up to here")
    largest = parser.parse_args().largest
    with use_threads(1):
        stars = periodic_stars()
        forests(*stars)
        if largest:
            training(*stars, largest)
