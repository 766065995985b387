"""Simulated alerts, a model trained on others like them, and what `find` makes of both."""

import json
import time
import zlib

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import oddlight
from oddlight.simulate import simulate
from tests.io.packets import JD, container, rubin_alert, rubin_source, ztf_alerts_of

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
        self.latest = list({alert["objectId"]: alert for alert in self.alerts}.values())

    def find(self, inputs, **options):
        output = self.folder / f"found{time.monotonic_ns()}"
        options = {"model": self.model, "threshold": THRESHOLD, "report": False} | options
        return oddlight.find(inputs, output, **options)

    def stream(self, output, **options):
        options = {"model": self.model, "threshold": THRESHOLD, "report": False} | options
        return oddlight.stream(output=output, **options)

    def assert_same_as_find(self, run, found=None):
        run, found = oddlight.open_run(run), found or self.found
        assert found.scores.height > 3
        assert_frame_equal(run.scores, found.scores, check_exact=True, check_column_order=False)
        assert_frame_equal(run.skipped, found.skipped)
        assert_frame_equal(run.explanations, found.explanations)

    def flagged(self):
        return set(self.found.scores.filter(pl.col("flagged"))["object_id"])


def saved(folder, alerts, name="alerts.avro", schema=None):
    (folder / name).write_bytes(container(alerts, schema))
    return folder / name


def as_rubin(alert):
    """A ZTF alert's detections as Rubin's, and its limits as forced points, in six bands."""
    object_id = 2**60 + zlib.crc32(alert["objectId"].encode())

    def source(point):
        flux = 10 ** (0.4 * (31.4 - point.get("magpsf", point.get("diffmaglim"))))
        error = flux * point["sigmapsf"] if "magpsf" in point else flux / 5
        band = ("ugi", "rzy")[point["fid"] - 1][int(point["jd"]) % 3]
        values = {"flux": np.float32(flux * ("magpsf" in point)), "psfFluxErr": np.float32(error)}
        values = {name: float(value) for name, value in values.items()}
        return rubin_source(object_id, point["jd"] - JD, band=band, **values)

    past = alert["prv_candidates"]
    forced = [source(point) | {"diaForcedSourceId": 1} for point in past if "magpsf" not in point]
    history = [source(point) for point in past if "magpsf" in point]
    return rubin_alert(source(alert["candidate"]), history, prvDiaForcedSources=forced)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
