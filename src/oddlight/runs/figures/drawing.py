"""Drawing one light curve on a pair of axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoMinorLocator, MaxNLocator

from oddlight.runs.figures.content import CurvePanel
from oddlight.runs.figures.style import ALARM, MUTED, one_line

_CROWDED = 300  # points, beyond which they are drawn smaller
_AS_IMAGE = 5_000  # points in a band, beyond which a PDF holds them as an image
_LEAD_IN = 30.0  # days shown around the detections, for the limits there
_POOR = 4.0  # times the median error; a point that is poorer, and no detection, sets no range
_OVERSHOOT = 0.2  # of the points' range: how far a fit may widen it
_LONGEST_SHADED = 0.5  # of the time axis; a longer stretch points to nothing

Styles = Mapping[str, tuple[str, str]]


def draw_curve(axes: Axes, panel: CurvePanel, styles: Styles, *, size: float = 8) -> None:
    """Draw the points, limits and fits, and label the axes in type of `size` points."""
    points = panel.points
    if panel.period:
        points = pl.concat([points, points.with_columns(pl.col("x") + 1)])
    count = points.filter(pl.col("role") != "limit").height
    marker_size = 0.42 * size * max(0.4, min(1, _CROWDED / max(count, 1)) ** 0.3)
    for (band, role), rows in sorted(points.partition_by("band", "role", as_dict=True).items()):
        colour, marker = styles[band]
        x, y, err = (rows[name].to_numpy() for name in ("x", "y", "err"))
        shared: dict[str, Any] = {"color": colour, "rasterized": len(x) > _AS_IMAGE}
        if role == "limit":
            axes.plot(x, y, "v", ms=0.42 * size, mfc="none", mew=0.5, alpha=0.5, zorder=1, **shared)
            continue
        bars = np.column_stack([y - err, y + err, np.full(len(y), np.nan)]).ravel()
        axes.plot(x.repeat(3), bars, lw=0.5, alpha=0.6 if count < _CROWDED else 0.25, **shared)
        face, edge = ("white", 0.7) if role == "negative" else (colour, 0)
        axes.plot(x, y, marker, ms=marker_size, mfc=face, mew=edge, zorder=3, **shared)
    for (_, band), line in panel.fits.partition_by("model", "band", as_dict=True).items():
        if band in styles:
            x, y = line["x"].to_numpy(), line["y"].to_numpy()
            if panel.period:
                x, y = np.concatenate([x - 1, x, x + 1, x + 2]), np.tile(y, 4)
            shade, layer = (1, 2) if count < _CROWDED / 2 else (0.5, 4)  # darker, over a crowd
            colour = to_hex(shade * np.array(to_rgb(styles[band][0])))
            axes.plot(x, y, color=colour, lw=0.9, alpha=0.8, zorder=layer)
    if panel.in_flux:
        axes.axhline(0, color=MUTED, lw=0.5, zorder=0)
    if points.height:
        _set_ranges(axes, panel)
    _label(axes, panel, size)


def _set_ranges(axes: Axes, panel: CurvePanel) -> None:
    limits = panel.points.filter(role="limit")
    shown = panel.points.filter(pl.col("role") != "limit")
    shown = shown if shown.height else limits
    x, y, err = (shown[name].to_numpy() for name in ("x", "y", "err"))
    if panel.period:
        axes.set_xlim(0, 2)
    else:
        lead = max(_LEAD_IN, 0.1 * np.ptp(x))
        limits = limits.filter(pl.col("x").is_between(x.min() - lead, x.max() + lead))
        times = np.concatenate([x, limits["x"].to_numpy()])
        margin = 0.04 * np.ptp(times) or 0.5
        axes.set_xlim(times.min() - margin, times.max() + margin)
    if panel.in_flux:
        telling = (err <= _POOR * np.median(err)) | (abs(y) > 5 * err)
        y, err = y[telling], err[telling]
    low, high = (y - err).min(), (y + err).max()
    if len(fitted := panel.fits["y"].drop_nulls().to_numpy()):
        slack = _OVERSHOOT * (high - low)
        low, high = np.clip([fitted.min(), fitted.max()], [low - slack, high], [low, high + slack])
    if not panel.in_flux and limits.height:
        high = max(high, limits["y"].to_numpy().max())
    elif panel.in_flux and limits.height:
        low = min(low, 0)
    margin = 0.07 * (high - low) or 0.1
    ends = (low - margin, high + margin)
    axes.set_ylim(ends if panel.in_flux else ends[::-1])


def _label(axes: Axes, panel: CurvePanel, size: float) -> None:
    quantity = "flux (µJy)" if panel.in_flux else "magnitude"
    quantity = f"difference {quantity}" if panel.is_difference else quantity
    axes.set_ylabel(quantity[0].upper() + quantity[1:], fontsize=size, labelpad=3)
    along = "MJD"
    if panel.period:
        doubt = ", doubtful" if panel.period_doubted else ""
        along = f"Phase (period {panel.period:.7g} d{doubt})"
    axes.set_xlabel(along, fontsize=size, labelpad=2)
    axes.tick_params(which="both", direction="in", top=True, right=True, width=0.5)
    axes.tick_params(labelsize=size - 1, length=3, pad=2)
    axes.ticklabel_format(useOffset=False, style="plain")
    for axis, most in ((axes.xaxis, 5), (axes.yaxis, 6)):
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))


def add_minor_ticks(axes: Axes) -> None:
    """Only for a single figure: they would double the time that a sheet takes."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_locator(AutoMinorLocator())
    axes.tick_params(which="minor", length=1.5)


def mark_times(
    axes: Axes, panel: CurvePanel, stretch: tuple[float, float] | None, suspect: Sequence[float]
) -> None:
    """Shade the `stretch` that a reason is about, and ring the points at `suspect` times."""
    if stretch is not None and not panel.period:
        first, last = axes.get_xlim()
        if stretch[1] - stretch[0] < _LONGEST_SHADED * (last - first):
            pad = 0.005 * (last - first)
            axes.axvspan(stretch[0] - pad, stretch[1] + pad, color="#fff6d9", lw=0, zorder=0)
    if len(suspect):
        points = panel.points.filter(pl.col("role") != "limit")
        gaps = abs(points["mjd"].to_numpy()[:, None] - np.array(suspect)).min(axis=1)
        ringed = points.filter(gaps < 1e-4)
        axes.plot(ringed["x"], ringed["y"], "o", ms=7, mfc="none", mec=ALARM, mew=0.7, zorder=5)


def legend_entries(panels: Sequence[CurvePanel], styles: Styles) -> tuple[list[Line2D], list[str]]:
    """A marker for each band that is drawn, and for limits, negative fluxes and fits."""
    drawn = {
        (band, role) for p in panels for band, role in p.points["band", "role"].unique().rows()
    }
    bands, roles = {band for band, _ in drawn}, {role for _, role in drawn}
    entries: list[tuple[str, dict[str, Any]]] = [
        (one_line(band, 16), {"marker": marker, "color": colour, "mew": 0})
        for band, (colour, marker) in styles.items()
        if band in bands
    ]
    for role, marker in (("limit", "v"), ("negative", "o")):
        if role in roles:
            entries.append((role, {"marker": marker, "color": MUTED, "mfc": "none", "mew": 0.6}))
    if any(panel.fits.height for panel in panels):
        entries.append(("fit", {"ls": "-", "lw": 0.9, "color": MUTED}))
    plain: dict[str, Any] = {"ls": "", "ms": 4}
    handles = [Line2D([], [], **plain | look) for _, look in entries]
    return handles, [name for name, _ in entries]
