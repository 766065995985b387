"""Speed of the `alerce` set against nifty-ls and light-curve, which each do a part of its job.

python -m benchmarks.features [peers] [threads] [long] [sets] [compile]

With no argument it runs the first three.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

import oddlight
from benchmarks.common import best_time, data_folder, print_table
from oddlight.extraction import Recipe
from oddlight.parallel import use_threads

# The file, and the stride that picks the objects to time.
SAMPLES = {
    "ztf-transients": ("detections.parquet", 5),
    "catalina-periodic": ("photometry.parquet", 20),
    "ztf-variables": ("photometry.parquet", 15),
}


def sample(name, stride=None):
    file, default_stride = SAMPLES[name]
    curves = oddlight.read(data_folder() / name / file)
    return curves.select(curves.ids[:: stride or default_stride])


def extraction(curves, feature_set="alerce"):
    """A call that measures the curves, its kernels already loaded."""
    recipe = Recipe.for_curves(curves, feature_set=feature_set)
    recipe.extract(curves.select(curves.ids[:1]))
    return partial(recipe.extract, curves)


def bands_of(curves):
    points = curves.photometry()
    spans = [(a, b) for a, b in pairwise(points.offsets) if b - a >= 6]
    return [(points.time[a:b], points.mag[a:b], points.err[a:b]) for a, b in spans]


def nifty(bands, fixed_grid):
    import nifty_ls

    for days, mag, err in bands:
        size = 19_999 if fixed_grid else int(5 * 20 * np.ptp(days))
        nifty_ls.lombscargle(days, mag, err, fmin=0.001, fmax=19.999, Nf=size, nthreads=1)


def villar(bands):
    os.environ["GLOG_minloglevel"] = "3"  # noqa: SIM112  (Ceres logs every failed step)
    import light_curve

    fit = light_curve.VillarFit("ceres")
    for days, mag, err in bands:
        flux = 10 ** (-0.4 * (mag - 16.4))
        fit(days, flux, 0.921 * err * flux, sorted=True, check=False, fill_value=np.nan)


def peers():
    rows = []
    for name in SAMPLES:
        curves = sample(name)
        bands, transients = bands_of(curves), name == "ztf-transients"
        work = {"oddlight": extraction(curves), "nifty-ls": partial(nifty, bands, transients)}
        if transients:
            work["VillarFit"] = partial(villar, bands)
        with use_threads(1):
            ms = {
                tool: 1e3 * best_time(call, 2, time.process_time) / len(curves)
                for tool, call in work.items()
            }
        ratio = sum(ms.values()) / ms["oddlight"] - 1
        rows.append({"data": name, "objects": len(curves), **ms, "times faster": ratio})
    print("Milliseconds of one core per object")
    print_table(rows, digits=2)


def threads():
    rows = []
    for name, stride in (("ztf-transients", 1), ("catalina-periodic", 8)):
        call, seconds = extraction(sample(name, stride)), []
        for count in (1, 2):
            with use_threads(count):
                seconds.append(best_time(call))
        one, two = seconds
        rows.append({"data": name, "one thread, s": one, "two, s": two, "speed-up": one / two})
    print_table(rows, digits=2)


def sets():
    """What the default set costs beside the `alerce` set."""
    rows = []
    for name, stride in (("ztf-transients", 4), ("catalina-periodic", 16), ("ztf-variables", 16)):
        curves = sample(name, stride)
        with use_threads(1):
            calls = (extraction(curves, each) for each in ("default", "alerce"))
            ours, theirs = (best_time(call, 2, time.process_time) for call in calls)
        rows.append({"data": name, "default / alerce": ours / theirs})
    print_table(rows, digits=2)


def long():
    rows, random = [], np.random.default_rng(0)
    for points, years in ((10_000, 30), (100_000, 30), (10_000, 0.1), (100_000, 0.1)):
        days = 50_000 + random.uniform(0, 365.25 * years, points)
        mag = 15 + 0.3 * np.sin(2 * np.pi * days / 0.61) + random.normal(0, 0.05, points)
        table = pl.DataFrame({"mjd": days, "mag": mag})
        curves = oddlight.read(table.with_columns(object_id=pl.lit("a"), mag_err=0.05))
        seconds = best_time(extraction(curves), 1, time.process_time)
        rows.append({"points": points, "years": float(years), "seconds": seconds})
    print_table(rows, digits=2)


def first_run():
    code = (
        "from oddlight.extraction import Recipe; from oddlight.simulate import simulate;"
        "import time; curves = simulate(5).curves; start = time.process_time();"
        "Recipe.for_curves(curves, feature_set='alerce').extract(curves);"
        "print(time.process_time() - start)"
    )
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for state in ("empty", "filled"):
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            seconds = subprocess.check_output([sys.executable, "-c", code], env=environment)
            rows.append({"cache": state, "first extraction, s": float(seconds)})
    print_table(rows, digits=1)


if __name__ == "__main__":
    parts = {"peers": peers, "threads": threads, "long": long, "sets": sets, "compile": first_run}
    for part in sys.argv[1:] or ["peers", "threads", "long"]:
        parts[part]()
