import json
import re

import numpy as np
import polars as pl
import pytest

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.explain import assess
from oddlight.report import page, write_report
from oddlight.report.photometry import pack_curves
from oddlight.report.rows import with_few_marks
from oddlight.runs import Cuts, RunWriter
from oddlight.vetting import believable_periods
from tests.sample_run import MARKUP, OUT_OF_SCOPE, SET_APART, ingredients, write_parts

pytest_plugins = ["tests.sample_run"]


def data_in(path):
    return json.loads(re.search(r'<script id="data".*?>(.*?)</script>', path.read_text())[1])


def test_the_report_shows_candidates_and_hides_nothing(run):
    path = write_report(run.folder)
    data = data_in(path)
    assert MARKUP not in path.read_text()
    pages = {entry["object_id"]: entry for entry in data["objects"] if "normal" in entry}
    assert {*run.candidates["object_id"], MARKUP, SET_APART, OUT_OF_SCOPE} <= set(pages)
    assert data["overview"]["lists"] == {"candidates": 298, "set_apart": 1, "out_of_scope": 1}
    assert data["overview"]["by_chance"] == pytest.approx(2.99)
    assert sum(sum(entry["histogram"]) for entry in data["overview"]["classes"]) == 298
    neighbours = {name for entry in pages.values() for name in entry["normal"] + entry["similar"]}
    held = {row["object_id"] for row in data["rows"] + data["other_rows"]}
    assert neighbours | set(data["map"]["object_id"]) <= held
    assert held == {curve["object_id"] for curve in data["curves"]}
    assert all("periodogram" in pages[name] for name in folded(run, pages))


def folded(run, ids):
    features = run.features(list(ids))
    names = features["object_id"].filter(believable_periods(features).is_not_null())
    assert len(names) > 10
    return names


def test_a_page_of_the_users_own_is_not_replaced(run):
    run.report_path.write_text("<p>My notes</p>")
    with pytest.raises(OddlightError, match="did not write it"):
        write_report(run)
    assert run.report_path.read_text() == "<p>My notes</p>"


def test_a_simulated_run_says_so_and_cuts_apply(run, tmp_path):
    assert "Simulated data" not in write_report(run).read_text()
    writer = write_parts(RunWriter(tmp_path / "cut"))
    cut = writer.publish({"simulated": True}, cuts=Cuts.parse("time_span < 200"))
    assert "Simulated data" in write_report(cut).read_text()
    listed = [
        row["object_id"] for row in data_in(cut.report_path)["rows"] if row["list"] == "candidates"
    ]
    assert cut.features(listed)["time_span"].max() < 200


def test_a_report_shrinks_to_its_limit(run, monkeypatch):
    limit = write_report(run).stat().st_size - 500_000
    monkeypatch.setattr(page, "MAX_BYTES", limit)
    assert write_report(run).stat().st_size <= limit
    assert data_in(run.report_path)["rows"][0]["rank"] == 1


@pytest.mark.parametrize("size", [0, 1, 3])
def test_a_report_on_a_few_objects_without_curves(tmp_path, size):
    model, _, table, _ = ingredients()
    writer, table = RunWriter(tmp_path), table.head(size)
    writer.save_model(model)
    writer.write_part("0", assessment=assess(model, table) if size else None, features=table)
    data = data_in(write_report(writer.publish({})))
    assert (len(data["objects"]), data["curves"]) == (size, [])


def test_a_concern_about_thousands_of_points_marks_some_of_them():
    times = [[[1.5], list(map(float, range(9000)))], [], None]
    marks = with_few_marks(pl.DataFrame({"concern_mjds": times}))["concern_mjds"].to_list()
    (single, many), *others = marks
    assert (single, others) == ([1.5], [[], None])
    assert len(many) <= 300 and many[-1] > 8900


def test_thinning_keeps_a_flare_and_signs():
    mag = np.where(np.arange(5000) == 1234, 12.0, 18.0)
    points = pl.DataFrame(
        {"object_id": "a", "mjd": np.arange(5000.0), "band": "g", "kind": "detection", "mag": mag}
        | {"mag_err": 0.1, "good": True, "sign": np.where(mag < 18, -1, 1)}
    )
    curves = LightCurves(points, points.select("object_id").unique())
    marked = pl.DataFrame({"object_id": "a", "mjd": [77.0]})
    ((band,),) = pack_curves(curves, "difference", 100, marked=marked)["bands"]
    assert 100 <= len(band["time"]) < 120
    assert {0, 77, 4999} <= set(band["time"])
    assert [band["time"][index] for index in band["negative"]] == [1234]
