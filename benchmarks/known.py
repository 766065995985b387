"""Matching with known objects: speed against Astropy, and how often a type is contradicted.

python -m benchmarks.known         speed
python -m benchmarks.known types   real objects of known type
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from astropy.coordinates import SkyCoord

import oddlight
from benchmarks.common import data_folder, print_table
from oddlight.context.known import KnownObjects
from oddlight.context.known_types import known_type, unlike_type
from oddlight.extraction import Recipe
from oddlight.vetting import believable_periods

CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter
CASES = [  # rows, objects, format, and whether Astropy finishes within seconds
    (60_000, 1_000, "parquet", True),
    (10_000_000, 100_000, "parquet", True),
    (10_000_000, 100_000, "csv", False),
    (20_000, 1_000, "sexagesimal.csv", True),
    (10_000_000, 100_000, "sexagesimal.csv", False),
]
TYPED = ("ztf-alerts", "ztf-variables", "ztf-pulsators", "ztf-agn", "catalina-periodic", "ztf-bts")


def sexagesimal(angle):
    hundredths = (angle.abs() * 360_000).round().cast(pl.Int64)
    parts = hundredths // 360_000, hundredths // 6_000 % 60, hundredths % 6_000 / 100
    return pl.format(
        "{}{}:{}:{}", pl.when(angle < 0).then(pl.lit("-")).otherwise(pl.lit("")), *parts
    )


def write_case(rows, objects, path):
    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(0, 360, rows), np.degrees(np.arcsin(rng.uniform(-1, 1, rows)))
    table = pl.DataFrame({"ra": ra.round(6), "dec": dec.round(6)}).with_columns(
        name=pl.format("V{}", pl.int_range(rows)), type=pl.lit("EW")
    )
    near = table.head(objects).select("ra", pl.col("dec") * (1 - 1e-5), object_id="name")
    if "sexagesimal" in path.name:
        table = table.with_columns(
            ra=sexagesimal(pl.col("ra") / 15), dec=sexagesimal(pl.col("dec"))
        )
    (table.write_csv if path.suffix == ".csv" else table.write_parquet)(path)
    return near


def with_astropy(path, objects):
    """Read with Polars, which is faster than Astropy's own readers."""
    table = (pl.read_csv if path.suffix == ".csv" else pl.read_parquet)(path)
    unit = ("hourangle", "deg") if "sexagesimal" in path.name else "deg"
    theirs = SkyCoord(table["ra"].to_numpy(), table["dec"].to_numpy(), unit=unit)
    ours = SkyCoord(objects["ra"].to_numpy(), objects["dec"].to_numpy(), unit="deg")
    nearest, apart, _ = ours.match_to_catalog_sky(theirs)
    return np.where(apart.arcsec <= 2, table["name"].gather(nearest), None).tolist()


def speed():
    results = []
    for rows, count, form, has_peer in CASES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"known.{form}"
            objects = write_case(rows, count, path)
            start = CLOCK()
            names = KnownObjects(path).match(objects)["match_name"].to_list()
            result = {"rows": rows, "objects": count, "file": form, "seconds": CLOCK() - start}
            if has_peer:
                start = CLOCK()
                result["same"] = with_astropy(path, objects) == names
                result["Astropy"] = CLOCK() - start
                result["ratio"] = result["Astropy"] / result["seconds"]
        results.append(result)
    print_table(results, 2)


def types():
    results = []
    for name in TYPED:
        labels = pl.read_csv(data_folder() / name / "labels.csv", infer_schema=False)
        labels = labels.filter(pl.Series([bool(known_type(label)) for label in labels["label"]]))
        curves = oddlight.read(data_folder() / name / "photometry.parquet")
        curves = curves.select(labels["object_id"])
        table = Recipe.for_curves(curves).extract(curves).table
        table = table.join(labels.select("object_id", match_type="label"), "object_id")
        for listed in ("own type", "RRAB", "EA", "QSO") if name == "ztf-bts" else ["own type"]:
            rows = table if listed == "own type" else table.with_columns(match_type=pl.lit(listed))
            found = unlike_type(rows, curves, believable_periods(rows)).count()
            results.append({"data": name, "listed as": listed, "of": rows.height, "unlike": found})
    print_table(results)


if __name__ == "__main__":
    types() if "types" in sys.argv else speed()
