"""The shape and colours of an object's main outburst."""

import numpy as np
import polars as pl

from oddlight.curves import MAG_PER_LOG_FLUX, LightCurves
from oddlight.extraction.default.frame import frame
from oddlight.extraction.default.smoothing import GRID, Episodes, episodes
from oddlight.extraction.family import Batch, BatchMaker, Family, Feature

RISE_DAYS = (5, 10, 20)
FADE_DAYS = (5, 10, 15, 20, 30, 45, 70)
FADE_STRETCHES = ((10, 20), (20, 30), (30, 45), (45, 70))
RISE_DEPTHS = (0.25, 0.75)
FADE_DEPTHS = (0.25, 0.5, 1, 1.5)
COLOUR_DAYS = (-10, 0, 10, 20, 30, 50)
COLOUR_STRETCHES = ((-10, 0), (0, 10), (10, 20), (20, 30), (0, 20))
_PEAK_SOFTNESS = 0.05  # mag; on a plateau the very brightest day is decided by noise
_HILL_DEPTH = 0.2  # mag; a deeper dip parts two peaks
_MARGIN_DAYS = 1.5  # a day this near to the first or last detection counts as observed
_COLOUR_MARGIN_DAYS = 3.0  # the same for a colour, which changes slowly
_GAP_DAYS, _GAP_SHARE = 10.0, 0.15  # and of the age: further from any detection, a day is unseen
_OVERSHOOT_MAG = 0.5  # above a band's brightest point, its curve is not drawn
_STEPS = np.arange(GRID)


def _when(day: int) -> str:
    return "at peak" if day == 0 else f"{abs(day)} days {'before' if day < 0 else 'after'} peak"


def _tag(day: int) -> str:
    return f"{day}d".replace("-", "minus")


FEATURES = (
    Feature(
        "outburst_mjd",
        "days",
        "date of the outburst's peak",
        "time span",
        "other",
        bookkeeping=True,
    ),
    Feature("outburst_peak", "mag", "magnitude at the outburst's peak", "brightness", "other"),
    Feature("outburst_width", "days", "time spent within 0.25 mag of peak", "outburst width"),
    Feature("outburst_asymmetry", "", "ratio of rise time to fading time", "outburst shape"),
    Feature("outburst_bumps", "mag", "sum of rebrightenings and dips", "bumps"),
    Feature("outburst_scatter", "mag", "scatter about the smooth outburst", "bumps"),
    Feature("outburst_duration", "days", "equivalent width of the outburst", "outburst width"),
    Feature("outburst_spread", "days", "spread of the light in time", "outburst width"),
    Feature("outburst_lag", "days", "time from peak to the light's mean time", "outburst shape"),
    Feature("outburst_skew", "", "skewness of the light in time", "outburst shape"),
    Feature("outburst_turning", "mag/day", "sum of the changes of slope", "bumps"),
    Feature("early_dip", "mag", "deepest dip before peak", "bumps"),
    Feature("rebrightening", "mag", "largest rebrightening after peak", "bumps"),
    Feature("rise_time", "days", "time from first detection to peak", "rise"),
    Feature("rise_seen", "mag", "brightening from first detection to peak", "rise"),
    Feature("rise_rate", "mag/day", "mean rate of brightening", "rise"),
    Feature("rise_fastest", "mag/day", "fastest brightening", "rise"),
    *(Feature(f"rise_{d}d", "mag", f"rise in the {d} days before peak", "rise") for d in RISE_DAYS),
    *(
        Feature(f"rise_time_{m}mag", "days", f"time to rise the last {m} mag", "rise")
        for m in RISE_DEPTHS
    ),
    Feature("fade_time", "days", "time from peak to the last detection", "outburst length"),
    Feature("fade_seen", "mag", "fading from peak to the last detection", "outburst length"),
    Feature("fade_rate", "mag/day", "mean rate of fading", "fading"),
    Feature("fade_fastest", "mag/day", "fastest fading", "fading"),
    Feature("fade_shape", "", "time to fade 1 mag over time to fade 0.5", "outburst shape"),
    *(Feature(f"fade_{d}d", "mag", f"fading in {d} days from peak", "fading") for d in FADE_DAYS),
    *(
        Feature(f"fade_{a}d_to_{b}d", "mag", f"fading from day {a} to day {b}", "late fading")
        for a, b in FADE_STRETCHES
    ),
    *(Feature(f"fade_time_{m}mag", "days", f"time to fade {m} mag", "fading") for m in FADE_DEPTHS),
    *(
        Feature(f"fade_{end}_{d}d", "mag", f"fading of the {end} light in {d} days", "fading")
        for end in ("blue", "red")
        for d in (15, 30)
    ),
    *(
        Feature(name, unit, description, group, "colour")
        for name, unit, description, group in (
            *((f"colour_{_tag(d)}", "mag", f"colour {_when(d)}", "colour") for d in COLOUR_DAYS),
            ("colour_mean", "mag", "mean colour of the outburst", "colour"),
            ("colour_of_light", "mag", "flux-weighted colour of the outburst", "colour"),
            ("colour_bluest", "mag", "bluest colour of the outburst", "colour"),
            ("colour_reddest", "mag", "reddest colour of the outburst", "colour"),
            ("colour_last", "mag", "last colour of the outburst", "colour"),
            *(
                (
                    f"reddening_{_tag(a)}_to_{b}d",
                    "mag",
                    f"reddening from day {a} to day {b}",
                    "reddening",
                )
                for a, b in COLOUR_STRETCHES
            ),
            ("reddening_rate", "mag/day", "rate of reddening after peak", "reddening"),
            ("reddening_per_mag", "", "reddening for each magnitude faded", "reddening"),
            ("red_peak_delay", "days", "delay of the red peak after the blue", "reddening"),
        )
    ),
)


class _Curve:
    """Values on the episodes' grids, read by days since each episode began."""

    def __init__(self, values: np.ndarray, fit: Episodes) -> None:
        self.values, self.length, self.gap = values, fit.length, fit.gap
        self.days = fit.length[:, None] * _STEPS / (GRID - 1)

    def at(self, day: np.ndarray) -> np.ndarray:
        """Interpolated; beyond the episode, the value at its end."""
        position = np.minimum(np.maximum(day / self.length, 0), 1) * (GRID - 1)
        below = np.fmin(position, GRID - 2).astype(int)
        low, high = (self.values[np.arange(len(below)), below + step] for step in (0, 1))
        return low + (position - below) * (high - low)

    def is_seen(self, day: np.ndarray, margin: float = _MARGIN_DAYS) -> np.ndarray:
        """Whether detections lie on both sides of the day, and near enough to it."""
        step = (np.fmin(np.fmax(day / self.length, 0), 1) * (GRID - 1)).round().astype(int)
        near = self.gap[np.arange(len(step)), step] < _GAP_DAYS + _GAP_SHARE * day
        return near & (day > -margin) & (day < self.length + margin)

    def seen_at(self, day: np.ndarray, margin: float = _MARGIN_DAYS) -> np.ndarray:
        return _only(self.is_seen(day, margin), self.at(day))

    def peak_day(self) -> np.ndarray:
        depth = self.values - self.values.min(axis=1, keepdims=True)
        # Of two like peaks only the brighter counts, or their mean would lie in the dip between.
        hill = np.cumsum(depth > _HILL_DEPTH, axis=1)
        on_top = hill == np.take_along_axis(hill, depth.argmin(axis=1)[:, None], axis=1)
        return _mean(self.days, on_top * np.exp(-depth / _PEAK_SOFTNESS))

    def days_until(self, level: np.ndarray, origin: np.ndarray, direction: int) -> np.ndarray:
        """From `origin`, forwards or backwards, to where the curve is first as faint as `level`."""
        away = direction * (self.days - origin[:, None])
        reached = np.where((away > 0) & (self.values > level[:, None]), away, np.inf).min(axis=1)
        inner = self.at(origin + direction * (reached - self.length / (GRID - 1)))
        outer = self.at(origin + direction * reached)
        overshoot = np.clip((outer - level) / (outer - inner), 0, 1) * self.length / (GRID - 1)
        return _only(np.isfinite(reached), np.maximum(reached - overshoot, 0))


def _only(valid: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(valid, values, np.nan)


def _mean(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return (values * weight).sum(axis=1) / weight.sum(axis=1)


def _slope(x: np.ndarray, y: np.ndarray, weight: np.ndarray, ridge: float = 0) -> np.ndarray:
    centred = x - _mean(x, weight)[:, None]
    return _mean(centred * y, weight) / (_mean(centred**2, weight) + ridge)


def _shape(fit: Episodes, curve: _Curve, peak_day: np.ndarray) -> dict[str, np.ndarray]:
    peak, after = curve.at(peak_day), fit.length - peak_day
    rose, faded = np.maximum(fit.mag[:, 0] - peak, 0), np.maximum(fit.mag[:, -1] - peak, 0)
    steps = np.diff(fit.mag, axis=1)
    v = {
        "outburst_peak": peak,
        "outburst_bumps": np.maximum(abs(steps).sum(axis=1) - rose - faded, 0) / 2,
        "outburst_scatter": fit.scatter,
        "rise_time": peak_day,
        "rise_seen": rose,
        "rise_rate": _only(peak_day > np.minimum(2, fit.length / 4), rose / peak_day),
        "rise_fastest": np.maximum(-steps.min(axis=1), 0) * (GRID - 1) / fit.length,
        "fade_time": after,
        "fade_seen": faded,
        "fade_rate": _only((after > 5) | (faded > 0.5), faded / after),
        "fade_fastest": np.maximum(steps.max(axis=1), 0) * (GRID - 1) / fit.length,
    }
    for day in RISE_DAYS:
        v[f"rise_{day}d"] = curve.seen_at(peak_day - day) - peak
    for day in FADE_DAYS:
        v[f"fade_{day}d"] = curve.seen_at(peak_day + day) - peak
    for first, last in FADE_STRETCHES:
        v[f"fade_{first}d_to_{last}d"] = v[f"fade_{last}d"] - v[f"fade_{first}d"]
    for depth in RISE_DEPTHS:
        v[f"rise_time_{depth}mag"] = curve.days_until(peak + depth, peak_day, -1)
    for depth in FADE_DEPTHS:
        v[f"fade_time_{depth}mag"] = curve.days_until(peak + depth, peak_day, 1)
    v["outburst_width"] = v["rise_time_0.25mag"] + v["fade_time_0.25mag"]
    v["outburst_asymmetry"] = v["rise_time_0.25mag"] / v["fade_time_0.25mag"]
    v["fade_shape"] = v["fade_time_1mag"] / v["fade_time_0.5mag"]
    return v


def _light(fit: Episodes, curve: _Curve, peak_day: np.ndarray) -> dict[str, np.ndarray]:
    """Moments of the flux, which use every day and so scatter less than any one phase does."""
    flux = np.exp((fit.mag.min(axis=1, keepdims=True) - fit.mag) / MAG_PER_LOG_FLUX)
    middle = _mean(curve.days, flux)
    offset = curve.days - middle[:, None]
    spread = np.sqrt(_mean(offset**2, flux))
    return {
        "outburst_duration": flux.sum(axis=1) * fit.length / (GRID - 1),
        "outburst_spread": spread,
        "outburst_lag": middle - peak_day,
        "outburst_skew": _mean(offset**2 * offset, flux) / spread**3,
        "colour_of_light": _mean(fit.colour, flux),
    }


def _bumps(fit: Episodes, curve: _Curve, peak_day: np.ndarray) -> dict[str, np.ndarray]:
    fading = curve.days > peak_day[:, None]
    faintest_yet = np.maximum.accumulate(np.where(fading, fit.mag, -np.inf), axis=1)
    dip = fit.mag - np.minimum.accumulate(fit.mag, axis=1)
    return {
        "outburst_turning": abs(np.diff(fit.mag, 2, axis=1)).sum(axis=1) * (GRID - 1) / fit.length,
        "early_dip": np.where(fading, 0, dip).max(axis=1),
        "rebrightening": (faintest_yet - fit.mag).max(axis=1, initial=0),
    }


def _colours(fit: Episodes, curve: _Curve, peak_day: np.ndarray) -> dict[str, np.ndarray]:
    colour, days = _Curve(fit.colour, fit), curve.days
    first, last = fit.colour_from - _COLOUR_MARGIN_DAYS, fit.colour_to + _COLOUR_MARGIN_DAYS
    at = {
        day: _only((first < when) & (when < last), colour.seen_at(when))
        for day, when in ((day, peak_day + day) for day in COLOUR_DAYS)
    }
    v = {f"colour_{_tag(day)}": values for day, values in at.items()}
    v |= {f"reddening_{_tag(a)}_to_{b}d": at[b] - at[a] for a, b in COLOUR_STRETCHES}
    both = (days >= fit.colour_from[:, None]) & (days <= fit.colour_to[:, None])
    fading = both & (days > peak_day[:, None] - 3) & (days < peak_day[:, None] + 40)
    long_enough = fading.sum(axis=1) * fit.length / (GRID - 1) > 7
    v |= {
        "colour_mean": _mean(fit.colour, both),
        "colour_bluest": np.where(both, fit.colour, np.inf).min(axis=1),
        "colour_reddest": np.where(both, fit.colour, -np.inf).max(axis=1),
        "colour_last": colour.at(fit.colour_to),
        "reddening_rate": _only(long_enough, _slope(days, fit.colour, fading)),
        "reddening_per_mag": _only(long_enough, _slope(fit.mag, fit.colour, fading, 0.003)),
    }
    peaks = {}
    for end, position in (("blue", 0.5), ("red", -0.5)):
        band = _Curve(fit.mag + position * fit.colour, fit)
        peaks[end] = band.peak_day()
        for day in (15, 30):
            v[f"fade_{end}_{day}d"] = band.seen_at(peaks[end] + day) - band.at(peaks[end])
    return v | {"red_peak_delay": peaks["red"] - peaks["blue"]}


def is_outburst(fit: Episodes) -> np.ndarray:
    """Whether the smooth curve changes by more than the points scatter about it."""
    return np.ptp(fit.mag, axis=1) > np.maximum(2 * fit.scatter, 0.1)


def _compute(batch: Batch) -> np.ndarray:
    every = batch.shared(episodes)
    applies = is_outburst(every)
    out = np.full((len(batch), len(FEATURES)), np.nan)
    if not applies.any():  # as for most alerts
        return out
    fit = Episodes(*(values[applies] for values in every))
    curve = _Curve(fit.mag, fit)
    peak_day = curve.peak_day()
    values = {"outburst_mjd": (fit.start + peak_day) * batch.shared(frame).dilation[applies]}
    for measure in (_shape, _light, _bumps, _colours):
        values |= measure(fit, curve, peak_day)
    out[applies] = np.column_stack([values[feature.name] for feature in FEATURES])
    return out


FAMILY = Family("Main outburst", _compute, per_object=FEATURES)


def outburst_curves(curves: LightCurves, recipe: BatchMaker) -> pl.DataFrame:
    """The smooth outbursts that the features describe: `object_id`, `band`, `mjd` and `mag`."""
    batch = recipe.batch(curves)
    fit, positions = episodes(batch), batch.shared(frame).position
    owner, band = np.nonzero(~np.isnan(positions) & is_outburst(fit)[:, None])
    tint = positions[owner, band, None] * np.nan_to_num(fit.colour[owner])
    days = _Curve(fit.mag, fit).days
    mjd, mag = (fit.start[:, None] + days)[owner], fit.mag[owner] + tint
    drawn = pl.DataFrame(
        {
            "object_id": curves.ids.gather(owner.repeat(GRID)),
            "band": pl.Series(batch.bands).gather(band.repeat(GRID)),
            "mjd": mjd.ravel(),
            "mag": mag.ravel(),
        }
    )
    points = batch.difference
    extremes = np.full((3, len(points.offsets) - 1), np.inf)
    slot = np.arange(extremes.shape[1]).repeat(np.diff(points.offsets))
    for lowest, values in zip(extremes, (points.mag, points.time, -points.time), strict=True):
        np.minimum.at(lowest, slot, values)
    brightest, first, minus_last = extremes[:, owner * len(batch.bands) + band, None]
    # A band's curve is a guess where only other bands were seen, and there it can overshoot.
    seen = (fit.gap < _GAP_DAYS + _GAP_SHARE * days)[owner]
    seen &= mag > brightest - _OVERSHOOT_MAG
    step = days[owner, 1:2]
    seen &= (mjd > first - step) & (mjd < step - minus_last)
    return drawn.filter(seen.ravel())
