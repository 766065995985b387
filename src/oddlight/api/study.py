"""`study`: from inputs and labels to a folder of tables, figures and a report."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from oddlight import io, progress
from oddlight.errors import OddlightError
from oddlight.execution.session import work_folder
from oddlight.execution.tables import load_features
from oddlight.files import write_spreadsheet
from oddlight.model.scorers import check_detector
from oddlight.papers.results import check_folder, publishing
from oddlight.papers.study.analysis import TABLES, analyse
from oddlight.papers.study.findings import Findings
from oddlight.papers.study.flags import flag
from oddlight.papers.study.sample import Choices, build_sample, read_feature_info
from oddlight.parallel import use_threads

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MANIFEST = "study.json"
FIGURE_FORMATS = ("png", "pdf", "svg")

log = logging.getLogger("oddlight")


@dataclass(frozen=True)
class Study:
    """What a study found.

    Attributes
    ----------
    flag_rates
        `label`, `total`, `flagged` and `fraction`.
    tables
        Every table, under its CSV file's name. A step that could not run has none.
    cutoff
        The score above which an object is flagged.
    notes
        What was left out or could not be done, and why.
    """

    flag_rates: pl.DataFrame
    tables: dict[str, pl.DataFrame] = field(repr=False)
    features: list[str] = field(repr=False)
    cutoff: float
    notes: list[str]
    unread: dict[str, str]
    report_path: Path | None
    _findings: Findings = field(repr=False)

    @property
    def scores(self) -> pl.DataFrame:
        """Every object's score, flag and labels, strangest first."""
        return self.tables["scores"]

    @property
    def skipped(self) -> pl.DataFrame:
        return self.tables["skipped"]

    def figures(self) -> "dict[str, Figure]":
        """The report's figures by name, as Matplotlib figures to restyle or save."""
        from oddlight.papers.study.report import study_figures

        return study_figures(self._findings)


def study(
    inputs: Any,
    output: str | Path | None = None,
    *,
    labels: Any,
    groups: str | Sequence[str] = (),
    feature_set: str | None = None,
    detector: str = "agn-ae",
    catalog: Any = None,
    features: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    feature_info: Any = None,
    curves: Any = None,
    columns: Mapping[str, str] | None = None,
    min_points: int = 27,
    threshold: float = 0.05,
    figure_format: str = "png",
    report: bool = True,
    seed: int = 0,
    threads: int | None = None,
) -> Study:
    """Learn from the unlabelled objects, then see which labels are flagged, and why.

    Parameters
    ----------
    inputs
        Light curves, measured with `feature_set` ("agn" by default), or a feature table.
    output
        A folder for the tables, the figures and the report.
    labels
        They serve only to interpret. An object may have several.
    groups
        The labels to examine closely.
    features, exclude
        The only features to use, or those to leave out.
    feature_info
        A table with `feature`, and any of `unit`, `category` and `description`.
    curves
        Light curves to plot, when `inputs` is a feature table.
    threshold
        The share of the training objects to flag.
    """
    check_detector(detector)
    if not 0 < threshold < 1:
        raise OddlightError(f"the threshold must lie between 0 and 1, not {threshold}")
    if figure_format not in FIGURE_FORMATS:
        raise OddlightError(f"figures are saved as png, pdf or svg, not {figure_format!r}")
    folder = None if output is None else Path(output)
    check_folder(folder, MANIFEST, TABLES, [inputs, labels, catalog, feature_info, curves])
    known, groups = io.read_labels(labels, overlapping=True), _listed(groups)
    _check_groups(groups, known["label"].unique().sort().to_list())
    described = {} if feature_info is None else read_feature_info(feature_info)

    with work_folder(folder, is_run=True), use_threads(threads):
        plotted = None if curves is None else io.read(curves, columns=columns)
        loaded = load_features(
            inputs, feature_set=feature_set or "agn", catalog=catalog, columns=columns
        )
        measured_set = loaded.recipe.feature_set if loaded.recipe else feature_set
        choices = Choices(measured_set, _listed(features), _listed(exclude), described, min_points)
        notes: list[str] = []
        sample, skipped = build_sample(loaded, known, choices, notes)
        _check_groups(groups, list(sample.members))
        for line in (*notes, f"Features ({len(sample.names)}): {', '.join(sample.names)}"):
            log.info(line)
        flags = flag(sample, detector=detector, threshold=threshold, seed=seed)
        findings = Findings(sample, flags, plotted or loaded.curves, notes={"sample": notes})
        findings.tables["skipped"] = skipped
        analyse(findings, groups, seed)

        result = Study(
            flag_rates=findings.tables["flag_rates"],
            tables=findings.tables,
            features=sample.names,
            cutoff=flags.cutoff,
            notes=[note for step in findings.notes.values() for note in step],
            unread=loaded.unread | (plotted.unread if plotted else {}),
            report_path=folder / "report.html" if folder and report else None,
            _findings=findings,
        )
        for note in result.notes[len(notes) :]:
            log.info(note)
        if folder:
            options: dict[str, Any] = {"detector": detector, "feature_set": measured_set}
            options |= {
                "threshold": threshold,
                "groups": groups,
                "min_points": min_points,
                "seed": seed,
            }
            _write(result, folder, {"options": options, "dropped": loaded.dropped}, figure_format)
    return result


def _listed(names: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names))


def _check_groups(groups: list[str], labels: list[str]) -> None:
    for group in groups:
        if group not in labels:
            listed = ", ".join(labels[:30])
            raise OddlightError(f"no object is labelled {group!r}; the labels are {listed}")


def _write(result: Study, folder: Path, info: dict[str, Any], figure_format: str) -> None:
    info |= {"cutoff": result.cutoff, "notes": result.notes, "unread": result.unread}
    with publishing(folder, MANIFEST, info) as scratch:
        for name, table in result.tables.items():
            write_spreadsheet(table, scratch / f"{name}.csv")
        if result.report_path:
            from oddlight.papers.study.report import write_study

            with progress.task("Drawing the report"):
                write_study(scratch, result._findings, info, figure_format)
