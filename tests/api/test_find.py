import json

import pandas as pd
import polars as pl
import pytest
from astropy.table import Table
from polars.testing import assert_frame_equal

import oddlight
from oddlight.execution.loading import load
from oddlight.execution.scoring import score_curves
from oddlight.runs import RunWriter
from oddlight.simulate import simulate

CONTRACT = {"object_id", "rank", "score", "p_value", "flagged", "branch", "class"}
CONTRACT |= {"class_probability", "concerns"}


@pytest.fixture(scope="module")
def labelled_run(small_survey):
    return oddlight.find(small_survey.detections, labels=small_survey.labels, report=False)


def test_the_command_writes_the_run_folder_and_names_the_top(cli, spread_files, tmp_path):
    result = cli("find", spread_files, "-o", tmp_path / "run", "--threshold", 0.05)
    assert result.code == 0
    files = {"scores.parquet", "explanations.parquet", "skipped.csv", "candidates.csv"}
    files |= {"report.html", "run.json", "oddlight-data"}
    assert {path.name for path in (tmp_path / "run").iterdir()} == files
    run = oddlight.open_run(tmp_path / "run")
    assert set(run.scores.columns) >= CONTRACT
    assert run.scores["object_id"][0] in result.out
    assert "Dropped 7 rows: duplicate" in result.out
    assert result.out.rstrip().endswith("report.html")
    flagged = run.scores.filter("flagged")
    assert flagged.height
    assert flagged["p_value"].max() < 0.05
    assert set(flagged["object_id"]) <= set(run.explanations["object_id"])


def test_every_object_is_scored_or_skipped(whole_run, messy_rows):
    accounted = [*whole_run.scores["object_id"], *whole_run.skipped["object_id"]]
    assert sorted(accounted) == sorted(messy_rows["object_id"].drop_nulls().unique())
    assert {"007", "no errors"} <= set(whole_run.skipped["object_id"])
    info = json.loads((whole_run.folder / "run.json").read_text())
    assert info["dropped"]["no object id"] == 3


def test_find_is_train_then_find_with_the_model(
    cli, small_survey, labelled_run, tmp_path, assert_same_run
):
    small_survey.detections.write_parquet(curves := tmp_path / "curves.parquet")
    small_survey.labels.write_csv(labels := tmp_path / "labels.csv")
    trained = cli("train", curves, "-o", tmp_path / "model", "--labels", labels)
    assert "Classes: QSO, SNII, SNIa" in trained.out
    assert_same_run(oddlight.find(curves, model=tmp_path / "model", report=False), labelled_run)


def test_no_object_is_measured_twice(small_survey, measured):
    labels = small_survey.labels.head(70)
    run = oddlight.find(small_survey.detections, labels=labels, detector="iforest", report=False)
    assert sorted(measured) == sorted(run.scores["object_id"])
    assert set(run.model.training_ids) <= set(labels["object_id"])


def test_one_object_scores_as_in_the_batch(whole_run, small_survey):
    best = whole_run.scores.head(1)
    rows = small_survey.detections.join(best.select("object_id"), "object_id")
    alone = oddlight.find(rows, model=whole_run.model, report=False)
    assert_frame_equal(alone.scores, best, check_exact=True)


def test_a_batch_of_a_stream_scores_as_find_does(whole_run, spread_files, tmp_path):
    writer = RunWriter(tmp_path)
    score_curves(writer, "batch", whole_run.model, oddlight.read(spread_files))
    run = writer.publish({})
    assert_frame_equal(run.scores, whole_run.scores)
    assert_frame_equal(run.skipped, whole_run.skipped)


@pytest.mark.parametrize(
    "convert",
    [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, lambda t: Table(t.to_dict(as_series=False))],
)
def test_any_kind_of_table_gives_the_same_scores(convert, whole_run, small_survey):
    some = whole_run.scores.head(3)
    rows = convert(small_survey.detections.join(some.select("object_id"), "object_id"))
    assert_frame_equal(oddlight.find(rows, model=whole_run.model, report=False).scores, some)


def test_a_saved_feature_table_scores_as_its_curves(cli, whole_run, spread_files, tmp_path):
    assert cli("features", spread_files, "-o", tmp_path / "f.csv").code == 0
    run = oddlight.find(tmp_path / "f.csv", model=whole_run.model)
    scores = (r.scores.select("object_id", "score").sort("object_id") for r in (run, whole_run))
    assert_frame_equal(*scores)
    assert run.report_path.exists()


def test_catalogue_columns_are_features_only_of_a_model_that_learned_them(small_survey, whole_run):
    rows, catalog = small_survey.detections, small_survey.catalog
    model = oddlight.train(rows, catalog=catalog, feature_set="agn", detector="iforest")
    assert "u-B" in model.columns
    with pytest.raises(oddlight.OddlightError, match=r"needs a --catalog with .*u-B"):
        oddlight.find(rows, model=model)
    run = oddlight.find(rows, model=whole_run.model, catalog=catalog, report=False)
    assert run.scores["score"].equals(whole_run.scores["score"])


def test_supplied_probabilities_decide_the_class(labelled_run, small_survey):
    ids = labelled_run.scores["object_id"].head(5)
    rows = small_survey.curves.select(ids)
    given = pd.DataFrame({"oid": ids.to_list(), "QSO": 0.05, "SNII": 0.9, "SNIa": 0.05})
    run = oddlight.find(rows, model=labelled_run.model, probabilities=given, report=False)
    assert run.scores["class"].to_list() == ["SNII"] * 5


def test_cuts_shape_the_candidates_and_not_the_scores(whole_run, spread_files):
    run = oddlight.find(spread_files, model=whole_run.model, where="n_points>=70", report=False)
    assert run.scores.equals(whole_run.scores)
    assert run.features(run.candidates["object_id"])["n_points"].min() >= 70


def test_labels_that_match_nothing_are_reported(small_survey, caplog):
    stray = pl.DataFrame({"object_id": ["stranger"], "label": ["SNIa"]})
    labels = pl.concat([small_survey.labels.filter(label="SNIa"), stray])
    oddlight.train(small_survey.detections, labels=labels, feature_set="agn", detector="iforest")
    assert "1 labelled id(s) match no object, such as stranger" in caplog.text


def test_an_unreadable_file_is_named_and_changes_the_exit_status(
    cli, whole_run, spread_files, tmp_path
):
    (tmp_path / "cut.parquet").write_bytes((spread_files / "night0.parquet").read_bytes()[:500])
    model = whole_run.store.model_path
    result = cli(
        "find", spread_files, tmp_path / "cut.parquet", "-o", tmp_path / "run", "--model", model,
        "--no-report",
    )  # fmt: skip
    assert result.code == 3
    assert "cut.parquet" in result.err
    run = oddlight.open_run(tmp_path / "run")
    assert run.scores.equals(whole_run.scores)
    assert list(run.info["unread"]) == [str(tmp_path / "cut.parquet")]


def test_output_inside_the_input_folder_is_not_read_back(whole_run, small_survey, tmp_path):
    small_survey.detections.head(300).write_parquet(tmp_path / "curves.parquet")
    runs = [oddlight.find(tmp_path, tmp_path, model=whole_run.model, report=False) for _ in "ab"]
    assert runs[1].info["unread"] == runs[1].info["dropped"] == {}
    assert runs[1].info["counts"] == runs[0].info["counts"]


def test_ids_cannot_command_the_terminal(cli, whole_run, small_survey, tmp_path):
    rows = small_survey.detections.filter(object_id=whole_run.scores["object_id"][0])
    rows.with_columns(object_id=pl.lit("[red]a\x1b[2Jb")).write_parquet(tmp_path / "a.parquet")
    model = whole_run.store.model_path
    out = cli("find", tmp_path / "a.parquet", "-o", tmp_path / "r", "--model", model).out
    assert r"[red]a\x1b[2Jb" in out


def test_features_start_with_the_id_and_always_have_the_period():
    rows = simulate(4, mix={"RRL": 1}).detections
    for feature_set in ("default", "alerce", "agn"):
        table = oddlight.features(rows, feature_set=feature_set, period_range=(2, 9)).table
        assert table.columns[0] == "object_id"
        assert set(table.drop("object_id").dtypes) == {pl.Float64}
        assert table["period"].is_between(2, 18).all()  # twice the longest, for a binary


@pytest.mark.parametrize(
    ("label", "given", "kind"),
    [("SNIa", None, "difference"), ("SNIa", "apparent", "apparent"), ("QSO", None, "apparent")],
)
def test_a_plain_table_of_transients_counts_as_difference_photometry(label, given, kind):
    rows = simulate(30, mix={label: 1}).detections
    assert oddlight.train(rows, photometry=given).recipe.photometry == kind


def test_the_loader_measures_only_what_is_asked(spread_files, whole_run):
    ids = whole_run.scores["object_id"].head(4)
    with load(spread_files, oddlight.Options()) as loaded:
        assert_frame_equal(loaded.measure(only=ids)[0].collect(), whole_run.features(ids))
        assert loaded.curves(ids).points.equals(whole_run.curves(ids).points)


def test_the_users_label_stands_beside_the_class_and_can_be_cut_on(labelled_run, small_survey):
    expected = small_survey.labels.filter(label="SNII")["object_id"]
    found = labelled_run.where("label = SNII")["object_id"]
    assert len(found) > 10 and set(found) == set(expected) & set(labelled_run.scores["object_id"])


def test_cuts_join_the_scores_and_the_features(small_survey, labelled_run):
    cuts = ["class != QSO", "p_value < 0.3", "detections >= 20"]
    run = oddlight.find(small_survey.detections, model=labelled_run.model, where=cuts, report=False)
    rows = run.scores.join(run.features(), "object_id")
    wanted = rows.filter(
        pl.col("class") != "QSO", pl.col("p_value") < 0.3, pl.col("n_points") >= 20
    )
    assert 0 < run.candidates.height < 60
    assert set(run.candidates["object_id"]) == set(wanted.filter(set_apart=False)["object_id"])


def test_an_empty_table_gives_no_rows_and_every_column(small_survey):
    rows = small_survey.detections.head(500).to_pandas()
    empty, full = (oddlight.features(table).table for table in (rows.head(0), rows))
    assert empty.is_empty() and empty.schema == full.schema
    lone = oddlight.features(rows.head(1))
    assert (lone.table.height, lone.skipped.height) == (0, 1)
    with pytest.raises(oddlight.OddlightError, match="no usable"):
        oddlight.find(rows.head(0))
