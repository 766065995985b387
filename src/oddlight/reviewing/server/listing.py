"""Searching, filtering and ordering the list."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal

import polars as pl
import polars.selectors as cs
from pydantic import BaseModel, Field

from oddlight.curves import among
from oddlight.report.rows import LISTS, RowMaker, concern_kinds, label_agreement
from oddlight.reviewing.session import Review


class ListQuery(BaseModel):
    """The rows that a page wants. An empty filter passes everything, and a search ignores all.

    `concern` and `verdict` also take "any" and "none". Without an `offset`, the rows are those at
    the top, or those `around` an object.
    """

    list: Literal["candidates", "set_apart", "out_of_scope"] = "candidates"
    search: str = ""
    branch: str = ""
    class_name: str = Field("", alias="class")
    label: str = ""
    concern: str = ""
    verdict: str = ""
    like: str = ""
    where: str = ""
    order: Literal["learned", "rank"] = "learned"
    around: str | None = None
    offset: int | None = Field(None, ge=0, lt=2**31)
    limit: int = Field(60, ge=0, le=1000)


class Listing:
    """The list of one state of a run."""

    def __init__(self, review: Review, make_rows: RowMaker) -> None:
        self._review, self._make_rows = review, make_rows
        self._passing = lru_cache(4)(review.run.where)  # each new cut reads the features

    def passing(self, cuts: str | Iterable[str]) -> pl.DataFrame:
        """The scores that pass some cuts."""
        return self._passing(cuts if isinstance(cuts, str) else ", ".join(cuts))

    def page(self, query: ListQuery) -> dict[str, Any]:
        """The `rows` from `offset` on, their `total`, and the `totals` of every list.

        `judged` counts the objects that are left out only because they have a verdict.
        """
        review, verdicts = self._review, self._review.teaching_verdicts()
        scores, search = review.run.scores, query.search.strip().lower()
        if search:
            names = cs.matches("^(object_id|match_name)$").str.to_lowercase()
            named = pl.any_horizontal(names.str.contains(search, literal=True))
            found = scores.lazy().filter(named)
        else:
            found = self.passing(query.where).lazy().filter(True, *self._tests(query, verdicts))
        waiting = ~among(verdicts if query.verdict == "none" and not search else ())
        passing = found.select("rank", waiting=waiting, **LISTS).collect()
        matching = passing.filter("waiting")
        ranks = (matching if search else matching.filter(query.list))["rank"]
        learned = query.order == "learned" and query.verdict in ("", "none") and not search
        if learned:
            ranks = ranks.gather(review.learned_order(ranks))
        if (offset := query.offset) is None:
            place = self._place(query.around, ranks)
            offset = 0 if place < query.limit else place - query.limit // 3
        return {
            "totals": {name: matching[name].sum() for name in LISTS},
            "total": len(ranks),
            "judged": (passing[query.list] & ~passing["waiting"]).sum(),
            "offset": offset,
            "rows": self._make_rows(scores[ranks.slice(offset, query.limit) - 1]),
            "learned_from": len(verdicts) if learned else 0,
        }

    def _place(self, object_id: str | None, ranks: pl.Series) -> int:
        """Where an object is in the list, or would be by its rank; 0 if that cannot be said."""
        row = self._review.run.scores["object_id"].index_of(object_id) if object_id else None
        if row is None:
            return 0
        if ranks.is_sorted():
            return int((ranks <= row).sum())
        return ranks.index_of(row + 1) or 0

    def _tests(self, query: ListQuery, verdicts: dict[str, str]) -> Iterable[pl.Expr]:
        scores = self._review.run.scores
        for values, wanted in (
            (pl.col("branch"), query.branch),
            (pl.col("class"), query.class_name),
            (label_agreement(scores), query.label),
        ):
            if wanted:
                yield values == pl.lit(wanted)
        if query.like:
            yield among(self._make_rows.group(query.like))
        if query.concern in ("any", "none"):
            yield (pl.col("concerns").list.len() == 0) == (query.concern == "none")
        elif query.concern:
            yield concern_kinds(scores).list.contains(pl.lit(query.concern))
        if query.verdict not in ("", "none"):
            yield among([key for key, given in verdicts.items() if query.verdict in ("any", given)])
