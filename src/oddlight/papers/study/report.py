"""The report of `study`: its sections, and its figures as files."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from oddlight.curves import among
from oddlight.papers.document import Note, Plot, Section, Table, write_document
from oddlight.papers.study import plots
from oddlight.papers.study.findings import EVERYONE, TOP, Findings
from oddlight.papers.style import COLOURS, paper_style, to_png

_FEATURES_DRAWN = 60
_CURVES_DRAWN = 24
_DRIVERS_LISTED = 15
_LABELS_PER_FIGURE = 4


@dataclass(frozen=True)
class _Drawn:
    name: str
    figure: Figure
    caption: str


Blocks = Iterator[str | Note | Table | _Drawn]


def study_figures(findings: Findings) -> dict[str, Figure]:
    with paper_style():
        blocks = [block for _, _, step in _STEPS for block in step(findings)]
    return {block.name: block.figure for block in blocks if isinstance(block, _Drawn)}


def write_study(
    folder: Path, findings: Findings, info: Mapping[str, Any], figure_format: str
) -> None:
    """Write `report.html`, and each of its figures into `figures/`."""
    (folder / "figures").mkdir()

    def save(drawn: _Drawn) -> Plot:
        path, png = folder / "figures" / f"{drawn.name}.{figure_format}", to_png(drawn.figure)
        if figure_format == "png":
            path.write_bytes(png)
        else:
            drawn.figure.savefig(path, dpi=300)
        return Plot(png, f"{drawn.caption} (figures/{path.name})")

    unread = [f"Not read: {name}: {cause}" for name, cause in info["unread"].items()]
    sections = []
    with paper_style():
        for key, heading, step in _STEPS:
            notes = [*findings.notes.get(key, ()), *(unread if key == "sample" else ())]
            blocks = [save(b) if isinstance(b, _Drawn) else b for b in step(findings)]
            if notes or blocks:
                sections.append(Section(heading, [*map(Note, notes), *blocks]))
    sample = findings.sample
    subtitle = (
        f"{len(sample.ids):,} objects, {sample.labelled.sum():,} labelled; "
        f"{len(sample.names)} features; detector {info['options']['detector']}"
    )
    write_document(
        folder / "report.html", title="Population study", subtitle=subtitle, sections=sections
    )


def _drawn_labels(findings: Findings) -> dict[str, np.ndarray]:
    """As many populations as there are colours: the groups, then the largest."""
    present = {name: own for name, own in findings.sample.populations.items() if own.any()}
    ranked = sorted(present, key=lambda name: (name not in findings.focus, -present[name].sum()))
    return {name: own for name, own in present.items() if name in ranked[: len(COLOURS)]}


def _file_name(findings: Findings, figure: str, group: str) -> str:
    if group not in findings.sample.members:
        return figure
    # The number keeps apart groups whose names differ only in what a file name cannot hold.
    readable = re.sub(r"[^A-Za-z0-9]+", "-", group)[:40].strip("-")
    return f"{figure}-{list(findings.focus).index(group) + 1}-{readable}".rstrip("-")


def _rates(findings: Findings) -> Blocks:
    sample, flags, tables = findings.sample, findings.flags, findings.tables
    who = "objects" if sample.training.all() else "unlabelled objects"
    yield (
        f"The detector learned from {sample.training.sum():,} {who}, and never saw a label. An "
        f"object is flagged above a score of {flags.cutoff:.3g}, as "
        f"{flags.flagged[sample.training].mean():.1%} of those are."
    )
    if skipped := tables["skipped"].height:
        yield Note(f"{skipped:,} object(s) took no part; skipped.csv says why.")
    rates = tables["flag_rates"].join(tables["score_distributions"], "label", maintain_order="left")
    yield Table(rates, "Flag rates and percentiles of the score. An object counts in each label.")
    figure = plots.score_histograms(flags, _drawn_labels(findings))
    yield _Drawn("scores", figure, "Scores by label; the dashed line is the threshold.")


def _features(findings: Findings) -> Blocks:
    sample, compared = findings.sample, findings.tables["feature_distributions"]
    order = np.argsort(-compared["ks"].cast(pl.Float64).fill_null(0).to_numpy(), kind="stable")
    sides = {"unlabelled": ~sample.labelled, "labelled": sample.labelled}
    sides = {name: side for name, side in sides.items() if side.any()}
    figure = plots.feature_histograms(sample, order[:_FEATURES_DRAWN].tolist(), sides)
    yield _Drawn("features", figure, "Feature distributions, the most different first.")
    listed = findings.tables["features"].with_columns(compared["ks"])[order]
    yield Table(listed, "The features; ks is the largest gap between the two distributions.")


def _surrogate(findings: Findings) -> Blocks:
    if findings.imitation is None:
        return
    tables, labels = findings.tables, list(_drawn_labels(findings))
    yield (
        "A LightGBM model imitates the detector, and its SHAP values say how much each feature "
        "moves each score. They can be trusted as far as the imitation holds."
    )
    yield Table(tables["fidelity"], "Fidelity on objects that the surrogate did not see.")
    figure = plots.imitation_plot(findings.imitation, findings.flags)
    yield _Drawn("fidelity", figure, "The surrogate against the detector, on those objects.")
    for page, start in enumerate(range(0, len(labels), _LABELS_PER_FIGURE), 1):
        shown = labels[start : start + _LABELS_PER_FIGURE]
        caption = "The leading features of flagged and normal objects; grey ones lead in both."
        yield _Drawn(f"shap-{page}", plots.shap_bars(tables["shap_importance"], shown), caption)
    overlap = tables["shap_overlap"].with_columns(pl.col("flagged_only").list.join(", "))
    yield Table(overlap, f"How many of the top {TOP} the flagged and the normal objects share.")


def _groups(findings: Findings) -> Blocks:
    sample, flagged = findings.sample, findings.flags.flagged
    for group, member in findings.focus.items():
        if (selection := findings.rows_of("selection", group)).height:
            tail = sample.among(findings.tables["drivers"], member)["tail"]
            yield (
                f"{group}: of {len(tail):,} flagged objects, {tail.sum():,} are tail objects: "
                "their most influential feature lies outside the whole sample's central 90%. "
                "An object's leading tail feature is the most influential one that does."
            )
            name = _file_name(findings, "leading-tail", group)
            yield _Drawn(name, plots.leading_tail_bars(selection), f"{group}: leading features.")
            yield Table(selection, f"{group}: Kolmogorov-Smirnov tests, flagged against normal.")
            columns = [sample.names.index(name) for name in selection["feature"][:_FEATURES_DRAWN]]
            sides = {"normal": member & ~flagged, "flagged": member & flagged}
            yield _Drawn(
                _file_name(findings, "candidate-features", group),
                plots.feature_histograms(sample, columns, sides),
                f"{group}: the distributions of those features.",
            )
        if (classifiers := findings.rows_of("classifiers", group)).height:
            yield Table(
                classifiers,
                f"{group}: flagged against normal, over five folds. The features were selected "
                "on all the folds, as in the paper, which flatters them a little.",
            )


def _drivers(findings: Findings) -> Blocks:
    if (drivers := findings.tables.get("drivers")) is None:
        return
    yield (
        "An object's driver is the feature that raises its score most. The category belongs to "
        "that feature and says what to suspect, not what happened: look at the light curve."
    )
    yield Table(findings.tables["driver_counts"], "Flagged objects by their driver's category.")
    for group, member in findings.focus.items():
        if (own := findings.sample.among(drivers, member)).height:
            caption = f"The strangest of {group}; drivers.csv has every flagged object."
            yield Table(own.head(_DRIVERS_LISTED), caption)
        if group in findings.colours:
            yield _Drawn(
                _file_name(findings, "colours", group),
                plots.colour_diagrams(findings, findings.colours[group]),
                f"Colours of {group}. The 1σ contour holds 68% of it.",
            )
            counts = findings.rows_of("colour_counts", group)
            yield Table(counts, "Flagged objects inside and outside that contour.")


def _maps(findings: Findings) -> Blocks:
    for group in dict.fromkeys([EVERYONE, *findings.focus]):
        if maps := [drawn for drawn in findings.maps if drawn.group == group]:
            yield _Drawn(
                _file_name(findings, "tsne", group),
                plots.map_panels(findings.flags, maps, _drawn_labels(findings)),
                f"t-SNE of {len(maps[0].rows):,} objects of {group}. Only nearness has meaning.",
            )


def _curves(findings: Findings) -> Blocks:
    if findings.curves is None:
        yield Note("There are no light curves to draw; add them with --curves.")
        return
    flagged = findings.tables.get("drivers", findings.tables["scores"].filter("flagged"))
    for group, member in findings.focus.items():
        own = findings.sample.among(flagged, member)
        drawn = own.filter(among(findings.curves.ids))
        if drawn.is_empty():
            yield Note(f"None of the {own.height} flagged objects of {group} has a light curve.")
            continue
        drawn = drawn.head(_CURVES_DRAWN)
        yield _Drawn(
            _file_name(findings, "light-curves", group),
            plots.light_curves(findings.curves, drawn),
            f"The strangest {drawn.height} of the {own.height:,} flagged objects of {group}, with "
            "their drivers. The lines are the mean and 2σ from it.",
        )


_STEPS = (
    ("sample", "Flag rates", _rates),
    ("features", "Features", _features),
    ("surrogate", "What drives the score", _surrogate),
    ("groups", "Groups", _groups),
    ("drivers", "Drivers", _drivers),
    ("maps", "Maps", _maps),
    ("curves", "Light curves", _curves),
)
