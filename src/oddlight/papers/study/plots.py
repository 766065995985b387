"""The figures of a study. Each is drawn inside `paper_style`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from oddlight.curves import LightCurves, PhotometryKind
from oddlight.papers.study.findings import TOP, ColourPlane, Embedding, Findings, Flags, StudySample
from oddlight.papers.style import (
    COLOURS,
    FLAGGED,
    NORMAL,
    QUIET,
    legend_above,
    log_axis,
    panels,
    plain,
    short_number,
    wrapped,
)

_BINS = 30
_BARS = 30
_KEY_BELOW: dict[str, Any] = {
    "loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 2, "fontsize": 6.5,
    "markerscale": 1.6, "columnspacing": 0.6, "handletextpad": 0.1,
}  # fmt: skip


def _axis_name(sample: StudySample, column: int, width: int = 36) -> str:
    feature = sample.features[column]
    unit = f" ({feature.unit})" if feature.unit else ""
    return wrapped(sample.readable[feature.name] + unit, width)


def _score_name(flags: Flags) -> str:
    return "reconstruction error" if flags.is_error else "score"


def rate_plot(rates: pl.DataFrame, controls: pl.DataFrame | None) -> Figure:
    """Each label's flag rate with its interval, above that of its matched controls."""
    figure, (panel,) = panels(1, 1, 0.6 + 0.28 * rates.height)
    series = {"the label": (rates, "fraction", FLAGGED)}
    if controls is not None:
        aligned = rates.select("label").join(controls, "label", "left", maintain_order="left")
        if (aligned["pairs"] < aligned["total"]).any():
            series["its objects that have a control"] = aligned, "fraction", COLOURS[4]
        series["their controls"] = aligned, "control", NORMAL
    handles, shifts = [], 0.22 * ((len(series) - 1) / 2 - np.arange(len(series)))
    for shift, (table, name, colour) in zip(shifts, series.values(), strict=True):
        share, low, high = (
            100 * table[name, f"{name}_low", f"{name}_high"].cast(pl.Float64).to_numpy().T
        )
        y, bars = shift - np.arange(rates.height), abs(np.array([low, high]) - share)
        handles.append(panel.errorbar(share, y, xerr=bars, fmt="o", ms=3.5, color=colour))
    panel.set_yticks(-np.arange(rates.height), list(map(plain, rates["label"])))
    panel.set(xlabel="flagged (%)", xlim=(0, None), ylim=(0.5 - rates.height, 0.5))
    legend_above(figure, handles, list(series))
    return figure


def score_histograms(flags: Flags, populations: Mapping[str, np.ndarray]) -> Figure:
    per_row = 2 if len(populations) in (2, 4) else 3
    figure, axes = panels(len(populations), per_row, 1.7, (0.55, 0.4, 0.25))
    score = np.maximum(flags.score, 1e-12) if flags.is_error else flags.score
    low, high = np.quantile(score, [0.0005, 0.9995])
    spaced = np.geomspace if flags.is_error else np.linspace
    edges = spaced(low, max(high, flags.cutoff) + 1e-6, 2 * _BINS)
    for panel, (label, member) in zip(axes, populations.items(), strict=True):
        clipped = score.clip(edges[0], edges[-1])
        normal = np.histogram(clipped[member & ~flags.flagged], edges)[0]
        panel.stairs(np.histogram(clipped[member], edges)[0], edges, fill=True, color=FLAGGED)
        panel.stairs(normal, edges, fill=True, color=NORMAL)
        panel.axvline(flags.cutoff, color="black", lw=0.7, ls="--")
        panel.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        title = f"{plain(label)}: {flags.flagged[member].mean():.1%} flagged"
        panel.set_title(title, y=1)
        panel.set(xlabel=_score_name(flags), ylabel="objects")
        if flags.is_error:
            panel.set_xscale("log")
            log_axis(panel.xaxis, 6)
    legend_above(figure, axes[0].patches[::-1], ["normal", "flagged"])
    return figure


def feature_histograms(
    sample: StudySample, columns: Sequence[int], sides: Mapping[str, np.ndarray]
) -> Figure:
    """Each feature's central 98% as a density, in two sets of objects."""
    figure, axes = panels(len(columns), 5 if len(columns) > 8 else 4, 1.2, (0.2, 0.56, 0.03))
    handles = {}
    for panel, column in zip(axes, columns, strict=True):
        values = sample.X[:, column]
        present = np.isfinite(values) & np.any(list(sides.values()), axis=0)
        low, middle, high = np.quantile(values[present], [0.01, 0.5, 0.99])
        is_log = low > 0 and high > 30 * middle
        margin = 0 if high - low > 1e-6 * abs(middle) else 0.1 * abs(middle) or 0.5
        edges = (np.geomspace if is_log else np.linspace)(low - margin, high + margin, _BINS + 1)
        for (name, side), colour, fill in zip(
            sides.items(), (QUIET, FLAGGED), (True, False), strict=False
        ):
            share = np.histogram(values[side & present], edges)[0] / max((side & present).sum(), 1)
            handles[name] = panel.stairs(share, edges, color=colour, fill=fill, lw=0.9 * (not fill))
        if is_log:
            panel.set_xscale("log")
            log_axis(panel.xaxis, 3)
        else:
            panel.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
            panel.xaxis.set_major_formatter(short_number)
        panel.tick_params(axis="x", labelsize=6)
        panel.yaxis.set_visible(False)
        panel.spines["left"].set_visible(False)
        panel.set_xlabel(_axis_name(sample, column, 26), fontsize=6.5)
    legend_above(figure, list(handles.values()), list(handles))
    return figure


def fidelity_plot(predictions: np.ndarray, flags: Flags) -> Figure:
    figure, (panel,) = panels(1, 2, 2.6)
    actual, predicted = predictions
    panel.scatter(actual, predicted, s=4, color=NORMAL, alpha=0.5, lw=0, rasterized=True)
    ends = [predictions.min(), predictions.max()]
    panel.plot(ends, ends, color="black", lw=0.6, ls="--")
    name = "log₁₀ reconstruction error" if flags.is_error else "score"
    panel.set(xlabel=name, ylabel="the surrogate's prediction")
    return figure


def _ranked_bars(panel: Axes, names: Sequence[str], values: Any, colours: Sequence[str]) -> None:
    panel.barh(-np.arange(len(names)), values, color=colours)
    style: dict[str, Any] = {"ha": "right", "va": "center", "fontsize": 6.5, "linespacing": 0.85}
    for place, name in enumerate(names):
        panel.text(-0.02, -place, wrapped(name, 42), transform=panel.get_yaxis_transform(), **style)
    panel.yaxis.set_visible(False)
    panel.margins(y=0.02)


def shap_bars(sample: StudySample, importances: pl.DataFrame, labels: Sequence[str]) -> Figure:
    """For each label, the top features of its flagged objects beside those of its normal ones."""
    figure, axes = panels(
        2 * len(labels), 2, 0.65 + 0.17 * min(TOP, len(sample.names)), (2.15, 0.42, 0.23)
    )
    for label, left, right in zip(labels, axes[::2], axes[1::2], strict=True):
        top = importances.filter(pl.col("rank") <= TOP, pl.col("objects") != "all", label=label)
        right.sharex(left)
        for panel, kind, colour in ((left, "flagged", FLAGGED), (right, "normal", NORMAL)):
            own, other = top.filter(objects=kind), top.filter(pl.col("objects") != kind)
            shared = own["feature"].is_in(other["feature"].implode())
            colours = [QUIET if both else colour for both in shared]
            names = [sample.readable[name] for name in own["feature"]]
            _ranked_bars(panel, names, own["mean_abs_shap"], colours)
            title = f"{plain(label)}, {kind}" + ("" if own.height else ": none")
            panel.set_title(title, y=1, loc="right")
            panel.set_xlabel("mean |SHAP value|", fontsize=7)
            panel.locator_params(axis="x", nbins=3)
    return figure


def leading_tail_bars(sample: StudySample, candidates: pl.DataFrame) -> Figure:
    top = candidates.head(_BARS)
    figure, (panel,) = panels(1, 1, 0.45 + 0.19 * top.height, (2.15, 0.42, 0))
    names = [sample.readable[name] for name in top["feature"]]
    colours = [FLAGGED if selected else QUIET for selected in top["selected"]]
    _ranked_bars(panel, names, top["non_tail"], colours)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.set_xlabel("non-tail objects with this leading tail feature")
    return figure


def colour_diagrams(findings: Findings, planes: Sequence[ColourPlane]) -> Figure:
    sample, drivers = findings.sample, findings.tables["drivers"]
    tail = sample.mask(drivers.filter("tail")["object_id"])
    kinds: dict[str, tuple[np.ndarray, dict[str, Any]]] = {
        "normal": (~findings.flags.flagged, {"color": QUIET, "s": 4}),
        "non-tail": (findings.flags.flagged & ~tail, {"color": NORMAL, "s": 12}),
        "tail": (tail, {"color": FLAGGED, "s": 14, "marker": "^"}),
    }
    figure, axes = panels(len(planes), 2 if len(planes) in (2, 4) else 3, 2.2)
    angle = np.linspace(0, 2 * np.pi, 100)
    handles: dict[str, Any] = {}
    for panel, plane in zip(axes, planes, strict=True):
        points = sample.X[plane.rows][:, [plane.x, plane.y]]
        for name, (own, style) in kinds.items():
            handles[name] = panel.scatter(
                *points[own[plane.rows]].T, lw=0, rasterized=True, **style
            )
        variances, directions = np.linalg.eigh(plane.shape)
        ring = directions * np.sqrt(variances.clip(0)) @ [np.cos(angle), np.sin(angle)]
        (handles["1σ"],) = panel.plot(*(ring + plane.centre[:, None]), color="black", lw=0.8)
        panel.set_xlabel(_axis_name(sample, plane.x))
        panel.set_ylabel(_axis_name(sample, plane.y))
    legend_above(figure, list(handles.values()), list(handles))
    return figure


def map_panels(
    flags: Flags, maps: Sequence[Embedding], populations: Mapping[str, np.ndarray]
) -> Figure:
    """A row for each map: by flag, by label and by score. Small labels lie over large ones."""
    figure, axes = panels(3 * len(maps), 3, 2.6)
    for index, drawn in enumerate(maps):
        by_flag, by_label, by_score = axes[3 * index : 3 * index + 3]
        dots: dict[str, Any] = {"s": 5 if len(drawn.rows) > 400 else 12, "lw": 0}
        flagged, score = flags.flagged[drawn.rows], flags.score[drawn.rows]
        by_flag.scatter(*drawn.places[~flagged].T, color=QUIET, **dots)
        by_flag.scatter(*drawn.places[flagged].T, color=FLAGGED, **dots)
        keys = {by_flag: list(zip(by_flag.collections, ("normal", "flagged"), strict=True))}
        keys[by_label] = []
        for colour, (label, member) in zip(COLOURS, populations.items(), strict=False):
            if (own := member[drawn.rows]).any():
                layer = 2 - member.mean()
                points = by_label.scatter(*drawn.places[own].T, color=colour, zorder=layer, **dots)
                keys[by_label].append((points, plain(label)))
        order = np.argsort(score)
        is_log = flags.is_error and score.min() > 0
        norm = (LogNorm if is_log else Normalize)(*np.quantile(score, [0.01, 0.99]))
        x, y = drawn.places[order].T
        shaded = by_score.scatter(x, y, c=score[order], norm=norm, **dots)
        scale = by_score.inset_axes((0.1, -0.07, 0.8, 0.035))
        figure.colorbar(shaded, scale, orientation="horizontal", label=_score_name(flags))
        if is_log:
            log_axis(scale.xaxis, 4)
        for panel, key in keys.items():
            panel.legend([dot for dot, _ in key], [name for _, name in key], **_KEY_BELOW)
        for panel, title in ((by_flag, "flag"), (by_label, "label"), (by_score, "score")):
            panel.set(xticks=[], yticks=[], title=f"{drawn.features} features, by {title}")
            panel.spines[:].set(visible=True, color=QUIET)
    return figure


def light_curves(curves: LightCurves, kind: PhotometryKind, titles: Mapping[str, str]) -> Figure:
    """The curves that `titles` names, with each band's mean and 2σ lines."""
    curves = curves.select(titles)
    points, ids = curves.photometry(kind), curves.ids.to_list()
    figure, axes = panels(len(titles), 3, 1.75, (0.55, 0.36, 0.38))
    handles = {}
    for place, (panel, (name, title)) in enumerate(zip(axes, titles.items(), strict=True)):
        first = ids.index(name) * points.n_bands
        for index, band in enumerate(curves.bands):
            own = slice(*points.offsets[first + index : first + index + 2])
            if not len(mag := points.mag[own]):
                continue
            colour, time, err = COLOURS[index % len(COLOURS)], points.time[own], points.err[own]
            # One broken line draws the error bars far sooner than `errorbar` does.
            bars = np.column_stack([mag - err, mag + err, np.nan * mag]).ravel()
            panel.plot(np.repeat(time, 3), bars, color=colour, lw=0.4)
            (handles[plain(band)],) = panel.plot(time, mag, "o", ms=1.8, color=colour)
            for sigmas in (-2, 0, 2):
                level = mag.mean() + sigmas * mag.std()
                panel.axhline(level, color=colour, lw=0.6, ls="--" if sigmas else "-")
        panel.invert_yaxis()
        panel.locator_params(nbins=3)
        panel.set_title(f"{plain(name)}\n{wrapped(title, 42)}".strip(), fontsize=6.5, y=1, pad=3)
        if place % 3 == 0:
            panel.set_ylabel("magnitude")
        if place >= len(titles) - 3:
            panel.set_xlabel("MJD")
    if len(handles) > 1:
        legend_above(figure, list(handles.values()), list(handles))
    return figure
