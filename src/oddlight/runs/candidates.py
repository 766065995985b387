"""The short list: the top of the ranking, and the top of each predicted class."""

import polars as pl

PER_CLASS = 10
AT_LEAST = 100
AT_MOST = 1_000
CLEAN = ~(pl.col("set_apart") | pl.col("out_of_scope"))


def choose_candidates(scores: pl.DataFrame) -> pl.DataFrame:
    """The candidates among ranked scores, with `class_rank` for the top ten of each class.

    As in Pérez-Carrasco et al. (2023), a class's list leaves out objects whose most probable
    class lies outside their most probable branch.
    """
    listed = pl.col("class").is_not_null() & pl.col("branch_agrees").fill_null(True)
    place_in_class = pl.when(listed).then(listed.cum_sum().over("class"))
    place = pl.int_range(pl.len())
    return (
        scores.lazy()
        .filter(CLEAN)
        .with_columns(class_rank=pl.when(place_in_class <= PER_CLASS).then(place_in_class))
        .filter(
            (place < AT_LEAST)
            | (pl.col("flagged") & (place < AT_MOST))
            | pl.col("class_rank").is_not_null()
        )
        .collect()
    )


def candidate_sheet(
    candidates: pl.DataFrame, explanations: pl.DataFrame, features: pl.DataFrame
) -> pl.DataFrame:
    """The candidates as a person wants them in a spreadsheet."""
    reasons = (
        explanations.join(candidates, on="object_id", how="semi", maintain_order="left")
        .group_by("object_id")
        .agg(reasons=pl.col("sentence").head(3))
    )
    facts = [name for name in ("n_points", "time_span", "period") if name in features.columns]
    sheet = candidates.join(features.select("object_id", *facts), on="object_id", how="left").join(
        reasons, on="object_id", how="left"
    )
    order = ["object_id", "rank", "score", "p_value", "flagged", "branch", "class"]
    order += ["class_probability", "class_rank", "ra", "dec", *facts, "reasons", "concerns"]
    return sheet.select(name for name in order if name in sheet.columns).sort("rank")
