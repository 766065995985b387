import json

import polars as pl
import pytest
from astropy.table import Table

import oddlight
from oddlight.cli.app import main
from oddlight.runs import candidates
from tests.context.xmatch_service import xmatch_service


@pytest.fixture(scope="module")
def places(small_survey):
    return small_survey.curves.objects.select("object_id", "ra", "dec")


@pytest.fixture(scope="module")
def find(small_survey, places, whole_run):
    rows = small_survey.detections.drop("ra", "dec", strict=False)
    options = {"model": whole_run.model, "catalog": places, "report": False}
    return lambda *output, **more: oddlight.find(rows, *output, **options | more)


def test_matches_reach_the_scores_the_cuts_and_the_spreadsheet(small_survey, places, tmp_path):
    supernovae = places.join(small_survey.truth.filter(label="SNIa"), "object_id", "semi")
    listed = supernovae.select("ra", "dec", name="V " + pl.col("object_id"), type=pl.lit("RRAB"))
    listed.head(20).write_csv(tmp_path / "first.csv")
    listed.slice(20).with_columns(pl.col("dec") + 3 / 3600).write_parquet(tmp_path / "rest.parquet")
    small_survey.detections.drop("ra", "dec", strict=False).write_csv(tmp_path / "curves.csv")
    places.write_csv(tmp_path / "places.csv")
    command = "find {0}/curves.csv --catalog {0}/places.csv --known {0}/first.csv --no-report "
    command += "--known {0}/rest.parquet --radius 4 --where match_type=RRAB -o {0}/run"
    with pytest.raises(SystemExit, match="0"):
        main([word.format(tmp_path) for word in command.split()])

    run = oddlight.open_run(tmp_path / "run")
    matched = run.scores.drop_nulls("match_name")
    assert set(matched["object_id"]) == set(supernovae["object_id"]) & set(run.scores["object_id"])
    assert (matched["match_name"] == "V " + matched["object_id"]).all()
    assert set(matched["match_arcsec"].round(3)) == {0, 3}
    assert run.scores["unlike_type"].count() == matched["unlike_type"].count() > matched.height / 3
    assert set(pl.read_csv(run.folder / "candidates.csv")["object_id"]) <= set(matched["object_id"])


def test_only_candidates_are_looked_up_and_a_cut_leaves_none_unchecked(find, places, monkeypatch):
    monkeypatch.setattr(candidates, "AT_LEAST", 10)
    listed = places.gather_every(2).rename({"object_id": "main_id"})
    with xmatch_service(monkeypatch, {"simbad": Table(listed.to_dict(as_series=False))}) as service:
        run = find(known="simbad")
        assert len(service.requests[0]["cat1"].split()) - 1 == run.candidates.height < 60
        assert set(run.scores["match_name"].drop_nulls()) == set(listed["main_id"]).intersection(
            run.candidates["object_id"]
        )
        unknown = find(known="simbad", where="match_name = null").candidates
    assert unknown.height >= 10
    assert set(unknown["object_id"]).isdisjoint(listed["main_id"])


def test_a_failing_service_loses_no_run(find, monkeypatch, tmp_path):
    with xmatch_service(monkeypatch, {}):
        run = find(tmp_path, known="simbad")
    assert run.scores["score"].equals(find().scores["score"])
    assert "refused" in json.loads((tmp_path / "run.json").read_text())["known_failures"][0]


def test_a_feature_table_brings_its_own_positions(whole_run, places):
    table = whole_run.features().join(
        places.rename({"ra": "RAJ2000", "dec": "DEJ2000"}), "object_id"
    )
    scores = oddlight.find(table, model=whole_run.model, known=places, report=False).scores
    assert scores["match_name"].equals(scores["object_id"])


def test_what_cannot_match_is_refused(find, places):
    with pytest.raises(oddlight.OddlightError, match="the input has none"):
        find(known=places, catalog=None)
    with pytest.raises(oddlight.OddlightError, match="needs --known"):
        find(radius=3)
