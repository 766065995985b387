"""What the discovery benchmarks share: the data's two halves, and the search for rarities."""

import argparse
from dataclasses import replace
from hashlib import blake2b

import numpy as np
import polars as pl

import oddlight
from benchmarks.common import data_folder
from oddlight.extraction import Recipe
from oddlight.io import read_labels

PHOTOMETRY = {
    "ztf-transients": "detections.parquet",
    "ztf-variables": "photometry.parquet",
    "catalina-periodic": "photometry.parquet",
    "catalina-stochastic": "photometry.parquet",
}


def kept_aside(ids):
    """Half of all objects, by a hash of the id. Settings were chosen on the other half alone."""
    return np.array([blake2b(name.encode(), digest_size=1).digest()[0] % 2 == 1 for name in ids])


def chosen_half(description):
    """Parse `--tuning`, and give the function that tells which ids to report on."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tuning", action="store_true", help="report on the tuning half")
    tuning = parser.parse_args().tuning
    return lambda ids: kept_aside(ids) != tuning


def load(name):
    """A data set's curves and labels."""
    folder = data_folder() / name
    return oddlight.read(folder / PHOTOMETRY[name]), read_labels(folder / "labels.csv")


def rare_transients():
    return read_labels(data_folder() / "ztf-transients" / "rare.csv")


def measured(curves, feature_set="default"):
    recipe = Recipe.for_curves(curves, feature_set=feature_set)
    return recipe.extract(curves).table, recipe


def thirds(labels, seed=0):
    """Three times: two thirds of each class to learn from, and the ids of the other third."""
    shuffled = labels.sort("object_id").sample(fraction=1, shuffle=True, seed=seed)
    third = pl.int_range(pl.len()).over("label") % 3
    return [
        (shuffled.filter(third != k), shuffled.filter(third == k)["object_id"]) for k in range(3)
    ]


def rows_of(table, ids):
    return table.filter(pl.col("object_id").is_in(list(ids)))


def first_days(curves, days):
    """The curves as they were `days` after their first detection: a number or an expression."""
    age = pl.col("mjd") - pl.col("mjd").min().over("object_id")
    return replace(curves, points=curves.points.filter(age <= days))


def rare_in_first_50(ranking, rare_ids, reported):
    """The count among all objects, and among the reported half, scaled to the whole.

    `ranking` is sorted best first. In the half, rare and normal objects are weighted up to their
    numbers in the whole, so the two figures estimate the same thing.
    """
    rare = ranking["object_id"].is_in(list(rare_ids)).to_numpy()
    half = rare[reported(ranking["object_id"])]
    weight = np.where(half, rare.sum() / half.sum(), (~rare).sum() / (~half).sum())
    return int(rare[:50].sum()), float(np.interp(50, weight.cumsum(), (weight * half).cumsum()))
