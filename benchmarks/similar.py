"""Search by example and figures: precision on real classes, and speed.

python -m benchmarks.similar         precision
python -m benchmarks.similar speed   searches and figures, small and large
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.neighbors import NearestNeighbors

import oddlight
from benchmarks.common import best_time, data_folder, print_table
from oddlight.model.similarity import FeatureSpace, directions

CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter
RUN_SIZE = 1_150  # of which the 23 TDEs are 2%
LEAST_CLASS = 7


def transients(seed):
    folder = data_folder() / "ztf-transients"
    rare, common = (pl.read_csv(folder / name) for name in ("rare.csv", "labels.csv"))
    labels = pl.concat([rare, common.sample(RUN_SIZE - rare.height, seed=seed)])
    return pl.read_parquet(folder / "detections.parquet").join(labels, "object_id", "semi"), labels


def sample(name, size):
    labels = pl.read_csv(data_folder() / name / "labels.csv", infer_schema=False)
    labels = labels.unique("object_id", keep="first", maintain_order=True)
    labels = labels.sample(min(size, labels.height), seed=1)
    curves = oddlight.read(data_folder() / name / "photometry.parquet")
    return curves.select(labels["object_id"]), labels


def euclidean(run, queries):
    """The plain distance between weighted features, for comparison."""
    table, weights = run.features(), np.sqrt(run.model.feature_weights + 0.3)
    ids = table["object_id"].to_list()
    own = np.array([ids.index(name) if name in ids else -1 for name in queries["object_id"]])
    space = FeatureSpace(run.model.embed(table) * weights)
    rows, _ = space.nearest_to(run.model.embed(queries) * weights, 10, own_rows=own)
    query_ids = queries["object_id"].to_numpy().repeat(10)
    return pl.DataFrame({"query_id": query_ids, "object_id": table["object_id"][rows.ravel()]})


def shares(found, label, query_label=None):
    """For each class of query, the share of its ten nearest that are of that class."""
    kinds = np.array([query_label or label[name] for name in found["query_id"]])
    hits = kinds == [label[name] for name in found["object_id"]]
    classes = [kind for kind in set(kinds) if (kinds == kind).sum() >= 10 * LEAST_CLASS]
    return {kind: hits[kinds == kind].mean() for kind in classes}


def precision():
    forced = oddlight.read(data_folder() / "ztf-tde-forced" / "photometry.parquet")
    cases = [("ztf-transients", model, transients(1)) for model in ("ztf-transients", "ztf", None)]
    others = ("ztf-bts", "catalina-periodic", "catalina-stochastic", "stripe82")
    results = []
    for name, model, (curves, labels) in cases + [(n, None, sample(n, 700)) for n in others]:
        run = oddlight.find(curves, model=model, report=False)
        label = dict(labels["object_id", "label"].rows())
        for metric, search in (("oddlight", oddlight.similar), ("Euclidean", euclidean)):
            by_class = shares(search(run, run.features()), label)
            result = {"data": name, "model": model or "none", "distance": metric}
            if "TDE" in by_class:
                outside = run.model.recipe.extract(forced).table
                result["TDE"] = by_class.pop("TDE")
                result["forced TDE"] = shares(search(run, outside), label, "TDE")["TDE"]
            results.append(result | {"other classes": np.mean(list(by_class.values()))})
    print_table(results, 2)


def timed(work):
    return best_time(work, clock=CLOCK)


def speed():
    small = oddlight.find(transients(1)[0], model="ztf-transients", report=False)
    table = small.features().sample(100_000, with_replacement=True, seed=0)
    jitter = np.random.default_rng(0).normal(1, 0.02, table.height)
    table = table.with_columns(
        pl.col(pl.Float64) * jitter, object_id=pl.int_range(pl.len()).cast(pl.String)
    )
    large = oddlight.find(table, model=small.model, threshold=0, report=False)
    curve, results = small.curves(small.scores["object_id"][:1]), []
    for folder in (small.folder, large.folder):
        run, start = oddlight.open_run(folder), CLOCK()
        ids = run.scores["object_id"][:100]
        oddlight.similar(run, ids[0])
        result = {"objects": run.scores.height, "loading": CLOCK() - start}
        for title, queries in (("one id", ids[0]), ("one curve", curve), ("100 ids", ids)):
            result[title] = timed(lambda r=run, q=queries: oddlight.similar(r, q))
        points = directions(run.model, run.features())
        peer = NearestNeighbors(n_neighbors=11).fit(points)
        for title, count in (("scikit-learn, one", 1), ("scikit-learn, 100", 100)):
            result[title] = timed(lambda p=peer, q=points[:count]: p.kneighbors(q))
        results.append(result)
    print_table(results, 4)

    results = []
    with tempfile.TemporaryDirectory() as folder:
        for name, top in (("one.pdf", None), ("8.png", 8), ("8.pdf", 8), ("100.pdf", 100)):
            ids, path = None if top else curve.ids, Path(folder) / name
            seconds = best_time(
                lambda i=ids, p=path, t=top: oddlight.plot(small, i, p, top=t), 2, CLOCK
            )
            results.append({"file": name, "seconds": seconds, "kB": path.stat().st_size // 1000})
    print_table(results, 2)


if __name__ == "__main__":
    speed() if "speed" in sys.argv else precision()
