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
    """A scheduler, and two workers that nobody restarts and whose working folder is not ours."""
    options = {"n_workers": 0, "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(**options) as scheduler:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        processes = [
            subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in "ab"
        ]
        try:
            scheduler.wait_for_workers(2, timeout=120)
            yield scheduler, processes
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
    scheduler, processes = cluster
    cut_small()
    monkeypatch.chdir(spread_files.parent)
    with ThreadPoolExecutor(1) as pool:
        options = {"scheduler": scheduler.scheduler_address, "report": False}
        job = pool.submit(oddlight.find, spread_files.name, tmp_path / "run", **options)

        def is_measuring():
            busy = all(worker.processing for worker in list(scheduler.scheduler.workers.values()))
            return busy and any(tmp_path.glob("run/.*/steps/sample-*-ids.json"))

        while not is_measuring():
            assert not job.done(), job.exception()
            time.sleep(0.01)
        os.kill(processes[0].pid, signal.SIGKILL)
        run = job.result(timeout=300)
    assert len(scheduler.scheduler.workers) == 1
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
