"""Reading and cleaning, against the plainest way to get the same bytes into memory."""

import tempfile
import time
from pathlib import Path

import polars as pl
from astropy.table import Table

from benchmarks.common import best_time, data_folder, print_table
from oddlight import read

ORDER = ("object_id", "band", "mjd")


def compare(case, peer, peer_work, source):
    """Time both in turn, so that a busy machine slows them alike."""
    read(source)
    timings = [
        (best_time(peer_work, 1, CLOCK), best_time(lambda: read(source), 1, CLOCK))
        for _ in range(3)
    ]
    theirs, ours = map(min, zip(*timings, strict=True))
    return {
        "input": case,
        "peer": peer,
        "peer s": theirs,
        "oddlight s": ours,
        "ratio": ours / theirs,
    }


def long_tables(folder):
    table = pl.read_parquet(data_folder() / "ztf-variables/photometry.parquet")
    for order, rows in (("as stored", table), ("shuffled", table.sample(fraction=1, shuffle=True))):
        for suffix, write, load in (
            ("parquet", rows.write_parquet, pl.read_parquet),
            ("csv", rows.write_csv, pl.read_csv),
        ):
            path = folder / f"long.{suffix}"
            write(path)
            case = f"{rows.height:,} rows, {suffix}, {order}"
            yield compare(case, "Polars read and sort", lambda: load(path).sort(ORDER), path)  # noqa: B023


def small_files(folder):
    table = pl.read_parquet(data_folder() / "ztf-transients/detections.parquet")
    objects = table.partition_by("object_id", include_key=False)
    texts = [part.write_csv() for part in objects]
    many = folder / "many"
    many.mkdir()
    for index in range(5000):
        (many / f"object{index}.csv").write_text(texts[index % len(texts)])

    def loop():
        pl.concat(pl.read_csv(path, infer_schema=False) for path in many.iterdir())

    yield compare("5,000 CSV files of one object", "Polars read_csv loop", loop, many)

    binary = folder / "fits"
    binary.mkdir()
    for index, part in enumerate(objects[:500]):
        Table(part.to_dict(as_series=False)).write(binary / f"object{index}.fits")

    def loop_over_fits():
        for path in binary.iterdir():
            Table.read(path)

    yield compare("500 FITS files of one object", "Table.read loop", loop_over_fits, binary)


# Processor time is the fairer clock on a shared machine, but only means something on one thread.
CLOCK = time.process_time if pl.thread_pool_size() == 1 else time.perf_counter

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table([row for part in (long_tables, small_files) for row in part(Path(scratch))])
