"""Rare objects found in 100 verdicts from an oracle: ours, our fixed ranking, and PineForest.

python -m benchmarks.learning [SEEDS]

The learner's settings were chosen with other seeds, other Catalina classes, and the half of
rare.csv whose ids have an even CRC-32. The other half has rows of its own.
"""

import sys
import tempfile
import zlib
from collections import defaultdict
from itertools import product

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


def make_run(folder, curves, table, recipe, normal, rare, labelled, seed):
    """With labels, two thirds of the normal objects train and the rest are searched.

    Without, a tenth is left out, so that each seed meets another field.
    """
    n_unsearched = 2 * normal.height // 3 if labelled else normal.height // 10
    ids = pl.concat([normal["object_id"][n_unsearched:], rare["object_id"]])
    searched = table.filter(pl.col("object_id").is_in(ids.implode()))
    if labelled:
        model = fit_model(table, labels=normal[:n_unsearched], recipe=recipe, seed=seed)
    else:
        model = fit_model(searched, recipe=recipe, seed=seed)
    writer = RunWriter(folder)
    writer.save_model(model)
    assessment = assess(model, searched, curves.select(ids), threshold=0, explain_top=0)
    writer.write_part("0", assessment=assessment, features=searched)
    return writer.publish({})


def pine_forest(matrix, is_rare, seed):
    """The rare rows that coniferest's own session finds, with PineForest's defaults."""
    session = Session(
        matrix,
        np.arange(len(matrix)),
        decision_callback=lambda row, *_: Label.ANOMALY if is_rare[row] else Label.REGULAR,
        on_decision_callbacks=lambda _row, _x, s: len(s.known_labels) < VERDICTS or s.terminate(),
        model=PineForest(random_seed=seed, n_jobs=1),
    )
    return session.run().known_anomalies


def search(run, rare, seed):
    """The objects that each method has shown, or found, after its verdicts."""
    table = run.features()
    ids, is_rare = table["object_id"], table["object_id"].is_in(list(rare)).to_numpy()
    verdicts = oddlight.review(run).loop(
        lambda name: "outlier" if name in rare else "nothing special", limit=VERDICTS
    )
    raw = feature_matrix(table, run.model.columns)
    filled = np.where(np.isnan(raw), np.nan_to_num(np.nanmedian(raw, axis=0)), raw)
    return {
        "fixed": set(run.scores["object_id"][:VERDICTS]),
        "learned": set(verdicts["object_id"]),
        "Pine, scaled": set(ids[pine_forest(run.model.embed(table), is_rare, seed)]),
        "Pine, raw": set(ids[pine_forest(filled, is_rare, seed)]),
    }


def counted_groups(rare_class, rare):
    groups = {rare_class: set(rare["object_id"])}
    if rare_class == "rare.csv":
        groups["the half not tuned on"] = {
            i for i in rare["object_id"] if zlib.crc32(i.encode()) % 2
        }
        groups |= {kind: set(rare.filter(label=kind)["object_id"]) for kind in ("TDE", "rare-SN")}
    return groups


def tally(shown, wanted):
    missed = wanted - shown["fixed"]
    counts = {method: len(ids & wanted) for method, ids in shown.items()}
    recovered = len(missed & shown["learned"]) / max(len(missed), 1)
    return {"rare": len(wanted), **counts, "share of missed": recovered}


def main(n_seeds=5):
    results = defaultdict(list)
    for name, file, rare_class in SEARCHES:
        curves = oddlight.read(data_folder() / name / file)
        recipe = Recipe.for_curves(curves, feature_set="default")
        table = recipe.extract(curves).table
        for labelled, seed in product((True, False), range(n_seeds)):
            normal, rare = split(data_folder() / name, rare_class, seed)
            with tempfile.TemporaryDirectory() as folder:
                run = make_run(folder, curves, table, recipe, normal, rare, labelled, seed)
                shown = search(run, set(rare["object_id"]), seed)
            print(name, labelled, seed, tally(shown, set(rare["object_id"])), file=sys.stderr)
            for group, wanted in counted_groups(rare_class, rare).items():
                counts = {"objects": run.scores.height} | tally(shown, wanted)
                results[f"{name}, {group}", labelled].append(counts)
    rows = []
    for (title, labelled), seeds in results.items():
        each = pl.DataFrame(seeds)
        row = {"search": title, "labels": labelled} | each.mean().to_dicts()[0]
        best_peer = max(row["Pine, scaled"], row["Pine, raw"])
        row["learned, range"] = f"{each['learned'].min()} to {each['learned'].max()}"
        rows.append(row | {"ratio": row["learned"] / best_peer if best_peer else None})
    print_table(rows, digits=2)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
