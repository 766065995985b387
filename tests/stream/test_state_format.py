"""`write_state` makes a small state to keep, and `check_state` says that one still reads."""

import shutil
from pathlib import Path

import polars as pl

from oddlight import io
from oddlight.io.cleaning.points import distinct_rows
from oddlight.io.cleaning.raw import concat
from oddlight.streaming.state import STATE_FILE, State

ROWS = pl.DataFrame(
    {"object_id": ["007", "007", "ZTF1"], "mjd": [59000.5, 59001.5, 59002.5], "band": list("ggr")}
    | {"mag": [20.5, 18.25, 17.0], "mag_err": [None, 0.125, 0.25], "sign": [None, -1, 1]}
    | {"kind": ["limit", "detection", "forced"], "source_id": [None, str(2**62), "5"]}
    | {"reference_id": [None, "12", "13"], "time_system": "observer-tai", "photometry": "both"}
)


def write_state(path):
    state = State(path)
    with state.transaction():
        state.store(state.pack(distinct_rows(ROWS)[0]))
        state.mark_alerted({"007": 59001.5}, 1)
        state.set_note("batch", 1)
        state.advance({("alerts", 3): 42})
        state.announce("007", {"revision": 1}, "{}")
    state.close()


def check_state(path):
    """Opening a state may write to it, so give a copy of one that is to be kept."""
    state = State(path)
    try:
        curves, expected = io.clean(state.unpack(state.histories(["007", "ZTF1"]))), io.clean(ROWS)
        assert curves.points.equals(expected.points)
        assert curves.objects.equals(expected.objects)
        assert list(state.changed_since(0, 10)) == [["007"]]
        assert state.offsets() == {("alerts", 3): 42}
        assert state.announced(["007"]) == {"007": {"revision": 1}}
        assert state.outbox() == [("007", "{}")]
    finally:
        state.close()


def test_a_state_reads_back(tmp_path):
    write_state(tmp_path / STATE_FILE)
    check_state(tmp_path / STATE_FILE)


def test_a_state_of_format_1_migrates_and_takes_new_fields(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "stored/v1" / STATE_FILE, tmp_path)
    state = State(Path(path))
    later = ROWS[1].with_columns(mjd=59003.5, ndethist=7, broker_type=pl.lit("CV"))
    with state.transaction():
        merged = concat([state.unpack(state.histories(["007"])), distinct_rows(later)[0]])
        state.store(state.pack(merged))
    state.close()
    state = State(Path(path))
    curves = io.clean(state.unpack(state.histories(["007", "ZTF1"])))  # one in each layout
    assert state.forget(before=59100, today=59200, keep=()) == 0
    state.close()
    assert curves.points["mjd"].to_list() == [59000.5, 59001.5, 59003.5, 59002.5]
    assert curves.objects["ndethist", "broker_type"].rows() == [(7, "CV"), (None, None)]
