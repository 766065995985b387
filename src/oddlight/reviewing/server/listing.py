"""Searching, filtering and ordering the list."""

from functools import lru_cache
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel, Field

from oddlight.curves import among
from oddlight.report.rows import LISTS, concern_kinds, list_rows
from oddlight.reviewing.session import Review


class Query(BaseModel):
    """An empty filter passes everything. `concern` and `verdict` also take "any" and "none"."""

    list: Literal["candidates", "set_apart", "out_of_scope"] = "candidates"
    search: str = ""
    branch: str = ""
    class_name: str = Field("", alias="class")
    concern: str = ""
    verdict: str = ""
    where: str = ""
    order: Literal["learned", "rank"] = "learned"
    offset: int = Field(0, ge=0, lt=2**31)
    limit: int = Field(60, ge=0, le=1000)


class Listing:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._passing = lru_cache(4)(review.run.where)  # each new cut reads the features

    def page(self, query: Query) -> dict[str, Any]:
        review, verdicts = self._review, self._review.teaching_verdicts()
        matching = self._passing(query.where).lazy().filter(*_tests(query, verdicts))
        if query.concern not in ("", "any", "none"):
            matching = matching.filter(concern_kinds().list.contains(pl.lit(query.concern)))
        ranks = matching.select("rank").collect().to_series()
        learned = query.order == "learned" and query.verdict in ("", "none")
        if learned:
            ranks = ranks.gather(review.learned_order(ranks))
        rows = review.run.scores[ranks.slice(query.offset, query.limit) - 1]
        return {
            "total": len(ranks),
            "rows": list_rows(rows),
            "learned_from": len(verdicts) if learned else 0,
        }


def _tests(query: Query, verdicts: dict[str, str]) -> list[pl.Expr]:
    if search := query.search.strip().lower():  # an object is found wherever it is
        tests = [pl.col("object_id").str.to_lowercase().str.contains(search, literal=True)]
    else:
        tests = [LISTS[query.list]]
    for column, wanted in (("branch", query.branch), ("class", query.class_name)):
        if wanted:
            tests.append(pl.col(column) == pl.lit(wanted))
    if query.concern:
        tests.append((pl.col("concerns").list.len() == 0) == (query.concern == "none"))
    if query.verdict == "none" and not search:
        tests.append(~among(verdicts))
    elif query.verdict not in ("", "none"):
        tests.append(among([k for k, given in verdicts.items() if query.verdict in ("any", given)]))
    return tests
