"""The page's lists, and their rows."""

from typing import Any

import polars as pl

from oddlight.runs.candidates import CLEAN

LISTS = {
    "candidates": CLEAN,
    "set_apart": pl.col("set_apart") & ~pl.col("out_of_scope"),
    "out_of_scope": pl.col("out_of_scope"),
}


def concern_kinds() -> pl.Expr:
    """Each object's concerns without their numbers, so that like sentences fall together."""
    return pl.col("concerns").list.eval(pl.element().str.replace_all(r"\d[\d.,]*\d|\d", "…"))


def list_rows(scores: pl.DataFrame) -> list[dict[str, Any]]:
    """Rows of the scores as the page's list wants them."""
    place = pl.coalesce(pl.when(test).then(pl.lit(name)) for name, test in LISTS.items())
    rows = scores.with_columns(list=place, kinds=concern_kinds())
    return rows.drop("set_apart", "out_of_scope").fill_nan(None).to_dicts()
