"""The options that a stream shares with `find`, its retention, and the files it must not harm."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddlight
from oddlight import OddlightError
from oddlight.streaming.state import STATE_FILE, State
from tests.io import packets
from tests.stream.night import lines, saved


def test_catalogue_matches_and_context_reach_the_scores_and_messages(night, tmp_path):
    alerts = [a | {"candidate": a["candidate"] | {"sgscore1": 0.25}} for a in night.latest]
    path, places = saved(tmp_path, alerts), night.found.scores["object_id", "ra", "dec"]
    options = {
        "catalog": places.select("object_id", redshift=0.05, ebv=0.1, event=pl.lit("mine")),
        "known": places.select("ra", pl.col("dec") + 3 / 3600, name="object_id", type=pl.lit("SN")),
        "radius": 4,
    }
    run = night.stream(tmp_path / "run", replay=path, **options)
    night.assert_same_as_find(run, night.find(path, **options))
    messages = lines(tmp_path / "run/published.jsonl")
    assert len(messages) == run.scores["flagged"].sum() > 0
    for message in messages:
        row = run.scores.filter(object_id=message["object_id"]).row(0, named=True)
        names = ("concern_codes", "last_mjd", "last_mag", "last_band", "rising", "match_arcsec")
        assert [message[name] for name in names] == [row[name] for name in names]
        assert message["match_name"] == message["object_id"]
        assert (message["event"], message["redshift"], message["sgscore1"]) == ("new", 0.05, 0.25)
        reasons = run.explanations.filter(object_id=message["object_id"])
        assert message["headline"] == reasons["headline"][0]


def test_cuts_choose_the_candidates_and_the_messages(night, tmp_path):
    flagged = night.found.scores.filter("flagged")
    cuts = [f"dec > {flagged['dec'].min() + 1e-6}", "n_points > 1", "broker_type = null"]
    run = night.stream(tmp_path / "run", replay=night.path, where=cuts)
    passing = set(flagged.filter(pl.col("dec") > pl.col("dec").min())["object_id"])
    assert {each["object_id"] for each in lines(tmp_path / "run/published.jsonl")} == passing
    assert set(run.candidates.filter("flagged")["object_id"]) == passing
    with pytest.raises(OddlightError, match="did you mean sgscore1"):
        night.stream(tmp_path / "other", replay=night.path, where="sgscore < 0.5")


def test_unused_bands_are_counted_and_can_be_mapped(night, tmp_path, caplog):
    table = oddlight.read(night.path).to_table().with_columns(pl.col("band").replace("r", "Q"))
    run = night.stream(tmp_path, replay=table)
    count = table.filter("good", pl.col("kind") != "limit", band="Q").height
    assert run.info["unused_bands"] == {"Q": count}
    assert f"{count:,} in Q" in caplog.text
    mapped = night.stream(tmp_path, replay=table, bands={"Q": "r"})
    assert_frame_equal(
        mapped.scores["object_id", "score"], night.found.scores["object_id", "score"]
    )


def test_the_kind_of_photometry_is_decided_for_each_object_as_in_find(night, tmp_path):
    table = oddlight.read(night.path).to_table().drop("^apparent_.*$")
    model = oddlight.train(table.with_columns(photometry=pl.lit("apparent")))
    odd = pl.col("object_id").is_in(night.found.scores["object_id"][:2].to_list())
    kinds = pl.when(odd).then(pl.lit("difference")).otherwise(pl.lit("apparent"))
    table = table.with_columns(photometry=kinds)
    run = night.stream(tmp_path, replay=table, model=model)
    night.assert_same_as_find(run, night.find(table, model=model))
    assert run.scores.filter(odd)["out_of_scope"].to_list() == [True, True]


def test_retention_forgets_old_ordinary_objects_and_only_when_asked(night, tmp_path):
    folder, everyone = tmp_path / "run", {alert["objectId"] for alert in night.alerts}
    judged = night.stream(folder, replay=night.path).scores.filter(~pl.col("flagged"))[-1, 0]
    oddlight.open_run(folder).verdicts.add(judged, "outlier")
    date = night.alerts[-1]["candidate"]["jd"] - packets.JD + 100
    new = saved(tmp_path, [packets.ztf_alert("new", packets.ztf_point(date))])

    def listed(run):
        return {*run.scores["object_id"], *run.skipped["object_id"]} - {"new"}

    assert listed(night.stream(folder, replay=new)) == everyone
    assert listed(night.stream(folder, replay=new, retain=1000)) == everyone
    run = night.stream(folder, replay=new, retain=30)
    assert listed(run) == night.flagged() | {judged}
    assert run.info["stream"]["forgotten"] == len(everyone - listed(run)) > 0
    assert_frame_equal(run.curves(listed(run)).points, night.found.curves(listed(run)).points)
    state = State(folder / STATE_FILE)
    assert state.histories(everyone).keys() == listed(run)
    state.close()
    again = night.stream(folder, replay=night.path)
    assert_frame_equal(again.scores, night.found.scores)


def test_a_folder_in_which_something_would_be_lost_is_refused(night, tmp_path):
    photometry = tmp_path / "candidates.csv"
    oddlight.read(night.path).to_table().write_csv(photometry)
    for folder, replay, cause in (
        (tmp_path, photometry, "is an input too"),
        (tmp_path, night.path, "not as oddlight wrote it"),
        (night.found.folder, night.path, "another job's results"),
    ):
        before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
        with pytest.raises(OddlightError, match=cause):
            night.stream(folder, replay=replay)
        assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_its_own_files_are_not_input_but_its_rejected_messages_can_be(night, tmp_path):
    saved(tmp_path, night.alerts[:-1])
    for _ in range(2):
        assert not night.stream(tmp_path, replay=tmp_path).info["unread"]
    (tmp_path / "rejected").mkdir()
    saved(tmp_path / "rejected", night.alerts[-1:])
    night.assert_same_as_find(night.stream(tmp_path, replay=tmp_path / "rejected"))
