from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddlight
from oddlight import OddlightError
from oddlight.cli.app import main
from oddlight.model.similarity import directions

STORED = Path(__file__).parents[1] / "stored" / "v1" / "run"


def renamed(survey, name, new):
    return survey.detections.filter(object_id=name).with_columns(object_id=pl.lit(new))


def test_matches_are_the_nearest_by_brute_force(whole_run):
    features = whole_run.features()
    ids, points = features["object_id"].to_numpy(), directions(whole_run.model, features)
    found = oddlight.similar(whole_run, ids[[7, 3]], count=4)
    assert found.columns == ["query_id", "rank", "object_id", "distance"]
    assert found["query_id"].to_list() == [ids[7]] * 4 + [ids[3]] * 4
    assert found["rank"].to_list() == [1, 2, 3, 4] * 2
    apart = np.linalg.norm(points - points[7], axis=1)
    assert found["object_id"][:4].to_list() == ids[apart.argsort()[1:5]].tolist()
    np.testing.assert_allclose(found["distance"][:4], np.sort(apart)[1:5], atol=1e-6)
    assert oddlight.similar(whole_run, ids[0], count=10**6).height == len(ids) - 1


def test_matches_are_of_the_querys_kind(whole_run, small_survey):
    label = dict(small_survey.truth["object_id", "label"].rows())
    found = oddlight.similar(whole_run, whole_run.scores["object_id"], count=3)
    assert (
        np.mean([label.get(a) == label.get(b) for a, b in found["query_id", "object_id"].rows()])
        > 0.8
    )


def test_a_curve_or_its_features_give_the_same_as_its_id(whole_run, small_survey):
    name = whole_run.scores["object_id"][5]
    expected = oddlight.similar(whole_run, name)
    assert oddlight.similar(whole_run, renamed(small_survey, name, name)).equals(expected)
    assert oddlight.similar(whole_run, whole_run.features([name])).equals(expected)
    copy = oddlight.similar(whole_run, renamed(small_survey, name, "copy"))
    assert copy.row(0) == ("copy", 1, name, 0)


def test_the_command_takes_ids_and_files_together(whole_run, small_survey, tmp_path, capsys):
    first, second = whole_run.scores["object_id"][:2]
    renamed(small_survey, second, "$new$").write_csv(tmp_path / "new.csv")
    files = ["-o", tmp_path / "like.csv", "--plot", tmp_path / "like.png"]
    arguments = ["similar", whole_run.folder, first, tmp_path / "new.csv", "--count", 1, *files]
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, arguments)))
    found = pl.read_csv(tmp_path / "like.csv")
    assert found["query_id"].to_list() == [first, "$new$"]
    assert found["object_id"][1] == second
    assert second in capsys.readouterr().out
    assert (tmp_path / "like.png").read_bytes().startswith(b"\x89PNG")


def test_a_released_run():
    run = oddlight.open_run(STORED)
    name = run.scores["object_id"][0]
    by_id, by_curve = (oddlight.similar(run, query) for query in (name, run.curves([name])))
    assert by_id["object_id"][:3].equals(by_curve["object_id"][:3])


def test_refusals(whole_run, small_survey):
    name = whole_run.scores["object_id"][0]
    for query, message in [
        ("nobody", "nobody: is neither an object of the run nor a file"),
        ("no errors", "the run skipped it"),
        (renamed(small_survey, name, "short").head(1), "short: cannot be measured"),
        (small_survey.curves.select([]), "no points|no usable"),
        ([], "at least one query"),
    ]:
        with pytest.raises(OddlightError, match=message):
            oddlight.similar(whole_run, query)
    with pytest.raises(OddlightError, match="would be overwritten"):
        oddlight.similar(whole_run, name, whole_run.folder / "scores.parquet")
