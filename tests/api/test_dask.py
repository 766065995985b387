"""A real scheduler and real worker processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import oddlight
from oddlight.execution import workers

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers, each a process of its own, as the manual starts them."""

    def start(program, *arguments):
        shared = ["--scheduler-file", tmp_path / "scheduler.json", "--host", "127.0.0.1"]
        command = [sys.executable, "-m", "dask", program, *shared, "--no-dashboard", *arguments]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)

    processes = [start("worker", "--nthreads", "1", "--no-nanny") for _ in "ab"]
    processes.append(start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"))
    try:
        options = {"scheduler_file": str(tmp_path / "scheduler.json"), "set_as_default": False}
        with distributed.Client(**options, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_local_workers_give_the_same_run(cli, spread_files, whole_run, tmp_path, assert_same_run):
    options = ["--scheduler", "local", "--threads", 1, "--no-report"]
    environment = dict(os.environ)
    result = cli("find", spread_files, "-o", tmp_path, *options)
    assert dict(os.environ) == environment
    assert (result.code, result.err) == (0, "")
    assert_same_run(oddlight.open_run(tmp_path), whole_run)


def test_a_killed_worker_changes_nothing(
    cluster, cut_small, spread_files, whole_run, tmp_path, monkeypatch, assert_same_run
):
    client, processes = cluster
    cut_small()
    monkeypatch.chdir(spread_files.parent)
    with ThreadPoolExecutor(1) as pool:
        options = {"scheduler": client.scheduler.address, "report": False}
        job = pool.submit(oddlight.find, spread_files.name, tmp_path / "run", **options)

        def is_measuring():
            busy = all(client.processing().values())
            return busy and any(tmp_path.glob("run/.*/steps/sample-*-ids.json"))

        while not is_measuring():
            assert not job.done(), job.exception()
            time.sleep(0.01)
        os.kill(processes[0].pid, signal.SIGKILL)
        run = job.result(timeout=300)
    assert len(client.nthreads()) == 1
    assert run.info["partitions"] == 8
    assert_same_run(run, whole_run)


def test_an_absent_scheduler_is_refused(cli, spread_files, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        result = cli("find", spread_files, "-o", tmp_path / "run", "--scheduler", address)
    assert result.code == 1
    assert result.err == f"oddlight: {address}: no Dask scheduler answers there\n"
    assert not (tmp_path / "run").exists()
