"""The report of `evaluate`."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from oddlight.extraction import describe
from oddlight.model.taxonomy import ONE_BRANCH
from oddlight.papers.document import (
    Block,
    Glossary,
    ImageBlock,
    Note,
    Section,
    TableBlock,
    write_document,
)
from oddlight.papers.evaluation.measures import EVERY_BRANCH
from oddlight.papers.provenance import ALERCE_PAPER, describe_detectors, describe_origin
from oddlight.papers.style import (
    COLOURS,
    legend_above,
    panels,
    paper_style,
    plain,
    to_png,
)
from oddlight.papers.wording import feature_labels

_CLASSES_DRAWN = 24
_CLASSES_PER_PANEL = 8
_BRANCH = {
    "branch": f"The classes that share a detector. “{EVERY_BRANCH}” is every class together.",
}
_CLASS = {
    "removed class": "The class that the detectors were not trained on.",
    "objects": "Its objects that were scored.",
    "normal objects": "The test objects of the branch's other classes, scored beside them.",
}
_SIGNIFICANCE = {
    "removed class": "The class that the detectors were not trained on, or the mean over classes.",
    "best": "The detector with the highest AUROC.",
    "next": "The one with the second highest.",
    "lead": "The difference between their AUROCs.",
    "p_value": "Student's two-sided t test over folds. The folds share their test objects, so it "
    "speaks of training again, not of drawing another sample.",
}
_FEATURES = {
    "feature": "The column's name.",
    "description": "What it measures.",
    "unit": "Its unit, if it has one.",
}


def write_report(path: Path, tables: Mapping[str, pl.DataFrame], info: Mapping[str, Any]) -> None:
    """Write the page from an evaluation's tables and its manifest."""
    options = info["options"]
    notes = [*info["notes"], *(f"Not read: {name}: {why}" for name, why in info["unread"].items())]
    if skipped := tables["skipped"].height:
        notes.append(f"{skipped:,} object(s) took no part; skipped.csv says why.")
    removed = "the test fifth of the removed class" if options["published"] else "the removed class"
    summary: list[Block] = [
        Glossary(describe_origin(info, ALERCE_PAPER)),
        "A fifth of each class is kept for testing. Each class is removed in turn, and a detector "
        f"learns from the rest of its branch, once for each of {options['folds']} folds. It then "
        f"scores the branch's other test objects together with {removed}.",
        "The AUROC, the area under the ROC curve, is the chance that a removed object outscores a "
        "normal one: 1 is perfect, 0.5 is chance, and less means that the class looks more "
        "ordinary than the others.",
        _comparison(tables["summary"], _BRANCH, "The mean over the removed classes (summary.csv)."),
        *map(Note, notes),
    ]
    sections = [
        Section("Summary", summary),
        Section("Detectors", [Glossary(describe_detectors(options["detectors"]))]),
    ]
    for (branch,), rows in tables["auroc"].group_by("branch", maintain_order=True):
        heading = "Classes" if branch == ONE_BRANCH else branch
        sections.append(Section(heading, _branch_blocks(branch, rows, tables)))
    features = list(map(describe, info["features"]))
    columns = (info["features"], feature_labels(features), [f.unit for f in features])
    listed = pl.DataFrame(dict(zip(_FEATURES, columns, strict=True)))
    sections.append(Section("Features", [TableBlock(listed, "The detectors' inputs.", _FEATURES)]))
    subtitle = (
        f"{info['inputs']['input']}: {info['objects']:,} labelled objects, {len(features)} features"
    )
    write_document(path, title="Leave-one-class-out test", subtitle=subtitle, sections=sections)


def _branch_blocks(
    branch: str, rows: pl.DataFrame, tables: Mapping[str, pl.DataFrame]
) -> list[Block]:
    drawn = rows["held_out"].unique(maintain_order=True).head(_CLASSES_DRAWN).to_list()
    with paper_style():
        points = to_png(_auroc_plot(rows, drawn))
        curves = to_png(_roc_plot(tables["scores"], drawn))
    named = rows.rename(dict(zip(("held_out", "n_held_out", "n_normal"), _CLASS, strict=True)))
    blocks: list[Block] = [
        _comparison(named, _CLASS, "Each removed class (auroc.csv)."),
        ImageBlock(points, "AUROC, with its standard deviation over folds. The line is chance."),
        ImageBlock(curves, "ROC curves, averaged over folds. The diagonal is chance."),
    ]
    if (contests := tables["significance"].filter(branch=branch)).height:
        contests = contests.with_columns(
            pl.col("held_out").fill_null("(mean)").alias("removed class")
        )
        caption = "The best detector against the next (significance.csv)."
        blocks.append(TableBlock(contests, caption, _SIGNIFICANCE))
    return blocks


def _comparison(rows: pl.DataFrame, keys: Mapping[str, str], caption: str) -> TableBlock:
    """A row for each value of the `keys`, and a column for each detector."""
    lines, bold = [], []
    for index, (values, results) in enumerate(rows.group_by(*keys, maintain_order=True)):
        cells = results.select("detector", "auroc", "auroc_std").rows()
        line = {detector: f"{mean:.3f} ± {spread:.3f}" for detector, mean, spread in cells}
        lines.append(dict(zip(keys, values, strict=True)) | line)
        bold.append((index, max(cells, key=lambda cell: cell[1])[0]))
    meaning = "That detector's AUROC ± its standard deviation over folds. The best is in bold."
    columns = {**keys, **dict.fromkeys(rows["detector"], meaning)}
    return TableBlock(pl.DataFrame(lines), caption, columns, bold=bold)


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
            style: dict[str, Any] = {"fmt": "o", "ms": 3.5, "color": COLOURS[index % len(COLOURS)]}
            handles.append(panel.errorbar(x, own["auroc"], own["auroc_std"], **style))
        panel.axhline(0.5, color="grey", lw=0.6, ls="--")
        panel.set_xticks(range(len(shown)), list(map(plain, shown)))
        panel.set(ylim=(0, 1.02), ylabel="AUROC", xlabel="removed class")
    legend_above(figure, handles, list(map(plain, detectors)))
    return figure


def _roc_plot(scores: pl.DataFrame, classes: list[str]) -> Figure:
    false_rate = np.linspace(0, 1, 201)
    figure, axes = panels(len(classes), 3 if len(classes) in (5, 6) else 4, 1.9)
    for held_out, panel in zip(classes, axes, strict=True):
        handles = {}
        fits = scores.filter(held_out=held_out).group_by("detector", maintain_order=True)
        for colour, ((detector,), own) in zip(cycle(COLOURS), fits, strict=False):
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
    legend_above(figure, list(handles.values()), list(map(plain, handles)))
    return figure
