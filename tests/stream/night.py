"""Simulated alerts, a model trained on others like them, and what `find` makes of both."""

import json
import time

import polars as pl
from polars.testing import assert_frame_equal

import oddlight
from oddlight.simulate import simulate
from tests.io.packets import container, ztf_alerts_of

THRESHOLD = 0.2  # so that a few objects hold some candidates


def simulated_alerts(n_objects, *, seed, planted=0):
    return ztf_alerts_of(simulate(n_objects, seed=seed, planted=planted, nights=40).curves)


class Night:
    def __init__(self, folder):
        self.folder, self.model = folder, folder / "alerts.model"
        self.archive, self.path = folder / "archive.avro", folder / "night.avro"
        self.archive.write_bytes(container(simulated_alerts(60, seed=1)))
        oddlight.train(self.archive, self.model)
        self.alerts = simulated_alerts(12, seed=2, planted=3)
        self.path.write_bytes(container(self.alerts))
        self.messages = [container([alert]) for alert in self.alerts]
        self.found = self.find(self.path)

    def find(self, inputs, **options):
        output = self.folder / f"found{time.monotonic_ns()}"
        options = {"model": self.model, "threshold": THRESHOLD, "report": False} | options
        return oddlight.find(inputs, output, **options)

    def stream(self, output, **options):
        return oddlight.stream(self.model, output, threshold=THRESHOLD, report=False, **options)

    def assert_same_as_find(self, run, found=None):
        run, found = oddlight.open_run(run), found or self.found
        assert found.scores.height > 3
        assert_frame_equal(run.scores, found.scores, check_exact=True)
        assert_frame_equal(run.skipped, found.skipped)
        assert_frame_equal(run.explanations, found.explanations)

    def flagged(self):
        return set(self.found.scores.filter(pl.col("flagged"))["object_id"])


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
