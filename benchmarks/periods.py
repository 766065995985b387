"""How often `period` is the catalogue's, and what its confidence is worth.

python -m benchmarks.periods [tuning]

The search's settings were chosen on the half of each sample whose ids have an even CRC-32. This
reports on the other half, or with `tuning` on that one.
"""

import sys
import zlib
from dataclasses import replace

import polars as pl

import oddlight
from benchmarks.common import data_folder, print_table
from oddlight.extraction import Recipe
from oddlight.extraction.periods import WEAK_CONFIDENCE

PERIODIC = pl.col("period").is_not_null() & (pl.col("label") != "Periodic-Other")
THINNINGS = 5


def labelled(name, wanted, parity, stride=1):
    folder = data_folder() / name
    labels = pl.read_csv(
        folder / "labels.csv", infer_schema_length=None, schema_overrides={"object_id": pl.String}
    )
    half = [zlib.crc32(object_id.encode()) % 2 == parity for object_id in labels["object_id"]]
    labels = labels.filter(half).filter(wanted)[::stride]
    file = "detections.parquet" if name == "ztf-transients" else "photometry.parquet"
    return oddlight.read(folder / file).select(labels["object_id"]), labels


def thinned(curves, points, seed):
    order = pl.struct("object_id", "mjd").hash(seed).rank("ordinal").over("object_id", "band")
    return replace(curves, points=curves.points.filter(order <= points))


def measured(curves):
    recipe = Recipe.for_curves(curves, feature_set="alerce").for_columns(["Multiband_period"])
    table = recipe.extract(curves).table
    return table.select("object_id", "Multiband_period", "period_confidence", found="period")


def judged(curves, labels):
    """Objects that were skipped or given no period count as wrong."""
    tolerance = pl.when(pl.col("label") == "LPV").then(0.05).otherwise(0.01)

    def right(column, factor=1):
        return ((pl.col(column) / factor / pl.col("period") - 1).abs() < tolerance).fill_null(False)

    return labels.join(measured(curves), on="object_id", how="left").select(
        "label",
        "period_confidence",
        peak=right("Multiband_period"),
        right=right("found"),
        double=right("found", 2),
    )


def main(parity):
    variables, variable_labels = labelled("ztf-variables", PERIODIC, parity)
    results = {
        "catalina-periodic": judged(*labelled("catalina-periodic", PERIODIC, parity)),
        "stripe82": judged(*labelled("stripe82", PERIODIC, parity)),
        "ztf-variables, 40 points a band": pl.concat(
            judged(thinned(variables, 40, seed), variable_labels) for seed in range(THINNINGS)
        ),
        "ztf-variables, 15 points a band": pl.concat(
            judged(thinned(variables, 15, seed), variable_labels) for seed in range(THINNINGS)
        ),
        "ztf-variables, whole": judged(variables, variable_labels),
    }
    every = pl.concat(table.with_columns(data=pl.lit(name)) for name, table in results.items())
    shares = {
        "curves": pl.len(),
        "Multiband_period, %": 100 * pl.col("peak").mean(),
        "period, %": 100 * pl.col("right").mean(),
    }
    double = (100 * pl.col("double").mean()).alias("twice the catalogue's, %")
    by_data = every.group_by("data", maintain_order=True)
    print_table(by_data.agg(*(share.alias(name) for name, share in shares.items()), double), 1)
    print_table(
        results["catalina-periodic"].group_by("label").agg(**shares).sort("label"), digits=1
    )
    level = ((pl.col("period_confidence") / 0.3).floor() * 0.3).alias("confidence from")
    print_table(
        every.group_by(level).agg(**shares).sort("confidence from").drop("Multiband_period, %"), 1
    )

    rows = []
    for name, classes in (
        ("ztf-transients", ["SNIa", "SNIbc", "SNII", "SLSN"]),
        ("catalina-stochastic", ["AGN", "Blazar"]),
        ("stripe82", ["QSO"]),
    ):
        curves, _ = labelled(name, pl.col("label").is_in(classes), parity)
        confident = measured(curves)["period_confidence"].fill_null(0) >= WEAK_CONFIDENCE
        rows.append(
            {"not periodic": name, "curves": len(curves), "confident, %": 100 * confident.mean()}
        )
    print_table(rows, digits=1)


if __name__ == "__main__":
    main(parity=0 if sys.argv[1:] == ["tuning"] else 1)
