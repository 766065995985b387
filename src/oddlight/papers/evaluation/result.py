"""What `evaluate` returns, and the folder that it writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl

from oddlight.files import write_spreadsheet
from oddlight.outputs import REPORT, ResultFolder
from oddlight.papers.evaluation import measures

TABLES = ("auroc", "summary", "significance", "folds", "skipped")
SCORES = "held_out_scores.parquet"
FILES = (*(f"{name}.csv" for name in TABLES), SCORES)


@dataclass(frozen=True)
class Evaluation:
    """How well each detector finds a class that it has never seen.

    Attributes
    ----------
    auroc : polars.DataFrame
        For each `detector` and `held_out` class: the mean `auroc` and its standard deviation over
        folds, `auroc_std`; the `branch`; and the objects scored, `n_held_out` and `n_normal`.
    summary : polars.DataFrame
        The mean over held-out classes, for each `detector` and `branch`.
    significance : polars.DataFrame
        The `best` detector against the `next`, with its `lead` and a `p_value`, for each class
        and, where `held_out` is null, each branch.
    folds : polars.DataFrame
        The AUROC of every fit.
    scores : polars.DataFrame
        Every fit's score for each object that it was tested on. Higher is stranger.
    features : list of str
        The detectors' inputs.
    notes : list of str
        Which classes were left out or not held out, and why.
    skipped : polars.DataFrame
        `object_id` and `reason`, for each object that took no part.
    unread : dict
        The cause for each file that could not be read.
    report_path : pathlib.Path or None
        The report, if one was written.
    """

    auroc: pl.DataFrame
    summary: pl.DataFrame
    significance: pl.DataFrame = field(repr=False)
    folds: pl.DataFrame = field(repr=False)
    scores: pl.DataFrame = field(repr=False)
    features: list[str] = field(repr=False)
    notes: list[str]
    skipped: pl.DataFrame = field(repr=False)
    unread: dict[str, str]
    report_path: Path | None

    @classmethod
    def from_scores(cls, scores: pl.DataFrame, **rest: Any) -> Self:
        """Compute the AUROCs from held-out `scores`; `rest` are the attributes after that one."""
        folds = measures.by_fold(scores)
        summaries = measures.by_class(folds), measures.by_branch(folds)
        return cls(*summaries, measures.significance(folds), folds, scores, **rest)


def write_evaluation(result: Evaluation, folder: ResultFolder, info: Mapping[str, Any]) -> None:
    """Write the tables, the report if `result` names one, and a manifest that holds `info`."""
    info = {**info, "features": result.features, "notes": result.notes, "unread": result.unread}
    with folder.publishing(info) as scratch:
        for name in TABLES:
            write_spreadsheet(getattr(result, name), scratch / f"{name}.csv")
        result.scores.write_parquet(scratch / SCORES)
        if result.report_path:
            from oddlight.papers.evaluation.report import write_report

            tables = {name: getattr(result, name) for name in (*TABLES, "scores")}
            write_report(scratch / REPORT, tables, info)
