"""What surrounds every job: its claim on the output, its work folder and its workers."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from oddlight import io
from oddlight.errors import OddlightError
from oddlight.execution.workers import WorkersLostError
from oddlight.outputs import STORES

WORK = ".oddlight-work"


def is_refusal(error: BaseException) -> bool:
    """Whether trying again would end the same way, so that there is nothing to resume."""
    if isinstance(error, WorkersLostError) or _disk_fault(error.__cause__):
        return False
    return isinstance(error, OddlightError)


def _disk_fault(error: BaseException | None) -> str | None:
    """The system's words for a full or failing disk, which Polars wraps in an error of its own."""
    if not isinstance(error, OSError | pl.exceptions.ComputeError):
        return None
    wrapped = re.search(r"([^:]+) \(os error \d+\)", str(error))
    return wrapped[1].strip() if wrapped else getattr(error, "strerror", None)


def refuse_overwriting(output: Path | None, *inputs: Any) -> None:
    for given in inputs:
        if output and isinstance(given, str | Path) and Path(given).resolve() == output.resolve():
            raise OddlightError(f"{output}: is an input too, and would be overwritten")


def apart_from(sources: list[io.Source], output: Path | None, is_run: bool) -> list[io.Source]:
    """Leave out this job's earlier output, where it lies in a folder that is being read."""
    if output is None or not output.exists():
        return sources
    target = output.resolve()
    written = {target}
    if is_run:
        names = ("scores.parquet", "explanations.parquet", "skipped.csv", "candidates.csv")
        written = {target / name for name in (*names, "run.json", "verdicts.jsonl")}
    file_names = {output.name, *(path.name for path in written)}

    def is_output(path: Path) -> bool:
        if is_run and STORES in path.parts:
            return path.resolve().is_relative_to(target / STORES)
        return (path.name in file_names or path.is_symlink()) and path.resolve() in written

    ours = [source for source in sources if source.path and is_output(source.path)]
    if ours and (len(ours) == len(sources) or any(source.named for source in ours)):
        raise OddlightError(f"{ours[0].name}: is an input too, and would be overwritten")
    paths = {source.path for source in ours}
    return [source for source in sources if source.path not in paths]


@contextmanager
def work_folder(output: Path | None, is_run: bool) -> Iterator[Path]:
    """A hidden folder in or beside the output, held by one job at a time."""
    if output is None:
        with tempfile.TemporaryDirectory(prefix="oddlight-") as temporary:
            yield Path(temporary, "steps")
        return
    output = output.absolute()
    home = output / WORK if is_run else output.with_name(f".{output.name}{WORK}")
    new_folders = [folder for folder in home.parents if not folder.exists()]
    try:
        home.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home / "lock", timeout=0)
        lock.acquire()
    except Timeout:
        raise OddlightError(f"{output}: another job is writing there") from None
    except OSError as error:
        raise OddlightError(f"{output}: cannot be written ({error.strerror})") from error
    steps = home / "steps"
    resumed, worth_keeping = steps.exists(), False
    try:
        yield steps
    except BaseException as error:
        worth_keeping = steps.exists() and (resumed or not is_refusal(error))
        if fault := _disk_fault(error):
            raise OddlightError(f"{getattr(error, 'filename', None) or output}: {fault}") from error
        raise
    finally:
        if not worth_keeping:
            shutil.rmtree(home, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
