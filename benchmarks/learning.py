"""Rare objects found in 100 verdicts from an oracle: ours, our fixed ranking, and PineForest.

python -m benchmarks.learning [SEEDS]

None of the rare classes here was used to choose the learner's settings.
"""

import sys
import tempfile
from collections import Counter

import numpy as np
import polars as pl
from coniferest.label import Label
from coniferest.pineforest import PineForest
from coniferest.session import Session

import oddlight
from benchmarks.common import data_folder, print_table
from oddlight.explain import assess
from oddlight.extraction import Recipe
from oddlight.io import read_labels
from oddlight.model import feature_matrix, fit_model
from oddlight.runs import RunWriter

VERDICTS = 100
KEPT_OF_A_CLASS = 60
SEARCHES = (
    ("ztf-transients", "detections.parquet", "rare.csv"),
    ("catalina-periodic", "photometry.parquet", "CEP"),
    ("catalina-stochastic", "photometry.parquet", "Blazar"),
)


def split(folder, rare_class, seed):
    """The normal objects' labels, shuffled, and the rare objects'."""
    labels = read_labels(folder / "labels.csv").sample(fraction=1, shuffle=True, seed=seed)
    if rare_class == "rare.csv":
        return labels, read_labels(folder / rare_class)
    is_rare = pl.col("label") == rare_class
    return labels.filter(~is_rare), labels.filter(is_rare).head(KEPT_OF_A_CLASS)


def make_run(folder, curves, table, recipe, normal, rare, *, labelled, seed):
    """With labels, two thirds of the normal objects train and the rest are searched."""
    n_training = 2 * normal.height // 3 if labelled else 0
    ids = pl.concat([normal["object_id"][n_training:], rare["object_id"]])
    searched = table.filter(pl.col("object_id").is_in(ids.implode()))
    if labelled:
        model = fit_model(table, labels=normal[:n_training], recipe=recipe, seed=seed)
    else:
        model = fit_model(searched, recipe=recipe, seed=seed)
    writer = RunWriter(folder)
    writer.save_model(model)
    assessment = assess(model, searched, curves.select(ids), threshold=0, explain_top=0)
    writer.write_part("0", assessment=assessment, features=searched)
    return writer.publish({})


def pine_forest(matrix, is_rare, seed):
    """How many rare objects coniferest's own session finds, with PineForest's defaults."""
    session = Session(
        matrix,
        np.arange(len(matrix)),
        decision_callback=lambda row, *_: Label.ANOMALY if is_rare[row] else Label.REGULAR,
        on_decision_callbacks=lambda _row, _x, s: len(s.known_labels) < VERDICTS or s.terminate(),
        model=PineForest(random_seed=seed, n_jobs=1),
    )
    return len(session.run().known_anomalies)


def measure(run, rare, seed):
    kind = dict(rare.select("object_id", "label").rows())
    table = run.features()
    is_rare = table["object_id"].is_in(list(kind)).to_numpy()
    verdicts = oddlight.review(run).loop(
        lambda name: "outlier" if name in kind else "nothing special", limit=VERDICTS
    )
    found = set(verdicts.filter(verdict="outlier")["object_id"])
    fixed = set(run.scores["object_id"][:VERDICTS]) & set(kind)
    raw = feature_matrix(table, run.model.columns)
    filled = np.where(np.isnan(raw), np.nan_to_num(np.nanmedian(raw, axis=0)), raw)
    return {
        "objects": table.height,
        "rare": is_rare.sum(),
        "fixed": len(fixed),
        "learned": len(found),
        "Pine, scaled": pine_forest(run.model.embed(table), is_rare, seed),
        "Pine, raw": pine_forest(filled, is_rare, seed),
        "share of missed": len(found - fixed) / max(is_rare.sum() - len(fixed), 1),
    }, Counter(kind[name] for name in found)


def main(n_seeds=5):
    rows = []
    for name, file, rare_class in SEARCHES:
        curves = oddlight.read(data_folder() / name / file)
        recipe = Recipe.for_curves(curves, feature_set="default")
        table = recipe.extract(curves).table
        for labelled in (True, False):
            results, kinds = [], Counter()
            for seed in range(n_seeds):
                normal, rare = split(data_folder() / name, rare_class, seed)
                with tempfile.TemporaryDirectory() as folder:
                    run = make_run(
                        folder, curves, table, recipe, normal, rare, labelled=labelled, seed=seed
                    )
                    result, found = measure(run, rare, seed)
                results.append(result)
                kinds += found
            each = pl.DataFrame(results)
            row = {"search": f"{name}, {rare_class}", "labels": labelled} | each.mean().to_dicts()[
                0
            ]
            row["learned, range"] = f"{each['learned'].min()} to {each['learned'].max()}"
            row["ratio"] = row["learned"] / max(row["Pine, scaled"], row["Pine, raw"], 1 / n_seeds)
            rows.append(row)
            print(row["search"], labelled, {k: n / n_seeds for k, n in kinds.items()}, flush=True)
    print_table(rows, digits=2)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
