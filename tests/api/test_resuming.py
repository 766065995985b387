import shutil
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import oddlight
from oddlight import io
from oddlight.execution import loading, scoring, splitting, workers
from oddlight.runs import RunWriter


@pytest.fixture(autouse=True)
def large(cut_small):
    cut_small()


def interrupt(job, module, name, *, after):
    """Run `job`, and press Ctrl-C when `module.name` has been called `after` times."""
    original, calls = getattr(module, name), iter(range(after))

    def failing(*arguments, **options):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return original(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, name, failing)
        job()


@pytest.fixture
def job(spread_files, whole_run, tmp_path):
    shutil.copytree(spread_files, tmp_path / "input")
    options = {"model": whole_run.store.model_path, "report": False}
    options["threads"] = 2  # with a stated number, partitions are done one by one
    return lambda **more: oddlight.find(tmp_path / "input", tmp_path / "run", **options | more)


@pytest.mark.parametrize("threads", [1, None])
def test_finished_parts_are_not_redone(
    threads, job, measured, whole_run, assert_same_run, tmp_path
):
    shutil.copytree(whole_run.folder, tmp_path / "run")
    interrupt(lambda: job(threads=threads), scoring, "score_features", after=2)
    assert_same_run(oddlight.open_run(tmp_path / "run"), whole_run)  # the earlier run is whole
    measured.clear()
    stores = (tmp_path / "run").glob("*/*/scores/*.parquet")
    finished = [pl.read_parquet(p) for p in stores if p.parts[-3] != whole_run.store.root.name]
    assert finished
    assert_same_run(job(), whole_run)
    left = whole_run.scores.join(pl.concat(finished), "object_id", "anti")
    assert set(measured) == set(left["object_id"])


def test_reading_is_shared_out_and_resumes_with_fewer_workers(
    job, whole_run, assert_same_run, monkeypatch
):
    monkeypatch.setattr(splitting, "READ_BYTES", 1 << 24)  # one worker would take all at once
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers.Workers, "slots", 5)
        interrupt(job, io, "raw_batches", after=2)
    read, names = io.raw_batches, []

    def noting(sources, **options):
        names.extend(source.path.name for source in sources)
        return read(sources, **options)

    monkeypatch.setattr(io, "raw_batches", noting)
    assert_same_run(job(), whole_run)
    assert names == ["night2.parquet", "night3.parquet", "night4.parquet"]


KILLED_HALFWAY = """
import os, signal, sys
import oddlight
from oddlight.execution import partitions, splitting
from oddlight.runs.store import Store

partitions.IN_MEMORY_BYTES, splitting.PARTITION_ROWS = 0, 4000
write = Store.write

def write_or_die(self, table, part, rows):
    if (table, part) == ("scores", "000002"):
        os.kill(os.getpid(), signal.SIGKILL)
    write(self, table, part, rows)

Store.write = write_or_die
oddlight.find("input", "run", model=sys.argv[1], threads=2)
"""


def test_a_killed_job_resumes(job, measured, whole_run, tmp_path, assert_same_run):
    command = [sys.executable, "-c", KILLED_HALFWAY, whole_run.store.model_path]
    assert subprocess.run(command, cwd=tmp_path).returncode == -signal.SIGKILL
    assert_same_run(job(), whole_run)
    assert 0 < len(measured) < whole_run.scores.height


def test_training_is_not_redone(job, measured, whole_run, assert_same_run):
    interrupt(lambda: job(model=None), scoring, "score_features", after=1)
    measured.clear()
    assert_same_run(job(model=None), whole_run)
    assert not measured


def test_changed_input_is_noticed(job, whole_run, tmp_path):
    interrupt(job, scoring, "score_features", after=2)
    first = whole_run.scores["object_id"].min()
    for path in (tmp_path / "input").iterdir():
        pl.read_parquet(path.read_bytes()).filter(pl.col("object_id") != first).write_parquet(path)
    assert set(job().scores["object_id"]) == set(whole_run.scores["object_id"]) - {first}


def test_changed_options_are_noticed(job):
    interrupt(job, scoring, "score_features", after=2)
    scores = job(threshold=0.3).scores.filter(~pl.col("set_apart"))
    assert scores["flagged"].equals(scores["p_value"] < 0.3)


def test_damaged_work_is_done_again(job, whole_run, tmp_path, assert_same_run):
    interrupt(job, scoring, "score_features", after=2)
    max(tmp_path.glob("run/.*/steps/cleaned/*/points.parquet")).write_bytes(b"")
    assert_same_run(job(), whole_run)


def test_a_full_disk_is_named_and_loses_no_work(job, measured, whole_run, tmp_path, monkeypatch):
    def publish(*_arguments, **_options):
        whole_run.scores.write_parquet("/dev/full")

    if not Path("/dev/full").exists():
        pytest.skip("there is no /dev/full")
    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "publish", publish)
        with pytest.raises(oddlight.OddlightError, match="run: No space left on device"):
            job()
    measured.clear()
    assert job().scores.equals(whole_run.scores)
    assert not measured


def test_a_mistyped_retry_keeps_the_finished_work(job, measured, whole_run):
    interrupt(job, scoring, "score_features", after=2)
    with pytest.raises(oddlight.OddlightError):
        job(where="perod < 1")
    measured.clear()
    job()
    assert whole_run.scores["object_id"].min() not in measured


def test_features_resume(measured, spread_files, whole_run, tmp_path):
    def job():
        return oddlight.features(spread_files, tmp_path / "f.parquet", threads=2)

    interrupt(job, loading, "_measure", after=2)
    assert not (tmp_path / "f.parquet").exists()
    assert job().table.equals(whole_run.features())
    assert len(measured) == len(set(measured))
    assert [path.name for path in tmp_path.iterdir()] == ["f.parquet"]
