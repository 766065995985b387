"""What each released version wrote must open, whole, in this one."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddlight
from oddlight.report import write_report
from oddlight.streaming.state import STATE_FILE
from tests.stream.test_state_format import check_state


@pytest.fixture(params=["v1", "v2"])
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored")


def test_models_give_the_scores_they_gave(stored):
    table = pl.read_parquet(stored / "features.parquet")
    for (detector,), scores in pl.read_parquet(stored / "scores.parquet").group_by("detector"):
        again = oddlight.load_model(stored / f"{detector}.model").score(table)
        assert_frame_equal(again, scores.drop("detector"), abs_tol=0.02)


def test_a_run_opens_and_its_model_scores_its_curves_as_before(stored):
    run = oddlight.open_run(stored / "run")
    before = run.scores.sort("object_id")
    assert before.height == run.info["counts"]["scored"] == 48 - run.skipped.height >= 35
    assert len(run.curves(before["object_id"])) == before.height and run.explanations.height > 0
    again = oddlight.find(stored / "curves.parquet", model=run.model, report=False).scores
    after = again.sort("object_id")["score"]
    # Features that were once extrapolated are missing now, which moves a few scores a little.
    moved = (after - before["score"]).abs()
    assert moved.quantile(0.75) < 0.01 and moved.max() < 0.2
    assert pl.select(pl.corr(after, before["score"], method="spearman")).item() > 0.99
    write_report(run)
    assert before["object_id"][0] in run.report_path.read_text(encoding="utf-8")


def test_verdicts_open_and_take_more(stored):
    session = oddlight.review(stored / "run", who="ben")
    session.judge(session.next(), "wrong class")
    verdicts = oddlight.open_run(stored / "run").verdicts.table()
    assert sorted(verdicts.select("who", "verdict").rows()) == [
        ("ana", "bogus"),
        ("ana", "outlier"),
        ("ben", "wrong class"),
    ]
    assert "blue for months" in verdicts["note"]


def test_stream_state_opens(stored):
    check_state(stored / STATE_FILE)
