"""`oddlight demo`: the main job on a simulated survey in which the answers are known."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from oddlight.api.find import find
from oddlight.runs import Run
from oddlight.simulate import ALERCE_MIX, simulate

OBJECTS = 2000
PLANTED = 10
FAULTS = 12
MIX = ALERCE_MIX | {"star": 15, "galaxy": 5}


@dataclass(frozen=True)
class Demo:
    """The run, and how each simulated anomaly and data fault fared in it.

    `planted` and `faults` have the columns of `run.scores`, and the true `label` and `fault`.
    """

    run: Run
    planted: pl.DataFrame
    faults: pl.DataFrame


def demo(
    output: str | Path | None = None,
    *,
    report: bool = True,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
) -> Demo:
    """Search a simulated survey that has anomalies and data faults planted in it.

    The model learns from the labelled ordinary objects, each of which is scored by the parts of
    the model that did not see it. The options are those of `oddlight.find`.

    Examples
    --------
    >>> result = demo("run")  # doctest: +SKIP
    >>> result.planted.select("label", "rank", "flagged")  # doctest: +SKIP
    """
    survey = simulate(OBJECTS, seed=seed, mix=MIX, planted=PLANTED, faults=FAULTS)
    planted = survey.truth.filter("planted").select("object_id", "label")
    run = find(
        survey.curves,
        output,
        labels=survey.labels,
        report=report,
        seed=seed,
        threads=threads,
        scheduler=scheduler,
        notes={
            "inputs": ["a simulated survey"],
            "simulated": True,
            "planted": dict(planted.rows()),
        },
    )
    known = survey.truth.drop("period").join(run.scores, "object_id", "left")
    known = known.sort("rank", nulls_last=True)
    return Demo(run, known.filter("planted"), known.filter(pl.col("fault").is_not_null()))
