import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddlight
from oddlight.model.similarity import directions
from oddlight.runs import RunWriter, Verdicts
from tests.sample_run import FORMULA, GAIA_ID, SET_APART, ZTF_ID, write_parts

pytest_plugins = ["tests.sample_run"]


def test_the_loop_finds_more_of_what_is_called_an_outlier(run):
    wanted = set(run.scores.filter(pl.col("class") == "RRL")["object_id"])
    session = oddlight.review(run.folder, who="oracle")
    assert_frame_equal(session.ranking(), run.scores.head(-2))
    verdicts = session.loop(
        lambda name: "outlier" if name in wanted else "nothing special", limit=40
    )
    assert verdicts["object_id"].n_unique() == 40
    assert len(wanted & set(verdicts["object_id"])) > 1.5 * len(
        wanted & set(run.scores["object_id"][:40])
    )


def test_the_order_depends_on_the_standing_verdicts_alone(run):
    session = oddlight.review(run)
    session.judge(FORMULA, "bogus")
    before = session.ranking()
    session.judge(int(GAIA_ID), "outlier")
    assert not session.ranking().equals(before.filter(pl.col("object_id") != GAIA_ID))
    session.undo()
    assert_frame_equal(session.ranking(), before)
    assert_frame_equal(oddlight.review(run.folder).ranking(), before)


def test_the_loop_ends_with_the_candidates_or_on_none(run):
    shortest = run.features()["time_span"].sort()[2]
    session = oddlight.review(run, where=f"time_span <= {shortest}")
    assert session.loop(lambda _: None).is_empty()
    assert session.loop(lambda _: "bogus").height == 3
    assert session.next() is None


def test_similar_objects_are_the_nearest_in_the_models_features(run):
    table = run.features()
    points = directions(run.model, table)
    distances = np.linalg.norm(points - points[table["object_id"].index_of(SET_APART)], axis=1)
    found = oddlight.review(run).similar(SET_APART, 5)
    assert found["object_id"].to_list() == table["object_id"][np.argsort(distances)[1:6]].to_list()
    np.testing.assert_allclose(found["distance"], np.sort(distances)[1:6], rtol=1e-3)
    with pytest.raises(oddlight.OddlightError, match="nobody"):
        oddlight.review(run).similar("nobody")


@pytest.mark.parametrize("through_csv", [False, True])
def test_verdicts_carry_over_to_a_later_run(run, tmp_path, cli, through_csv):
    oddlight.review(run).judge(FORMULA, "outlier", note='-2 mag, "fast"\nand blue')
    oddlight.review(run).judge(GAIA_ID, "bogus", note="0012")
    run.verdicts.add("not in the later run", "bogus")
    later, source = write_parts(RunWriter(tmp_path / "later")).publish({}), run.folder
    if through_csv:
        source = tmp_path / "old.csv"
        assert cli("review", run.folder, "--export", source).code == 0
    result = cli("review", later.folder, "--carry-over", source, "--export", tmp_path / "new.csv")
    assert "Carried over 3 verdicts" in result.out
    assert_frame_equal(later.verdicts.table(), run.verdicts.table())
    assert oddlight.review(later).carry_over(source) == 0
    assert oddlight.review(later).ranking().height == 296


def test_review_names_a_folder_that_is_no_run(tmp_path, cli):
    result = cli("review", tmp_path)
    assert result.code == 1
    assert result.err == f"oddlight: {tmp_path}: not a run folder (it has no run.json)\n"


def test_a_carried_log_keeps_its_undos(run, tmp_path):
    earlier = Verdicts(tmp_path / "earlier.jsonl")
    earlier.add(FORMULA, "outlier", who="ana")
    earlier.add(GAIA_ID, "bogus", who="ana")
    earlier.undo(who="ana")
    assert oddlight.review(run).carry_over(earlier.path) == 1
    assert run.verdicts.latest() == {FORMULA: "outlier"}


def test_a_carried_table_takes_the_name_given_and_replaces_nothing(run, tmp_path, cli):
    run.verdicts.add(GAIA_ID, "outlier", note="lens", who="ana")
    run.verdicts.add(ZTF_ID, "outlier", who="bo")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(f"object_id,verdict\n{GAIA_ID},bogus\n{ZTF_ID},bogus\nlens 1,bogus\n")
    out = tmp_path / "out.csv"
    result = cli("review", run.folder, "--carry-over", sheet, "--who", "ana", "--export", out)
    assert f"differ on {GAIA_ID}; the one here stands" in result.err
    assert run.verdicts.latest() == {GAIA_ID: "outlier", ZTF_ID: "outlier", "lens 1": "bogus"}
    assert run.verdicts.table().filter(object_id="lens 1")["who"].item() == "ana"


def test_an_empty_export_carries_over(run, tmp_path):
    oddlight.review(run).export(tmp_path / "none.csv")
    assert oddlight.review(run).carry_over(tmp_path / "none.csv") == 0


def test_an_export_replaces_only_an_earlier_export(run, tmp_path, cli):
    export = tmp_path / "export.csv"
    for verdict in ("outlier", "bogus"):
        run.verdicts.add(FORMULA, verdict, note=f"-1 mag,\n'={verdict}")
        assert cli("review", run.folder, "--export", export).code == 0
    edited = tmp_path / "edited.csv"
    edited.write_text(export.read_text().replace("-1 mag", "-2 mag"))
    for target, *more in [
        (run.folder / "candidates.csv",),
        (edited,),
        (export, "--carry-over", export),
    ]:
        before = target.read_bytes()
        result = cli("review", run.folder, "--export", target, *more)
        assert (result.code, target.read_bytes()) == (1, before)
        assert "would be overwritten" in result.err
