from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddlight.errors import OddlightError
from oddlight.runs import VERDICTS, Verdicts


@pytest.fixture
def log(tmp_path):
    return Verdicts(tmp_path / "verdicts.jsonl")


def test_each_reviewer_keeps_her_own_verdict_and_note(log):
    log.add("a", "bogus", note="satellite", who="ana")
    log.add("a", "wrong_class", who="bo")
    log.add("a", "Outlier", who="ana")
    assert log.table()["who", "verdict", "note"].rows() == [
        ("bo", "wrong class", ""),
        ("ana", "outlier", "satellite"),
    ]
    assert log.undo(who="ana")["verdict"] == "outlier"
    assert log.latest() == {"a": "wrong class"}
    assert log.undo(who="ana")["verdict"] == "bogus"
    assert log.undo(who="ana") is None
    assert len(Verdicts(log.path)) == 1


def test_writers_at_the_same_time_lose_nothing(log):
    def judge(who):
        own = Verdicts(log.path)
        for number in range(15):
            own.add(str(number), "bogus", note="x" * 9000, who=who)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(judge, "abcd"))
    assert len(log) == 60


def test_a_line_cut_short_by_a_crash_costs_no_other(log):
    log.add("a", "outlier")
    with log.path.open("ab") as file:
        file.write(b'{"format_version": 1, "id": "12", "obj')
    assert len(log) == 1
    log.add("b", "bogus")
    assert log.latest() == Verdicts(log.path).latest() == {"a": "outlier", "b": "bogus"}


def test_bad_verdicts_and_newer_logs_are_refused(log):
    with pytest.raises(OddlightError, match="not a verdict"):
        log.add("a", "maybe")
    with pytest.raises(OddlightError, match="at most"):
        log.add("a", "bogus", note="x" * 10_001)
    with pytest.raises(OddlightError, match="not a verdict"):
        log.merge(pl.DataFrame({"object_id": ["a", "b"], "verdict": ["bogus", "maybe"]}))
    with pytest.raises(OddlightError, match="as CSV"):
        log.export(log.path)
    assert len(log) == 0
    log.path.write_text('{"format_version": 2, "id": "1"}\n')
    with pytest.raises(OddlightError, match="newer"):
        log.latest()


def test_merging_twice_adds_nothing_and_an_older_verdict_does_not_win(log):
    log.add("a", "outlier", who="ana")
    old = pl.DataFrame(
        {"object_id": ["a", "b"], "verdict": "bogus", "who": "ana", "when": ["2020-01-01", None]}
    )
    assert (log.merge(old), log.merge(old)) == (2, 0)
    assert log.latest() == {"a": "outlier", "b": "bogus"}


@given(st.lists(st.tuples(st.text(max_size=3), st.sampled_from([*VERDICTS, None])), max_size=12))
def test_the_log_behaves_like_a_stack(tmp_path_factory, steps):
    log, stack = Verdicts(tmp_path_factory.mktemp("log") / "verdicts.jsonl"), []
    for object_id, verdict in steps:
        if verdict:
            log.add(object_id, verdict)
            stack.append((object_id, verdict))
        else:
            log.undo()
            stack = stack[:-1]
    assert Verdicts(log.path).latest() == dict(stack)
