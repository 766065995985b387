"""The figures of a study. Each is drawn inside `paper_style`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from oddlight.curves import LightCurves
from oddlight.extraction import Feature
from oddlight.papers.study.findings import TOP, ColourPlane, Findings, Flags, Map, Sample
from oddlight.papers.style import COLOURS, FLAGGED, NORMAL, QUIET, legend_above, panels, plain

_BINS = 30
_KEY_BELOW: dict[str, Any] = {
    "loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 2, "fontsize": 6.5,
    "markerscale": 1.6, "columnspacing": 0.6, "handletextpad": 0.1,
}  # fmt: skip


def _axis_name(feature: Feature) -> str:
    return plain(feature.name) + (f" ({plain(feature.unit)})" if feature.unit else "")


def _score_name(flags: Flags) -> str:
    return "reconstruction error" if flags.is_error else "score"


def score_histograms(flags: Flags, populations: Mapping[str, np.ndarray]) -> Figure:
    figure, axes = panels(len(populations), 2 if len(populations) in (2, 4) else 3, 1.6)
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
        panel.set(title=title, xscale="log" if flags.is_error else "linear")
    figure.supxlabel(_score_name(flags), fontsize=8)
    figure.supylabel("objects", fontsize=8)
    return figure


def feature_histograms(
    sample: Sample, columns: Sequence[int], sides: Mapping[str, np.ndarray]
) -> Figure:
    """Each feature's central 98% as a density, in two sets of objects."""
    figure, axes = panels(len(columns), 5 if len(columns) > 8 else 4, 1.05)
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
            panel.xaxis.set_major_locator(LogLocator(numticks=3))
            panel.minorticks_off()
        else:
            panel.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
            panel.xaxis.set_major_formatter("{x:.4g}")
        panel.set_yticks([])
        panel.spines["left"].set_visible(False)
        panel.set_xlabel(_axis_name(sample.features[column]), fontsize=6.5, labelpad=1)
    legend_above(figure, list(handles.values()), list(handles))
    return figure


def imitation_plot(imitation: np.ndarray, flags: Flags) -> Figure:
    figure, (panel,) = panels(1, 2, 2.6)
    panel.scatter(imitation[0], imitation[1], s=4, color=NORMAL, alpha=0.5, lw=0, rasterized=True)
    ends = [imitation.min(), imitation.max()]
    panel.plot(ends, ends, color="black", lw=0.6, ls="--")
    name = r"$\log_{10}$ reconstruction error" if flags.is_error else "score"
    panel.set(xlabel=name, ylabel="the surrogate's prediction")
    return figure


def _ranked_bars(panel: Axes, names: Sequence[str], values: Any, **style: Any) -> Any:
    bars = panel.barh(-np.arange(len(names)), values, **style)
    panel.set_yticks(-np.arange(len(names)), list(map(plain, names)))
    panel.tick_params(axis="y", length=0)
    panel.margins(y=0.02)
    return bars


def shap_bars(importances: pl.DataFrame, labels: Sequence[str]) -> Figure:
    """For each label, the top features of its flagged objects beside those of its normal ones."""
    figure, axes = panels(2 * len(labels), 2, 0.6 + 0.12 * min(TOP, importances["rank"].n_unique()))
    for label, left, right in zip(labels, axes[::2], axes[1::2], strict=True):
        top = importances.filter(pl.col("rank") <= TOP, pl.col("objects") != "all", label=label)
        right.sharex(left)
        for panel, kind, colour in ((left, "flagged", FLAGGED), (right, "normal", NORMAL)):
            own, other = top.filter(objects=kind), top.filter(pl.col("objects") != kind)
            shared = own["feature"].is_in(other["feature"].implode())
            colours = [QUIET if both else colour for both in shared]
            _ranked_bars(panel, own["feature"].to_list(), own["mean_abs_shap"], color=colours)
            panel.set_title(f"{plain(label)}, {kind}" + ("" if own.height else ": none"))
    figure.supxlabel("mean |SHAP value|", fontsize=8)
    return figure


def leading_tail_bars(selection: pl.DataFrame) -> Figure:
    top = selection.head(30)
    figure, (panel,) = panels(1, 2, 0.8 + 0.14 * top.height)
    names = top["feature"].to_list()
    tail = _ranked_bars(panel, names, top["tail"], color=FLAGGED)
    other = _ranked_bars(panel, names, top["non_tail"], left=top["tail"], color=NORMAL)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.set_xlabel("flagged objects with this leading tail feature")
    legend_above(figure, [tail, other], ["tail", "non-tail"])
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
        panel.set_xlabel(_axis_name(sample.features[plane.x]))
        panel.set_ylabel(_axis_name(sample.features[plane.y]))
    legend_above(figure, list(handles.values()), list(handles))
    return figure


def map_panels(flags: Flags, maps: Sequence[Map], populations: Mapping[str, np.ndarray]) -> Figure:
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
        scale.minorticks_off()
        for panel, key in keys.items():
            panel.legend([dot for dot, _ in key], [name for _, name in key], **_KEY_BELOW)
        for panel, title in ((by_flag, "flag"), (by_label, "label"), (by_score, "score")):
            panel.set(xticks=[], yticks=[], title=f"{drawn.features} features, by {title}")
            panel.spines[:].set(visible=True, color=QUIET)
    return figure


def light_curves(curves: LightCurves, objects: pl.DataFrame) -> Figure:
    """The curves of `objects`, with each band's mean and 2σ lines; `driver` goes in the titles."""
    curves = curves.select(objects["object_id"])
    points = curves.photometry()
    figure, axes = panels(objects.height, 3, 1.65)
    handles = {}
    for panel, row in zip(axes, objects.iter_rows(named=True), strict=True):
        first = curves.ids.to_list().index(row["object_id"]) * points.n_bands
        for index, band in enumerate(curves.bands):
            own = slice(*points.offsets[first + index : first + index + 2])
            if not len(mag := points.mag[own]):
                continue
            colour = COLOURS[index % len(COLOURS)]
            style: dict[str, Any] = {"fmt": "o", "ms": 1.8, "elinewidth": 0.4, "color": colour}
            handles[plain(band)] = panel.errorbar(points.time[own], mag, points.err[own], **style)
            for sigmas in (-2, 0, 2):
                level = mag.mean() + sigmas * mag.std()
                panel.axhline(level, color=colour, lw=0.6, ls="--" if sigmas else "-")
        panel.invert_yaxis()
        panel.locator_params(nbins=4)
        title = plain(row["object_id"])
        if "driver" in row:
            title += f"\n{plain(row['driver'])}, {'tail' if row['tail'] else 'non-tail'}"
        panel.set_title(title, fontsize=7.5)
    figure.supxlabel("MJD", fontsize=8)
    figure.supylabel("magnitude", fontsize=8)
    if len(handles) > 1:
        legend_above(figure, list(handles.values()), list(handles))
    return figure
