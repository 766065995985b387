"""What every benchmark shares: the real data, timing and Markdown tables."""

import os
import time
from pathlib import Path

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
