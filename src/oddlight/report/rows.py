"""The page's lists, and their rows."""

from typing import Any

import polars as pl
import polars.selectors as cs

from oddlight.runs import Run
from oddlight.runs.candidates import CLEAN

LISTS = {
    "candidates": CLEAN,
    "set_apart": pl.col("set_apart") & ~pl.col("out_of_scope"),
    "out_of_scope": pl.col("out_of_scope"),
}
# The columns of the scores that have a place of their own on the page. The rest are context.
ROW_COLUMNS = (
    *("object_id", "rank", "score", "p_value", "flagged", "branch", "class", "class_probability"),
    *("concerns", "concern_mjds", "label", "ra", "dec", "last_mjd", "last_mag", "last_band"),
    *("rising", "match_name", "match_type", "match_arcsec", "unlike_type"),
)
_UNSHOWN = ("set_apart", "out_of_scope", "branch_agrees", "concern_codes")
_MAX_MARKS = 300  # points marked for one concern; a dense curve may have thousands


def concern_kinds(scores: pl.DataFrame) -> pl.Expr:
    """Each object's concern codes; in a run that has none, the sentences without their numbers."""
    if "concern_codes" in scores.columns:
        return pl.col("concern_codes").fill_null([])
    return pl.col("concerns").list.eval(pl.element().str.replace_all(r"\d[\d.,]*\d|\d", "…"))


def label_agreement(scores: pl.DataFrame) -> pl.Expr:
    """Whether the user's label "agrees" with the predicted class, "differs", or is "none"."""
    if "label" not in scores.columns:
        return pl.lit(None, pl.String)
    label, predicted = (
        pl.col(name).cast(pl.String).str.to_lowercase().str.replace_all(r"[\s_-]", "")
        for name in ("label", "class")
    )
    return (
        pl.when(label.is_null())
        .then(pl.lit("none"))
        .when(pl.col("class_probability").is_not_null())  # a population is no prediction
        .then(pl.when(label == predicted).then(pl.lit("agrees")).otherwise(pl.lit("differs")))
    )


def with_few_marks(scores: pl.DataFrame) -> pl.DataFrame:
    """The scores with each concern's times thinned to what a plot can mark."""
    if scores.schema.get("concern_mjds") != pl.List(pl.List(pl.Float64)):
        return scores
    step = pl.element().list.len() // _MAX_MARKS + 1
    return scores.with_columns(
        pl.col("concern_mjds").list.eval(pl.element().list.gather_every(step))
    )


def context_columns(scores: pl.DataFrame) -> list[str]:
    """The columns that came with the alerts or the catalogue."""
    plain = scores.head(0).select(cs.numeric() | cs.string() | cs.boolean()).columns
    return [name for name in plain if name not in (*ROW_COLUMNS, *_UNSHOWN)]


class RowMaker:
    """Turns rows of a run's scores into the rows that the page lists.

    Attributes
    ----------
    candidates : polars.DataFrame
        The run's candidates, which are chosen once.
    """

    def __init__(self, run: Run) -> None:
        self.candidates = run.candidates
        self._groups = self.candidates.select(cs.matches("^(object_id|like|n_like)$"))
        headlines = run.explanations.select(cs.matches("^(object_id|headline)$"))
        self._headlines = headlines.unique("object_id", keep="first")

    def __call__(self, scores: pl.DataFrame) -> list[dict[str, Any]]:
        """One dictionary for each row of `scores`, without the values that are missing."""
        rows = with_few_marks(scores).select(
            cs.by_name(ROW_COLUMNS, require_all=False),
            list=pl.coalesce(pl.when(test).then(pl.lit(name)) for name, test in LISTS.items()),
            kinds=concern_kinds(scores),
            label_agreement=label_agreement(scores),
        )
        for more in (self._groups, self._headlines):
            rows = rows.join(more, "object_id", "left", maintain_order="left")
        precise = cs.matches("^(ra|dec|last_mjd)$") & cs.float()
        return records(
            rows.with_columns(precise.round(5), (cs.float() - precise).round_sig_figs(4))
        )

    def group(self, leader: str) -> list[str]:
        """The ids of a candidate and its look-alikes."""
        like = self._groups.get_column("like", default=pl.Series([None] * self._groups.height))
        return [leader, *self._groups["object_id"].filter(like.cast(pl.String) == leader)]


def records(table: pl.DataFrame) -> list[dict[str, Any]]:
    """The rows as dictionaries, without the values that are null or not finite."""
    finite = table.with_columns(pl.when(cs.float().is_finite()).then(cs.float()).name.keep())
    return [{k: v for k, v in row.items() if v is not None} for row in finite.iter_rows(named=True)]
