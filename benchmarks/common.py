"""What every benchmark shares: the real data, timing and Markdown tables."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl


def data_folder():
    if not os.environ.get("ODDLIGHT_DATA"):
        raise SystemExit("Set ODDLIGHT_DATA to the folder of real light curves.")
    return Path(os.environ["ODDLIGHT_DATA"])


def best_time(work, repeats=3, clock=time.perf_counter):
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def print_table(rows, digits=3):
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=250,
        fmt_str_lengths=100,
        float_precision=digits,
    ):
        print(pl.DataFrame(rows, infer_schema_length=None), end="\n\n", flush=True)


class Cost(NamedTuple):
    wall: float
    cpu: float  # with that of its child processes
    gigabytes: float  # the peak resident memory of its largest process


def run_command(*arguments, **environment):
    """Run `oddlight` in a fresh process, as a user does."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "oddlight", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e9)
