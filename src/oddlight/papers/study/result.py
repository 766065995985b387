"""What `study` returns, and the folder that it writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from oddlight import progress
from oddlight.files import write_spreadsheet
from oddlight.outputs import ResultFolder
from oddlight.papers.study.findings import Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_FORMATS = ("png", "pdf", "svg")
_TABLES = (
    "flag_rates", "scores", "score_distributions", "stability", "matched_control", "matched_pairs",
    "features", "feature_distributions", "fidelity", "shap_values", "shap_importance",
    "shap_overlap", "sampling_test", "sampling_counts", "drivers", "driver_counts", "selection",
    "classifiers", "colour_counts", "maps", "skipped",
)  # fmt: skip
_FIGURES = ("flag-rates", "scores", "features", "fidelity", "colours", "tsne", "light-curves")
_NUMBERED = ("shap", "leading-tail", "candidate-features", "colours", "tsne", "light-curves")


def study_files(figure_format: str | None) -> list[str]:
    """The files that a study may write, as globs; figures only if they have a format."""
    stems = (*_FIGURES, *(f"{name}-[0-9]*" for name in _NUMBERED)) if figure_format else ()
    return [*(f"{t}.csv" for t in _TABLES), *(f"figures/{s}.{figure_format}" for s in stems)]


@dataclass(frozen=True)
class Study:
    """What a study found.

    Attributes
    ----------
    flag_rates : polars.DataFrame
        `label`, `total`, `flagged`, their `fraction`, and its 95% Wilson interval from
        `fraction_low` to `fraction_high`.
    tables : dict of str to polars.DataFrame
        Every table, under its CSV file's name. A step that could not run has none.
    features : list of str
        The detector's inputs.
    cutoff : float
        The score above which an object is flagged.
    notes : list of str
        What was left out or could not be done, and why.
    unread : dict
        The cause for each file that could not be read.
    report_path : pathlib.Path or None
        The report, if one was written.
    """

    flag_rates: pl.DataFrame
    tables: dict[str, pl.DataFrame] = field(repr=False)
    features: list[str] = field(repr=False)
    cutoff: float
    notes: list[str]
    unread: dict[str, str]
    report_path: Path | None
    _findings: Findings = field(repr=False)

    @classmethod
    def from_findings(
        cls, findings: Findings, unread: dict[str, str], report_path: Path | None
    ) -> Self:
        """The result of a finished analysis."""
        tables, notes = findings.tables, list(chain(*findings.notes.values()))
        names, cutoff = findings.sample.names, findings.flags.cutoff
        return cls(
            tables["flag_rates"], tables, names, cutoff, notes, unread, report_path, findings
        )

    @property
    def scores(self) -> pl.DataFrame:
        """Every object, strangest first.

        The columns are `object_id`, `score`, `p_value`, `flagged`, `labels`, `trained_on`, and
        `stability`: the share of the seeds that flag it.
        """
        return self.tables["scores"]

    @property
    def skipped(self) -> pl.DataFrame:
        """`object_id` and `reason`, for each object that took no part."""
        return self.tables["skipped"]

    def figures(self) -> "dict[str, Figure]":
        """Draw the report's figures, to restyle or save.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            Under the names of their files, without the suffix.
        """
        from oddlight.papers.study.report import study_figures

        return study_figures(self._findings)


def write_study(
    result: Study, folder: ResultFolder, info: Mapping[str, Any], figure_format: str
) -> None:
    """Write the tables, the report if `result` names one, and a manifest that holds `info`."""
    info = {**info, "cutoff": result.cutoff, "notes": result.notes, "unread": result.unread}
    with folder.publishing(info) as scratch:
        if result.report_path:
            from oddlight.papers.study.report import write_report

            with progress.task("Drawing the report"):
                write_report(scratch, result._findings, info, figure_format)
        result._findings.finish()
        for name, table in result.tables.items():
            write_spreadsheet(table, scratch / f"{name}.csv")
