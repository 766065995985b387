"""How long a large run takes to publish, report and review.

python -m benchmarks.review_speed [OBJECTS]

One simulated part is scored, then stored many times under new ids with its features jittered.
"""

import resource
import sys
import tempfile
import time

import numpy as np
import polars as pl
from fastapi.testclient import TestClient

from benchmarks.common import print_table
from oddlight.curves import LightCurves
from oddlight.explain import Assessment, assess
from oddlight.extraction import Recipe
from oddlight.model import fit_model
from oddlight.report import write_report
from oddlight.reviewing.server import create_app
from oddlight.runs import RunWriter
from oddlight.simulate import simulate

PART = 5_000


def store_parts(writer, n_objects):
    survey = simulate(PART, nights=20)
    recipe = Recipe.for_curves(survey.curves, feature_set="default")
    table = recipe.extract(survey.curves).table
    model = fit_model(table, recipe=recipe)
    assessment = assess(model, table, survey.curves)
    writer.save_model(model)
    random = np.random.default_rng(0)
    for part in range(-(-n_objects // table.height)):
        rename = (f"{part:04}" + pl.col("object_id")).alias("object_id")
        jitter = random.normal(1, 0.01, table.height)
        writer.write_part(
            f"{part:04}",
            assessment=Assessment(
                assessment.scores.with_columns(rename, pl.col("score") * jitter),
                assessment.explanations.with_columns(rename),
            ),
            features=table.with_columns(rename, pl.col(model.columns) * jitter),
            curves=LightCurves(
                survey.curves.points.with_columns(rename),
                survey.curves.objects.with_columns(rename),
            ),
        )


def main(n_objects=100_000):
    rows = []

    def timed(step, work):
        wall, cpu = time.perf_counter(), time.process_time()
        result = work()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        times = {"seconds": time.perf_counter() - wall, "CPU seconds": time.process_time() - cpu}
        rows.append({"step": step, **times, "peak MB so far": peak})
        return result

    def get(path, **query):
        return client.get(f"/api/{path}", params=query).raise_for_status().json()

    def judge_and_rerank(object_id):
        verdict = {"object_id": object_id, "verdict": "outlier"}
        client.post("/api/verdicts", json=verdict).raise_for_status()
        return get("list", verdict="none")["rows"][0]["object_id"]

    with tempfile.TemporaryDirectory() as folder:
        writer = RunWriter(folder)
        timed("prepare the parts", lambda: store_parts(writer, n_objects))
        run = timed("publish", lambda: writer.publish({}))
        size = timed("report", lambda: write_report(run)).stat().st_size
        ids = run.scores["object_id"][:1000].to_list()
        client = TestClient(
            timed("start the server", lambda: create_app(folder)), "http://localhost"
        )
        timed("load the features, in the background", lambda: get("neighbours", id=ids[0]))
        timed("a page of the list", lambda: get("list", offset=n_objects // 2))
        timed("its thumbnails", lambda: client.post("/api/curves", json={"ids": ids[:60]}).json())
        timed("search by id", lambda: get("list", search="0042"))
        timed("filter by a feature range", lambda: get("list", where="100 < time_span < 300"))
        timed("open an object", lambda: get("object", id=ids[1]))
        timed("its similar objects", lambda: get("neighbours", id=ids[1]))
        timed("the map", lambda: get("map"))
        following = judge_and_rerank(ids[0])
        for given in (10, 100, 1000):
            earlier = pl.DataFrame({"object_id": ids[:given]})
            one_in_four = pl.when(pl.int_range(pl.len()) % 4 == 0).then(pl.lit("outlier"))
            run.verdicts.merge(earlier.with_columns(verdict=one_in_four.otherwise(pl.lit("bogus"))))
            following = timed(
                f"verdict {given:,}, and re-rank", lambda f=following: judge_and_rerank(f)
            )
    print(f"{run.scores.height:,} objects; the report has {size / 1e6:.1f} MB\n")
    print_table(rows, digits=2)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
