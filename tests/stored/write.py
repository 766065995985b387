"""Write this version's stored formats to a new folder: `python -m tests.stored.write FOLDER`."""

import os
import sys
from pathlib import Path

import polars as pl

import oddlight
from oddlight.simulate import simulate
from oddlight.streaming.state import STATE_FILE
from tests.stream.test_state_format import write_state

DETECTORS = ("default", "iforest", "ocsvm", "agn-ae", "deep-svdd")


def write(folder):
    folder.mkdir(parents=True)
    os.chdir(folder)  # so that only relative paths are recorded
    survey = simulate(48, mix={"SNIa": 1, "SNII": 1, "RRL": 1}, planted={"TDE": 1}, nights=25)
    survey.detections.write_parquet("curves.parquet")
    oddlight.find("curves.parquet", "run", labels=survey.labels, report=False)
    session = oddlight.review("run", who="ana")
    session.judge(session.next(), "outlier", note="blue for months")
    session.judge(session.next(), "bogus")

    table = oddlight.features("curves.parquet").table.select("object_id", "range_90", "mean_mag")
    table.write_parquet("features.parquet")
    scores = []
    for detector in DETECTORS:
        model = oddlight.train(table.head(36), f"{detector}.model", detector=detector)
        scores.append(model.score(table).with_columns(detector=pl.lit(detector)))
    pl.concat(scores).write_parquet("scores.parquet")
    write_state(Path(STATE_FILE))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
