"""`evaluate`: from inputs and labels to a folder of AUROCs."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from oddlight import io
from oddlight.curves import LightCurves
from oddlight.detectors import PAPER_DETECTORS
from oddlight.errors import OddlightError
from oddlight.execution.session import work_folder
from oddlight.execution.tables import measure, require_measured, select
from oddlight.execution.workspace import FolderWorkspace, digest
from oddlight.extraction import Recipe, model_columns, standardise_table
from oddlight.files import write_spreadsheet
from oddlight.model.scorers import check_detector
from oddlight.papers.evaluation import measures
from oddlight.papers.evaluation.protocol import plan_trials, run_trials
from oddlight.papers.results import check_folder, publishing
from oddlight.parallel import use_threads

MANIFEST = "evaluation.json"
TABLES = ("auroc", "summary", "significance", "folds", "skipped")
NO_LABEL = "has no label"

log = logging.getLogger("oddlight")


@dataclass(frozen=True)
class Evaluation:
    """How well each detector finds a class that it has never seen.

    Attributes
    ----------
    auroc
        `detector`, `held_out`, `auroc` and `auroc_std` over folds, with the objects counted.
    summary
        The mean over held-out classes, for each detector and branch.
    significance
        The best detector against the next, for each class and each branch.
    folds
        The AUROC of every fit.
    scores
        Every fit's score for each object that it was tested on.
    notes
        Why any class was not held out.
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


def evaluate(
    inputs: Any,
    output: str | Path | None = None,
    *,
    labels: Any,
    detectors: str | Sequence[str] = ("default", *PAPER_DETECTORS),
    feature_set: str = "default",
    catalog: Any = None,
    columns: Mapping[str, str] | None = None,
    folds: int = 5,
    report: bool = True,
    seed: int = 0,
    threads: int | None = None,
) -> Evaluation:
    """Remove each class in turn, train on the rest of its branch, and see whether it stands out.

    Parameters
    ----------
    inputs
        Light curves or a feature table, as `oddlight.find` takes them.
    output
        A folder for the tables and the report. An interrupted call resumes from it.
    labels
        The objects' classes. Objects without one take no part.
    detectors
        The names to compare; by default ours and the paper's six.
    folds
        The training part is cut into this many folds, and each fit leaves out one.
    """
    names = list(dict.fromkeys([detectors] if isinstance(detectors, str) else detectors))
    if not names or folds < 2:
        raise OddlightError("an evaluation takes at least one detector and two folds")
    for name in names:
        check_detector(name)
    folder = None if output is None else Path(output)
    check_folder(folder, MANIFEST, TABLES, [inputs, labels, catalog])
    known = io.read_labels(labels)
    extra = None if catalog is None else io.read_catalog(catalog)

    with work_folder(folder, is_run=True) as work, use_threads(threads):
        content = io.read_input(inputs, columns=columns)
        table, known, skipped = _labelled_features(content, known, extra, feature_set)
        features = table.columns[1:]
        trials, notes = plan_trials(known, folds, seed)
        for note in notes:
            log.info(note)
        scores = run_trials(
            table,
            trials,
            columns=features,
            detectors=names,
            seed=seed,
            workspace=FolderWorkspace.resume(work, digest(table, known, folds, seed)),
        )
        by_fold = measures.by_fold(scores)
        result = Evaluation(
            auroc=measures.by_class(by_fold),
            summary=measures.by_branch(by_fold),
            significance=measures.significance(by_fold),
            folds=by_fold,
            scores=scores,
            features=features,
            notes=notes,
            skipped=skipped,
            unread=dict(content.unread),
            report_path=folder / "report.html" if folder and report else None,
        )
        if folder:
            options = {"detectors": names, "feature_set": feature_set, "folds": folds, "seed": seed}
            _write(result, folder, {"options": options, "objects": known.height})
    return result


def _labelled_features(
    content: LightCurves | io.FeatureTable,
    labels: pl.DataFrame,
    catalog: pl.DataFrame | None,
    feature_set: str,
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The labelled objects' detector inputs, their labels, and every other object."""
    if isinstance(content, LightCurves):
        ids, recipe = content.ids, Recipe.for_curves(content, feature_set=feature_set)
        labels = io.match_labels(labels, content)
    else:
        ids, recipe = content.table["object_id"], None
        labels = io.match_labels(labels, ids)
    measured = measure(select(content, labels["object_id"]), recipe, catalog)
    require_measured(measured.table.height, measured.skipped.lazy(), "the labelled objects")
    table = standardise_table(measured.table).sort("object_id")
    unlabelled = ids.to_frame().join(labels, "object_id", how="anti")
    skipped = [content.skipped, measured.skipped, unlabelled.with_columns(reason=pl.lit(NO_LABEL))]
    used = [name for name in model_columns(table.columns, feature_set) if table[name].count()]
    return (
        table.select("object_id", *used),
        labels.join(table, "object_id", how="semi").sort("object_id"),
        pl.concat(skipped).sort("object_id"),
    )


def _write(result: Evaluation, folder: Path, info: dict[str, Any]) -> None:
    info |= {"features": result.features, "notes": result.notes, "unread": result.unread}
    with publishing(folder, MANIFEST, info) as scratch:
        for name in TABLES:
            write_spreadsheet(getattr(result, name), scratch / f"{name}.csv")
        result.scores.write_parquet(scratch / "held_out_scores.parquet")
        if result.report_path:
            from oddlight.papers.evaluation.report import write_evaluation

            write_evaluation(
                scratch / "report.html",
                auroc=result.auroc,
                summary=result.summary,
                significance=result.significance,
                scores=result.scores,
                info=info | {"skipped": result.skipped.height},
            )
