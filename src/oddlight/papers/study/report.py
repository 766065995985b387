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
from oddlight.extraction import describe
from oddlight.outputs import REPORT
from oddlight.papers.document import (
    Block,
    Glossary,
    ImageBlock,
    Note,
    Section,
    TableBlock,
    write_document,
)
from oddlight.papers.provenance import AGN_PAPER, describe_detectors, describe_origin
from oddlight.papers.study import columns, plots
from oddlight.papers.study.control import CALIPER
from oddlight.papers.study.findings import EVERYONE, TOP, Findings
from oddlight.papers.study.sampling import DOES_NOT_EXPLAIN, FIRST_STAND_INS, STAND_INS
from oddlight.papers.style import COLOURS, paper_style, to_png
from oddlight.papers.wording import feature_labels

_FEATURES_DRAWN = 60
_CURVES_DRAWN = 24
_DRIVERS_LISTED = 15
_LABELS_PER_FIGURE = 4
_FEWEST_DRAWN = 3  # objects in a label; fewer have no distribution


@dataclass(frozen=True)
class _Drawn:
    name: str
    figure: Figure
    caption: str


Blocks = Iterator[Block | _Drawn]


def study_figures(findings: Findings) -> dict[str, Figure]:
    with paper_style():
        blocks = [block for _, _, step in _STEPS for block in step(findings)]
    return {block.name: block.figure for block in blocks if isinstance(block, _Drawn)}


def write_report(
    folder: Path, findings: Findings, info: Mapping[str, Any], figure_format: str
) -> None:
    """Write `report.html`, and each of its figures into `figures/`."""
    (folder / "figures").mkdir()

    def save(drawn: _Drawn) -> ImageBlock:
        path, png = folder / "figures" / f"{drawn.name}.{figure_format}", to_png(drawn.figure)
        if figure_format == "png":
            path.write_bytes(png)
        else:
            drawn.figure.savefig(path, dpi=300)
        return ImageBlock(png, f"{drawn.caption} (figures/{path.name})")

    unread = [f"Not read: {name}: {cause}" for name, cause in info["unread"].items()]
    detector = info["options"]["detector"]
    origin = describe_origin(info, AGN_PAPER)
    origin["Detector"] = f"{detector}. {describe_detectors([detector])[detector]}"
    drawn = {}
    with paper_style():  # the sections that wait for the other seeds are drawn last
        for key, _, step in sorted(_STEPS, key=lambda step: step[0] in _NEED_SEEDS):
            if key in _NEED_SEEDS:
                findings.finish()
            drawn[key] = [save(b) if isinstance(b, _Drawn) else b for b in step(findings)]
    sections = [Section("Input and method", [Glossary(origin)])]
    for key, heading, _ in _STEPS:
        notes = [*findings.notes.get(key, ()), *(unread if key == "sample" else ())]
        if notes or drawn[key]:
            sections.append(Section(heading, [*map(Note, notes), *drawn[key]]))
    sample = findings.sample
    subtitle = (
        f"{info['inputs']['input']}: {len(sample.ids):,} objects, {sample.labelled.sum():,} "
        f"labelled; {len(sample.names)} features"
    )
    write_document(folder / REPORT, title="Population study", subtitle=subtitle, sections=sections)


def _drawn_labels(findings: Findings) -> dict[str, np.ndarray]:
    """As many populations as there are colours: the groups, then the largest."""
    present = {
        name: own
        for name, own in findings.sample.populations.items()
        if own.sum() >= (1 if name in findings.focus else _FEWEST_DRAWN)
    } or {EVERYONE: np.ones(len(findings.sample.ids), bool)}
    ranked = sorted(present, key=lambda name: (name not in findings.focus, -present[name].sum()))
    return {name: own for name, own in present.items() if name in ranked[: len(COLOURS)]}


def _file_name(findings: Findings, figure: str, group: str) -> str:
    if group not in findings.sample.members:
        return figure
    # The number keeps apart groups whose names differ only in what a file name cannot hold.
    readable = re.sub(r"[^A-Za-z0-9]+", "-", group)[:40].strip("-")
    return f"{figure}-{list(findings.focus).index(group) + 1}-{readable}".rstrip("-")


def _table(rows: pl.DataFrame, caption: str, meanings: Mapping[str, str]) -> TableBlock:
    return TableBlock(rows, caption, meanings, percent=columns.SHARES)


def _described(findings: Findings, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(description=pl.col("feature").replace(findings.sample.readable))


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
    drawn = _drawn_labels(findings)
    if undrawn := [name for name in sample.populations if name not in drawn]:
        yield Note(f"Too small or too many to draw, and in the tables only: {', '.join(undrawn)}.")
    rates = tables["flag_rates"].join(tables["score_distributions"], "label", maintain_order="left")
    yield _table(rates, "Flag rates (flag_rates.csv).", columns.FLAG_RATES)
    if (shown := rates.filter(pl.col("label").is_in(list(drawn)))).height:
        figure = plots.rate_plot(shown, tables.get("matched_control"))
        yield _Drawn("flag-rates", figure, "Flag rates, with their 95% intervals.")
    caption = "Scores by label; the dashed line is the threshold."
    yield _Drawn("scores", plots.score_histograms(flags, drawn), caption)


def _control(findings: Findings) -> Blocks:
    if (rates := findings.tables.get("matched_control")) is None:
        return
    sample = findings.sample
    names = feature_labels([describe(column.name) for column in sample.matching])
    pool = "an object without that label" if sample.training.all() else "an unlabelled object"
    yield (
        "A label may be flagged more often only because its objects are brighter or better "
        f"sampled. So each is paired with {pool} that lies within {CALIPER} standard deviations "
        f"of it in {' and '.join(names)}. No control serves twice for one label; "
        "matched_pairs.csv lists them."
    )
    if findings.flags.is_error and not sample.training.all():
        yield (
            "The autoencoder learned from the controls and not from the labelled objects, which "
            "alone can raise a label's rate by a percentage point or two."
        )
    for name, column in zip(names, sample.matching, strict=True):
        medians = rates[f"median_{column.name}", f"control_median_{column.name}"].rows()
        cells = [None if own is None else f"{own:.4g} / {other:.4g}" for own, other in medians]
        rates = rates.with_columns(pl.Series(f"median {name}", cells, pl.String))
    meanings = dict.fromkeys(rates.columns[-len(names) :], columns.MATCHED_MEDIANS)
    caption = "Each label against its controls (matched_control.csv)."
    yield _table(rates, caption, columns.MATCHED_CONTROL | meanings)


def _stability(findings: Findings) -> Blocks:
    if (counts := findings.tables.get("stability")) is not None:
        yield (
            "The detector was trained once for each seed, each time with its own threshold. An "
            "object's stability, in scores.csv, is the share of the seeds that flag it."
        )
        yield _table(counts, "Flags over seeds (stability.csv).", columns.STABILITY)


def _sampling(findings: Findings) -> Blocks:
    if (counts := findings.tables.get("sampling_counts")) is not None:
        yield (
            f"Each flagged object has up to {STAND_INS} stand-ins: training objects of about its "
            "magnitude, whose measurements are moved onto its epochs, then measured and scored. "
            "If they are flagged too, its cadence, gaps or number of points suffice for a flag. "
            f"The test ends if none of the first {FIRST_STAND_INS} is. It says nothing about the "
            "object's photometry. sampling_test.csv has each object."
        )
        caption = "Whether sampling explains the flags (sampling_counts.csv)."
        yield _table(counts, caption, columns.SAMPLING_COUNTS)


def _features(findings: Findings) -> Blocks:
    sample, compared = findings.sample, findings.tables["feature_distributions"]
    order = np.argsort(-compared["ks"].cast(pl.Float64).fill_null(0).to_numpy(), kind="stable")
    sides = {"unlabelled": ~sample.labelled, "labelled": sample.labelled}
    sides = {name: side for name, side in sides.items() if side.any()}
    figure = plots.feature_histograms(sample, order[:_FEATURES_DRAWN].tolist(), sides)
    yield _Drawn("features", figure, "Feature distributions, the most different first.")
    listed = _described(findings, findings.tables["features"]).with_columns(compared["ks"])[order]
    yield _table(listed, "The detector's inputs (features.csv).", columns.FEATURES)


def _surrogate(findings: Findings) -> Blocks:
    if findings.predictions is None:
        return
    sample, tables = findings.sample, findings.tables
    labels = [name for name in _drawn_labels(findings) if name in sample.populations]
    yield (
        "A surrogate, a LightGBM model, learns to predict the detector's scores. Its SHAP values "
        "share each prediction out among the features, and so say how much each one raises or "
        "lowers a score. They can be trusted as far as its predictions can."
    )
    yield _table(tables["fidelity"], "The surrogate's fidelity (fidelity.csv).", columns.FIDELITY)
    figure = plots.fidelity_plot(findings.predictions, findings.flags)
    yield _Drawn("fidelity", figure, "The surrogate against the detector, on held-out objects.")
    for page, start in enumerate(range(0, len(labels), _LABELS_PER_FIGURE), 1):
        shown = labels[start : start + _LABELS_PER_FIGURE]
        caption = "The leading features of flagged and normal objects; grey ones lead in both."
        figure = plots.shap_bars(sample, tables["shap_importance"], shown)
        yield _Drawn(f"shap-{page}", figure, caption)
    readable = pl.col("flagged_only").list.eval(pl.element().replace(sample.readable))
    yield _table(
        tables["shap_overlap"].with_columns(readable.list.join("; ")),
        f"The top {TOP} features of flagged and normal objects (shap_overlap.csv).",
        columns.SHAP_OVERLAP,
    )


def _drivers(findings: Findings) -> Blocks:
    if (drivers := findings.tables.get("drivers")) is None:
        return
    yield "An object's driver is the feature whose SHAP value raises its score most."
    caption = "Flagged objects by category (driver_counts.csv)."
    yield _table(findings.tables["driver_counts"], caption, columns.DRIVER_COUNTS)
    for group, member in findings.focus.items():
        if (own := findings.sample.among(drivers, member)).height:
            caption = f"The strangest of {group}; drivers.csv has every flagged object."
            listed = own.head(_DRIVERS_LISTED).with_columns(driver="description")
            yield _table(listed, caption, columns.DRIVERS)
        if group in findings.colours:
            yield _Drawn(
                _file_name(findings, "colours", group),
                plots.colour_diagrams(findings, findings.colours[group]),
                f"Colours of {group}. The 1σ contour holds 68% of it.",
            )
            caption = "Flagged objects inside and outside that contour (colour_counts.csv)."
            yield _table(findings.rows_of("colour_counts", group), caption, columns.COLOUR_COUNTS)


def _groups(findings: Findings) -> Blocks:
    sample, flagged = findings.sample, findings.flags.flagged
    for group, member in findings.focus.items():
        if (selection := findings.rows_of("selection", group)).height:
            tail = sample.among(findings.tables["drivers"], member)["tail"]
            yield (
                f"{group}: of {len(tail):,} flagged objects, {tail.sum():,} are tail objects, "
                "whose driver lies outside the whole sample's central 90%. Each of the others "
                "names its leading tail feature: of the features that do lie outside, the one that "
                "raises its score most. Those are the candidates for a smaller set of features."
            )
            caption = f"{group}: leading tail features (selection.csv)."
            yield _table(_described(findings, selection), caption, columns.SELECTION)
            if (candidates := selection.filter(pl.col("non_tail") > 0)).height:
                yield _Drawn(
                    _file_name(findings, "leading-tail", group),
                    plots.leading_tail_bars(sample, candidates),
                    f"{group}: the candidate features; grey ones are not selected.",
                )
                shown = list(map(sample.names.index, candidates["feature"][:_FEATURES_DRAWN]))
                sides = {"normal": member & ~flagged, "flagged": member & flagged}
                yield _Drawn(
                    _file_name(findings, "candidate-features", group),
                    plots.feature_histograms(sample, shown, sides),
                    f"{group}: the distributions of the candidate features.",
                )
        if (classifiers := findings.rows_of("classifiers", group)).height:
            yield _table(
                classifiers,
                f"{group}: telling flagged from normal, over five folds (classifiers.csv). The "
                "features were selected on all the folds, as in the paper, which favours them.",
                columns.CLASSIFIERS,
            )


def _maps(findings: Findings) -> Blocks:
    for group in dict.fromkeys([EVERYONE, *findings.focus]):
        if maps := [drawn for drawn in findings.maps if drawn.group == group]:
            yield _Drawn(
                _file_name(findings, "tsne", group),
                plots.map_panels(findings.flags, maps, _drawn_labels(findings)),
                f"t-SNE of {len(maps[0].rows):,} objects of {group}: those with similar features "
                "lie close together. The axes and long distances have no meaning.",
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
        titles = {row["object_id"]: _title(row) for row in drawn[:_CURVES_DRAWN].to_dicts()}
        yield _Drawn(
            _file_name(findings, "light-curves", group),
            plots.light_curves(findings.curves, findings.photometry, titles),
            f"The strangest {len(titles)} of the {own.height:,} flagged objects of {group}, with "
            "their drivers. The lines are the mean and 2σ from it.",
        )


def _title(row: Mapping[str, Any]) -> str:
    if not row.get("description"):
        return ""
    verdict = "" if row["sampling"] in (None, DOES_NOT_EXPLAIN) else f"; sampling {row['sampling']}"
    return f"{row['description']} ({'tail' if row['tail'] else 'non-tail'}){verdict}"


_NEED_SEEDS = ("stability", "drivers")
_STEPS = (
    ("sample", "Flag rates", _rates),
    ("control", "Matched control", _control),
    ("stability", "Stability", _stability),
    ("sampling", "Sampling", _sampling),
    ("features", "Features", _features),
    ("surrogate", "What drives the score", _surrogate),
    ("drivers", "Drivers", _drivers),
    ("groups", "Groups", _groups),
    ("maps", "Maps", _maps),
    ("curves", "Light curves", _curves),
)
