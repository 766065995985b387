import json
import pickle

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlight.errors import OddlightError
from oddlight.explain import Assessment
from oddlight.runs import Cuts, RunWriter, open_run
from oddlight.runs.candidates import choose_candidates
from oddlight.runs.store import Store
from tests.sample_run import FORMULA, OUT_OF_SCOPE, SET_APART, ingredients, write_parts

pytest_plugins = ["tests.sample_run"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_folder_holds_the_contract(run):
    scores = pl.read_parquet(run.folder / "scores.parquet")
    contract = "object_id rank score p_value flagged branch class class_probability concerns ra dec"
    assert set(contract.split()) <= set(scores.columns)
    assert scores["rank"].to_list() == list(range(1, 301))
    assert set(scores["object_id"][-2:]) == {SET_APART, OUT_OF_SCOPE}
    assert scores["score"][:-2].is_sorted(descending=True)
    assert set(scores.filter("flagged")["object_id"]) <= set(run.explanations["object_id"])
    assert run.skipped["object_id"].to_list() == ["-sparse 0", "-sparse 1"]
    info = json.loads((run.folder / "run.json").read_text())
    assert info["format_version"] == 1
    assert info["skipped_by_reason"] == {"too few points": 2}
    assert info["counts"]["scored"] == 300


def test_features_and_curves_come_back_from_any_part(run):
    _, curves, table, _ = ingredients()
    assert_frame_equal(run.features(), table)
    ids = table["object_id"][:5]
    assert_frame_equal(run.curves(ids).points, curves.select(ids).points)
    assert run.features(FORMULA)["object_id"].to_list() == [FORMULA]
    assert run.curves(["nobody"]) is None


def test_the_number_of_parts_changes_nothing(run, tmp_path):
    other = write_parts(RunWriter(tmp_path / "odd [name]*"), parts=5).publish({})
    assert_frame_equal(other.scores, run.scores)
    assert_frame_equal(other.explanations, run.explanations)
    assert (other.folder / "candidates.csv").read_text() == (
        run.folder / "candidates.csv"
    ).read_text()


def test_a_later_part_supersedes_and_a_reader_follows(tmp_path):
    _, _, table, assessment = ingredients()
    writer = pickle.loads(pickle.dumps(write_parts(RunWriter(tmp_path))))
    reader = writer.publish({})
    assert reader.features([FORMULA])["n_points"].item() > 0
    mine = pl.col("object_id") == FORMULA
    rescored = assessment.scores.filter(mine).with_columns(score=pl.lit(99.0))
    writer.write_part(
        "9",
        assessment=Assessment(rescored, assessment.explanations.clear()),
        features=table.filter(mine).with_columns(n_points=pl.lit(-1.0)),
    )
    grown = writer.publish({})
    assert grown.scores.height == 300
    assert grown.scores.row(0)[:3] == (FORMULA, 1, 99.0)
    assert FORMULA not in grown.explanations["object_id"]
    assert reader.features([FORMULA])["n_points"].item() == -1
    writer.remove_parts(["9"])
    assert not writer.has_part("9")
    assert reader.features([FORMULA])["n_points"].item() > 0


def test_an_earlier_run_stays_whole_until_the_next_is_published(run):
    run.verdicts.add(FORMULA, "outlier")
    run.report_path.write_text('<meta name="generator" content="oddlight 0.2">')
    before = contents(run.folder)
    writer = write_parts(RunWriter(run.folder))
    with pytest.raises(OddlightError, match="did you mean n_points"):
        writer.publish({}, cuts=Cuts.parse("n_pionts > 3"))
    writer.discard()
    assert contents(run.folder) == before

    later = write_parts(RunWriter(run.folder)).publish({})
    assert later.verdicts.latest() == {FORMULA: "outlier"}
    assert not run.report_path.exists()
    with pytest.raises(OddlightError, match="a later run replaced"):
        run.features()


def test_a_run_in_which_all_was_skipped(tmp_path):
    writer = RunWriter(tmp_path)
    skipped = pl.DataFrame({"object_id": ["007"], "reason": ["no points"]})
    writer.write_part("0", assessment=None, features=None, skipped=skipped)
    run = writer.publish({})
    assert run.scores.is_empty()
    assert_frame_equal(run.skipped, skipped)


def test_each_class_lists_its_ten_highest_that_agree_with_their_branch():
    rank = pl.int_range(1, 2001)
    scores = pl.select(
        pl.when(rank > 1900).then(pl.lit("late")).otherwise(pl.lit("early")).alias("class"),
        rank=rank,
        flagged=rank <= 120,
        branch_agrees=rank != 1901,
        set_apart=rank == 1902,
        out_of_scope=False,
    )
    chosen = choose_candidates(scores)
    assert chosen["rank"].to_list() == [*range(1, 121), *range(1903, 1913)]
    assert chosen["class_rank"].drop_nulls().to_list() == [*range(1, 11)] * 2


def test_cuts_shape_the_candidates_and_leave_the_scores(run, tmp_path):
    cut = write_parts(RunWriter(tmp_path / "cut")).publish({}, cuts=Cuts.parse("time_span < 200"))
    assert_frame_equal(cut.scores, run.scores)
    sheet = pl.read_csv(cut.folder / "candidates.csv")
    assert sheet.height > 10
    assert sheet["time_span"].max() < 200
    assert sheet["rank"].to_list() == cut.candidates["rank"].to_list()


def test_the_spreadsheet_runs_no_formula(run):
    ids = pl.read_csv(run.folder / "candidates.csv", infer_schema=False)["object_id"]
    assert f"'{FORMULA}" in ids
    assert SET_APART not in ids


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "not a run folder"),
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"format_version": 2}', "newer"),
    ],
)
def test_a_folder_that_is_no_run_is_refused(tmp_path, text, cause):
    if text:
        (tmp_path / "run.json").write_text(text)
    with pytest.raises(OddlightError, match=cause):
        open_run(tmp_path)


def test_a_damaged_part_is_named(run):
    run.store.path("features", "1").write_bytes(b"not Parquet")
    with pytest.raises(OddlightError, match="damaged"):
        run.features()


def test_parts_merged_away_during_a_read_lose_nothing(tmp_path, monkeypatch):
    writer = write_parts(RunWriter(tmp_path), parts=3)
    run, owners = writer.publish({}), Store.owners

    def owners_then_merge(store):
        found = owners(store)
        if writer.has_part("2"):
            write_parts(writer, parts=1).remove_parts(["1", "2"])
        return found

    monkeypatch.setattr(Store, "owners", owners_then_merge)
    assert run.features().height == 300
