"""A job's claim on its output, and the work folder from which it resumes."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from oddlight.errors import OddlightError
from oddlight.execution.workers import WorkersLostError
from oddlight.outputs import ResultFolder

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
    if "thrift: transport error" in str(error):  # its Parquet writer drops the cause
        return "No space left on device, or the disk has failed"
    wrapped = re.search(r"([^:]+) \(os error \d+\)", str(error))
    return wrapped[1].strip() if wrapped else getattr(error, "strerror", None)


@contextmanager
def work_folder(target: ResultFolder | Path | None) -> Iterator[Path]:
    """A hidden folder in or beside the output, held by one job at a time."""
    if target is None:
        with tempfile.TemporaryDirectory(prefix="oddlight-") as temporary:
            yield Path(temporary)
        return
    if isinstance(target, ResultFolder):
        output = target.path.absolute()
        home = output / WORK
    else:
        output = target.absolute()
        home = output.with_name(f".{output.name}{WORK}")
    new_folders = [folder for folder in home.parents if not folder.exists()]
    try:
        home.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home / "lock", timeout=0)
        lock.acquire()
    except Timeout:
        raise OddlightError(f"{output}: another job is writing there") from None
    except OSError as error:
        raise OddlightError(f"{output}: cannot be written ({error.strerror})") from error
    resumed, worth_keeping = any(home.glob("*/")), False
    try:
        yield home
    except BaseException as error:
        worth_keeping = any(home.glob("*/")) and (resumed or not is_refusal(error))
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
