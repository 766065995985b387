"""Two partitions at a time, in one process."""

import threading
from concurrent.futures import CancelledError

import pytest

import oddlight
from oddlight import parallel
from oddlight.execution import partitions, splitting
from oddlight.parallel import map_slices, two_at_a_time


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "thread_count", lambda: 2)


def test_tasks_run_in_pairs_and_keep_their_order():
    both = threading.Barrier(2, timeout=30)
    tasks = [lambda n=n: (both.wait(), n)[1] for n in range(4)]
    assert list(two_at_a_time(tasks)) == [0, 1, 2, 3]


def test_a_failure_ends_the_other_task_at_its_next_slice():
    started, ended = threading.Event(), []

    def failing():
        started.wait(30)
        raise ValueError("bad")

    def long():
        started.set()
        with pytest.raises(CancelledError):
            map_slices(lambda *_: threading.Event().wait(0.01), 6000, 1)
        ended.append(True)

    with pytest.raises(ValueError, match="bad"):
        list(two_at_a_time([failing, long]))
    assert ended


def test_a_users_own_feature_stays_on_the_callers_thread(spread_files, monkeypatch):
    monkeypatch.setattr(partitions, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(splitting, "PARTITION_ROWS", 4000)
    threads = set()

    @oddlight.feature("a probe")
    def thread_probe(curve):
        threads.add(threading.current_thread())
        return 1.0

    oddlight.features(spread_files, extra_features=[thread_probe])
    assert threads == {threading.current_thread()}
