import os
import random
import shutil
import sqlite3
import threading
from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddlight
from oddlight import OddlightError, io
from oddlight.fields import FIELDS
from oddlight.io.cleaning.points import distinct_rows
from oddlight.io.cleaning.raw import concat
from oddlight.simulate import simulate
from oddlight.streaming import growing, processor, scoring
from oddlight.streaming.feeds import append_lines
from oddlight.streaming.state import STATE_FILE, State
from oddlight.streaming.worker import WorkerProcess
from tests.io import packets
from tests.io.packets import container
from tests.stream.night import THRESHOLD, lines, saved, simulated_alerts


@pytest.fixture
def small_batches(monkeypatch):
    """Replay some dozens of alerts at a time, and save after each batch."""
    monkeypatch.setattr("oddlight.io.surveys.alerts.BATCH_BYTES", 90_000)
    monkeypatch.setattr(growing, "SAVE_EVERY", 0)
    monkeypatch.setattr(growing, "SAVING_SHARE", 1e9)


def test_the_command_scores_as_find_does(night, cli, tmp_path):
    result = cli(
        "stream", "--model", night.model, "--replay", night.path, "--threshold", THRESHOLD,
        "-o", tmp_path,
    )  # fmt: skip
    assert result.code == 0, result.err
    assert "alerts/s, lag 0, flagged" in result.err
    assert (tmp_path / "report.html").exists()
    night.assert_same_as_find(tmp_path)


@pytest.mark.usefixtures("small_batches")
def test_repeats_and_reordering_change_nothing(night, tmp_path):
    alerts = night.alerts + night.alerts[::3]
    random.Random(0).shuffle(alerts)
    run = night.stream(tmp_path / "run", replay=saved(tmp_path, alerts))
    night.assert_same_as_find(run)
    assert run.info["stream"]["alerts"] == len(alerts)
    assert_frame_equal(run.curves().points, night.found.curves().points, check_column_order=False)
    assert len(run.store.parts()) < 2 * growing.MERGE_AT


def test_slices_on_threads_change_nothing(night, tmp_path, monkeypatch):
    monkeypatch.setattr(processor, "_SLICE_OBJECTS", 4)
    night.assert_same_as_find(night.stream(tmp_path, replay=night.path, threads=2))
    assert {each["object_id"] for each in lines(tmp_path / "published.jsonl")} == night.flagged()


def test_reading_ahead_in_another_process_changes_nothing(night, tmp_path, monkeypatch):
    monkeypatch.setattr("oddlight.streaming.feeds.WORKER_BYTES", 0)
    (tmp_path / "cut.avro").write_bytes(night.messages[0][:-30])
    run = night.stream(tmp_path / "run", replay=[night.path, tmp_path / "cut.avro"], threads=2)
    night.assert_same_as_find(run)
    assert list(run.info["unread"]) == [str(tmp_path / "cut.avro")]
    with pytest.raises(OddlightError, match="truncated"):
        night.stream(tmp_path / "none", replay=tmp_path / "cut.avro", threads=2)


def test_a_worker_that_dies_is_named():
    with closing(WorkerProcess(os._exit)) as worker:
        worker.submit(7)
        with pytest.raises(OddlightError, match="status 7"):
            worker.result()


def test_a_second_replay_scores_and_publishes_nothing_anew(night, tmp_path):
    first = night.stream(tmp_path, replay=night.path).info["stream"]
    second = night.stream(tmp_path, replay=night.path).info["stream"]
    assert first["scorings"] == second["scorings"] == night.found.scores.height
    assert len(lines(tmp_path / "published.jsonl")) == len(night.flagged()) > 0


def test_history_outlives_the_alerts_thirty_days_and_a_restart(night, tmp_path):
    half = len(night.alerts) // 2
    night.stream(tmp_path / "run", replay=saved(tmp_path, night.alerts[:half]))
    run = night.stream(tmp_path / "run", replay=saved(tmp_path, night.alerts[half:]))
    night.assert_same_as_find(run)


def test_priming_adds_history_but_only_alerted_objects_are_scored(night, tmp_path):
    past = tmp_path / "past.parquet"
    io.write_table(oddlight.read(saved(tmp_path, night.alerts[:-15])).to_table(), past)
    latest = saved(tmp_path, night.alerts[-15:], "latest.avro")
    run = night.stream(tmp_path / "run", replay=latest, prime=past)
    alerted = {alert["objectId"] for alert in night.alerts[-15:]}
    expected = night.found.scores.filter(pl.col("object_id").is_in(alerted))
    assert 3 < expected.height < night.found.scores.height
    assert_frame_equal(run.scores.drop("rank"), expected.drop("rank"))


def test_another_model_rescores_everything(night, tmp_path):
    night.stream(tmp_path / "run", replay=night.path)
    other = oddlight.train(night.archive, tmp_path / "other.model", detector="iforest")
    one = saved(tmp_path, night.alerts[:1])
    run = oddlight.stream(other, tmp_path / "run", replay=one, threshold=THRESHOLD, report=False)
    night.assert_same_as_find(run, night.find(night.path, model=other))


def test_a_model_that_needs_a_catalogue(night, tmp_path):
    catalog = simulate(60, seed=1, nights=40).catalog
    model = oddlight.train(night.archive, catalog=catalog)
    options = {"replay": night.path, "threshold": THRESHOLD, "report": False}
    with pytest.raises(OddlightError, match="needs a --catalog"):
        oddlight.stream(model, tmp_path, **options)
    run = oddlight.stream(model, tmp_path, catalog=catalog, **options)
    night.assert_same_as_find(run, night.find(night.path, model=model, catalog=catalog))


def test_from_labelled_archive_to_stream(night, cli, tmp_path):
    labels, model = tmp_path / "labels.csv", tmp_path / "labelled.model"
    simulate(60, seed=1, nights=40).labels.write_csv(labels)
    assert cli("train", night.archive, "--labels", labels, "-o", model).code == 0
    run = oddlight.stream(model, tmp_path, replay=night.path, threshold=THRESHOLD, report=False)
    night.assert_same_as_find(run, night.find(night.path, model=model))
    assert set(run.scores["class"]) <= set(pl.read_csv(labels)["label"])


def test_short_histories_do_not_flood_the_candidates(tmp_path):
    stars = {"RRL": 0.4, "E": 0.3, "QSO": 0.3}
    model = oddlight.train(simulate(150, seed=3, mix=stars).curves)
    alerts = packets.ztf_alerts_of(simulate(30, seed=4, mix=stars).curves)
    one_each = {alert["objectId"]: alert for alert in alerts[: len(alerts) // 2]}
    path = saved(tmp_path, list(one_each.values()))
    run = oddlight.stream(model, tmp_path / "run", replay=path, report=False)
    assert run.scores.height + run.skipped.height == len(one_each)
    assert run.scores.height > 3
    assert run.scores["flagged"].mean() < 0.15


@pytest.mark.usefixtures("small_batches")
def test_candidates_are_published_again_only_on_news(night, tmp_path):
    run = night.stream(tmp_path, replay=night.path)
    messages = lines(tmp_path / "published.jsonl")
    assert len(messages) < run.info["stream"]["flagged"]
    history = {}
    for message in messages:
        earlier = history.setdefault(message["object_id"], [])
        is_fresh = not earlier or earlier[-1]["event"] == "withdrawn"
        assert (message["event"] == "new") == is_fresh
        assert message["revision"] == len(earlier) + 1
        assert message["flagged"] == (message["event"] != "withdrawn")
        assert not message["flagged"] or message["reasons"][0]["sentence"]
        earlier.append(message)
    standing = {name for name, each in history.items() if each[-1]["event"] != "withdrawn"}
    assert night.flagged() <= standing


def test_the_budget_goes_to_the_strangest_and_survives_a_restart(night, tmp_path):
    last = {alert["objectId"]: alert["candidate"] for alert in night.alerts}
    tonight = [  # a limit moves every object's latest epoch into one night
        packets.ztf_alert(name, point, [packets.ztf_limit(61000.3)]) for name, point in last.items()
    ]
    alerts = [saved(tmp_path, night.alerts + tonight)]
    run = night.stream(tmp_path / "run", replay=alerts, budget=2)
    flagged = run.scores.filter("flagged")["object_id"].to_list()
    assert run.info["stream"]["withheld"] == len(flagged) - 2 > 0
    later = [packets.ztf_alert(n, last[n], [packets.ztf_limit(61000.4)]) for n in flagged]
    night.stream(tmp_path / "run", replay=saved(tmp_path, later), budget=2)
    assert [each["object_id"] for each in lines(tmp_path / "run/published.jsonl")] == flagged[:2]
    tomorrow = [packets.ztf_alert(n, last[n], [packets.ztf_limit(61001.3)]) for n in flagged]
    night.stream(tmp_path / "run", replay=saved(tmp_path, tomorrow), budget=2)
    assert [each["object_id"] for each in lines(tmp_path / "run/published.jsonl")] == flagged[:4]


def test_a_damaged_file_is_set_aside_and_shows_in_the_exit_status(night, cli, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(night.path, tmp_path / "in")
    (tmp_path / "in/cut.avro").write_bytes(night.messages[0][:-30])
    result = cli(
        "stream", "--model", night.model, "--replay", tmp_path / "in", "-o", tmp_path / "run",
        "--threshold", THRESHOLD, "--no-report",
    )  # fmt: skip
    assert result.code == 3
    [entry] = lines(tmp_path / "run/rejected.jsonl")
    assert entry["origin"].endswith("cut.avro")
    assert "truncated" in entry["reason"]
    night.assert_same_as_find(tmp_path / "run")


def test_an_asteroid_is_listed_as_skipped(night, tmp_path):
    rock = packets.rubin_alert(packets.rubin_source(None, 61000.1))
    (tmp_path / "rock.avro").write_bytes(container([rock], packets.rubin_schema()))
    inputs = [night.path, tmp_path / "rock.avro"]
    run = night.stream(tmp_path / "run", replay=inputs)
    assert str(rock["diaSourceId"]) in run.skipped["object_id"]
    night.assert_same_as_find(run, night.find(inputs))


def test_an_object_that_breaks_scoring_does_not_stop_the_others(night, tmp_path, monkeypatch):
    victim, score_curves = night.found.scores["object_id"][5], scoring.score_curves

    def fragile(writer, name, model, curves, **options):
        if victim in curves.ids:
            raise FloatingPointError("singular")
        return score_curves(writer, name, model, curves, **options)

    monkeypatch.setattr(scoring, "score_curves", fragile)
    run = night.stream(tmp_path, replay=night.path)
    assert "singular" in run.skipped.filter(object_id=victim)["reason"].item()
    others = night.found.scores.filter(pl.col("object_id") != victim)
    assert_frame_equal(run.scores.drop("rank"), others.drop("rank"))


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    "step",
    [
        "oddlight.streaming.state.State.advance",
        "oddlight.streaming.feeds.FileOutlet.deliver",
        "oddlight.streaming.state.State.empty_outbox",
        "oddlight.runs.store.Store.write",
        "oddlight.runs.RunWriter.remove_parts",
        "oddlight.runs.RunWriter.publish",
    ],
)
def test_a_full_disk_at_any_step_stops_cleanly_and_loses_nothing(
    night, tmp_path, monkeypatch, step
):
    def full(*_arguments, **_options):
        raise OSError(28, "No space left on device")

    half = len(night.alerts) // 2
    night.stream(tmp_path / "run", replay=saved(tmp_path, night.alerts[:half]))
    rest = saved(tmp_path, night.alerts[half:])
    with monkeypatch.context() as patch:
        patch.setattr(step, full)
        with pytest.raises(OddlightError, match="No space left on device"):
            night.stream(tmp_path / "run", replay=rest)
    monkeypatch.undo()
    night.assert_same_as_find(night.stream(tmp_path / "run", replay=rest))
    published = {each["object_id"] for each in lines(tmp_path / "run/published.jsonl")}
    assert night.flagged() <= published


def test_sqlite_running_out_of_room_stops_cleanly(night, tmp_path, monkeypatch):
    prepare = State._prepare

    def cramped(state):
        prepare(state)
        state._db.execute("PRAGMA max_page_count=1")  # no more pages than it has

    with monkeypatch.context() as patch:
        patch.setattr(State, "_prepare", cramped)
        with pytest.raises(OddlightError, match="disk is full"):
            night.stream(tmp_path, replay=night.path)
    night.assert_same_as_find(night.stream(tmp_path, replay=night.path))


def test_stopping_early_keeps_what_was_taken_in(night, tmp_path, small_batches):
    stop = threading.Event()
    stop.set()
    early = night.stream(tmp_path, replay=night.path, stop=stop)
    assert 0 < early.info["stream"]["alerts"] < len(night.alerts)


def test_a_state_in_use_or_foreign_or_newer_is_refused(night, tmp_path):
    state = State(tmp_path / STATE_FILE)
    with pytest.raises(OddlightError, match="another process"):
        night.stream(tmp_path, replay=night.path)
    state.close()
    database = sqlite3.connect(tmp_path / STATE_FILE)
    database.execute("PRAGMA user_version=99")
    database.close()
    with pytest.raises(OddlightError, match="format 99 is newer"):
        night.stream(tmp_path, replay=night.path)
    assert (tmp_path / STATE_FILE).exists()
    (tmp_path / STATE_FILE).write_text("not a database, but long enough to be taken for one")
    with pytest.raises(OddlightError, match="not a stream's state"):
        night.stream(tmp_path, replay=night.path)


def test_bad_options_and_input_leave_nothing_behind(night, tmp_path):
    (tmp_path / "junk.avro").write_text("junk")
    table_model = oddlight.train(oddlight.features(night.archive).table)
    for model, options, cause in (
        (night.model, {}, "either --kafka"),
        (night.model, {"topics": "alerts"}, "either --kafka"),
        (night.model, {"replay": tmp_path / "absent"}, "no such file"),
        (night.model, {"replay": tmp_path / "junk.avro"}, "junk.avro: it is neither"),
        (night.model, {"replay": night.path, "output_topic": "out"}, "needs --kafka"),
        (table_model, {"replay": night.path}, "trained on a feature table"),
    ):
        with pytest.raises(OddlightError, match=cause):
            oddlight.stream(model, tmp_path / "run", **options)
        assert not (tmp_path / "run").exists()


def test_histories_come_back_as_they_were_stored(tmp_path):
    forced = {"jd": 2460000.5, "fid": 2, "forcediffimflux": -5.0, "forcediffimfluxunc": 3.0}
    alerts = simulated_alerts(2, seed=0)
    alerts[0]["fp_hists"] = [forced | {"magzpsci": 26.0, "procstatus": "56", "rfid": 77}]
    rows, _ = distinct_rows(concat(io.raw_batches(io.expand(saved(tmp_path, alerts)), unread={})))
    state = State(tmp_path / STATE_FILE)
    back = state.unpack(state.pack(rows))
    state.close()
    filled = [column.name for column in rows if column.count() or column.name in FIELDS]
    assert_frame_equal(back, rows.select(filled), check_column_order=False, check_exact=True)


def test_an_unfinished_line_is_replaced(tmp_path):
    (tmp_path / "out").write_text('{"a": 1}\n{"b"')
    append_lines(tmp_path / "out", ['{"b": 2}'])
    assert lines(tmp_path / "out") == [{"a": 1}, {"b": 2}]


def test_real_alerts_score_as_in_find(night, real_data, tmp_path):
    formats = real_data / "formats"
    inputs = [formats / "ztf_avro", formats / "fink_alert_parquet/ztf_v3.3_part3.parquet"]
    run, found = night.stream(tmp_path, replay=inputs, model="ztf"), night.find(inputs, model="ztf")
    night.assert_same_as_find(run, found)
    assert run.scores["broker_type"].count() > 0
