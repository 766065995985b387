"""Counting what an input holds, which decides its recipe."""

from collections import Counter

import polars as pl

from oddlight.curves import LightCurves


def census(curves: LightCurves) -> Counter[str]:
    """Counts that decide a recipe, and that add up over the parts of a large input.

    Parameters
    ----------
    curves : LightCurves

    Returns
    -------
    Counter
        "objects"; of those, how many state "difference", "apparent" or "both" as their photometry
        and how many are "unstated"; and "band:NAME", the good measurements in each band.
    """
    counts = Counter(objects=len(curves))
    if "photometry" in curves.objects.columns:
        kinds = curves.objects["photometry"].cast(pl.String).fill_null("unstated")
        counts.update(dict(kinds.value_counts().rows()))
    else:
        counts["unstated"] = len(curves)
    measured = pl.col("band").filter(pl.col("good") & (pl.col("kind") != "limit"))
    bands = curves.points.select(measured).to_series().value_counts()
    counts.update({f"band:{band}": count for band, count in bands.rows()})
    return counts


def band_counts(counts: Counter[str]) -> dict[str, int]:
    """From a `census`, the good measurements in each band."""
    return {key.removeprefix("band:"): n for key, n in counts.items() if key.startswith("band:")}
