"""The report of `evaluate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from oddlight.papers.document import Note, Plot, Section, Table, write_document
from oddlight.papers.style import COLOURS, legend_above, panels, paper_style, plain, to_png

_CLASSES_DRAWN = 24
_CLASSES_PER_PANEL = 8


def write_evaluation(
    path: Path,
    *,
    auroc: pl.DataFrame,
    summary: pl.DataFrame,
    significance: pl.DataFrame,
    scores: pl.DataFrame,
    info: Mapping[str, Any],
) -> None:
    folds = info["options"]["folds"]
    notes = [*info["notes"], *(f"Not read: {name}: {why}" for name, why in info["unread"].items())]
    if info["skipped"]:
        notes.append(f"{info['skipped']:,} objects took no part; skipped.csv says why.")
    sections = [
        Section(
            "Summary",
            [
                "Each class is removed in turn, and a detector learns from the rest of its branch. "
                "The AUROC is the chance that a removed object outscores a normal test object: 1 "
                "is perfect, 0.5 is chance, and less means that the class looks more ordinary "
                "than the others.",
                _comparison(summary, "branch", f"Mean AUROC ± its spread over {folds} folds."),
                *map(Note, notes),
            ],
        )
    ]
    for (branch,), rows in auroc.group_by("branch", maintain_order=True):
        drawn = rows["held_out"].unique(maintain_order=True).head(_CLASSES_DRAWN).to_list()
        with paper_style():
            bars, curves = to_png(_auroc_plot(rows, drawn)), to_png(_roc_plot(scores, drawn))
        blocks: list[Any] = [
            _comparison(rows, "held_out", "AUROC for each removed class; the best is in bold."),
            Plot(bars, "AUROC, with the standard deviation over folds."),
            Plot(curves, "ROC curves, averaged over folds."),
        ]
        if (contests := significance.filter(branch=branch)).height:
            named = contests.drop("branch").with_columns(pl.col("held_out").fill_null("(mean)"))
            caption = (
                "The best detector against the next, by Student's t test over folds. The folds "
                "share their test objects, so this speaks of retraining, not of another sample."
            )
            blocks.append(Table(named, caption))
        sections.append(Section("Classes" if branch == "all" else branch, blocks))
    sections.append(Section("Features", [", ".join(info["features"])]))
    subtitle = f"{info['objects']:,} labelled objects, {len(info['features'])} features"
    write_document(path, title="Leave-one-class-out test", subtitle=subtitle, sections=sections)


def _comparison(rows: pl.DataFrame, by: str, caption: str) -> Table:
    """A row for each value of `by`, and a column for each detector."""
    lines, bold = [], []
    for index, ((name,), results) in enumerate(rows.group_by(by, maintain_order=True)):
        cells = results.select("detector", "auroc", "auroc_std").rows()
        counted = {"objects": results["n_held_out"][0]} if by == "held_out" else {}
        line = {detector: f"{mean:.3f} ± {spread:.3f}" for detector, mean, spread in cells}
        lines.append({by.replace("_", " "): name, **counted, **line})
        bold.append((index, max(cells, key=lambda cell: cell[1])[0]))
    return Table(pl.DataFrame(lines), caption, bold)


def _auroc_plot(rows: pl.DataFrame, classes: list[str]) -> Figure:
    detectors = rows["detector"].unique(maintain_order=True).to_list()
    starts = range(0, len(classes), _CLASSES_PER_PANEL)
    figure, axes = panels(len(starts), 1, 2.4)
    for start, panel in zip(starts, axes, strict=True):
        shown = classes[start : start + _CLASSES_PER_PANEL]
        handles = []
        for index, detector in enumerate(detectors):
            own = rows.filter(pl.col("held_out").is_in(shown), detector=detector)
            x = np.arange(len(shown)) + 0.7 * ((index + 0.5) / len(detectors) - 0.5)
            style: dict[str, Any] = {"fmt": "o", "ms": 3.5, "color": COLOURS[index]}
            handles.append(panel.errorbar(x, own["auroc"], own["auroc_std"], **style))
        panel.axhline(0.5, color="grey", lw=0.6, ls="--")
        panel.set_xticks(range(len(shown)), list(map(plain, shown)))
        panel.set(ylim=(0, 1.02), ylabel="AUROC", xlabel="removed class")
    legend_above(figure, handles, detectors)
    return figure


def _roc_plot(scores: pl.DataFrame, classes: list[str]) -> Figure:
    false_rate = np.linspace(0, 1, 201)
    figure, axes = panels(len(classes), 3 if len(classes) in (5, 6) else 4, 1.9)
    for held_out, panel in zip(classes, axes, strict=True):
        handles = {}
        fits = scores.filter(held_out=held_out).group_by("detector", maintain_order=True)
        for colour, ((detector,), own) in zip(COLOURS, fits, strict=False):
            found = []
            for fold in own.partition_by("fold"):
                score, removed = fold["score"].to_numpy(), (fold["label"] == held_out).to_numpy()
                cuts = np.quantile(score[~removed], 1 - false_rate)
                found.append(1 - np.searchsorted(np.sort(score[removed]), cuts) / removed.sum())
            (handles[detector],) = panel.plot(false_rate, np.mean(found, axis=0), color=colour)
        panel.plot([0, 1], [0, 1], color="grey", lw=0.6, ls="--")
        panel.set(title=plain(held_out), xlim=(0, 1), ylim=(0, 1.02))
    figure.supxlabel("share of normal objects flagged", fontsize=8)
    figure.supylabel("share of the class found", fontsize=8)
    legend_above(figure, list(handles.values()), list(handles))
    return figure
