"""An outburst as far as it has been seen, from two detections on.

The logarithm of the flux is a cubic in time, plus a colour that changes steadily. It is fitted to
the fluxes of all bands at once, so that detections, forced points, negative subtractions and upper
limits all count. A quantity that the fit does not constrain is missing.
"""

import math

import numpy as np

from oddlight.bands import WAVELENGTHS
from oddlight.context.redshift import distance_modulus
from oddlight.curves import FLUX_ZERO_POINT, LIMIT, LIMIT_SIGMAS, MAG_PER_LOG_FLUX
from oddlight.extraction.default.frame import frame, significant
from oddlight.extraction.default.series import NIGHT
from oddlight.extraction.family import Batch, Category, Family, Feature
from oddlight.extraction.kernels.numerics import cholesky, dot, solve_lower, solve_upper
from oddlight.parallel import helper, kernel

_GAP_DAYS = 40.0  # a longer wait between detections ends the stretch that is fitted
_DAYS_BEFORE, _DAYS_AFTER = 60.0, 40.0  # the peak; a cubic cannot follow an outburst further
_MARGIN_DAYS = 10.0  # a limit longer after the last detection says nothing about the slope
_WARP_DAYS = 15.0  # time runs as log(age + this): outbursts change fast early and slowly late
_ERROR_FLOOR = 0.04  # of the flux: calibration, and the cubic's own misfit
_LIMIT_ERROR = 0.4  # of the flux: sources somewhat above a quoted limit are often missed
_FORCED_SIGMAS = 3.0  # a forced point's upper bound
_OUTLIER_SIGMAS = 3.0  # a point further from the fit pulls no harder than one this far
_ITERATIONS = 6
_NEGATIVE_SHARE = 0.15  # with more negative detections among them, positive ones are no outburst
# In log flux: level, three powers of warped time, colour, and the change of colour.
_PRIOR_WIDTHS = np.array([30.0, 30.0, 3.0, 3.0, 2.0, 1.0])
_TERMS = len(_PRIOR_WIDTHS)
END_DAYS = 5.0  # the first and the latest rate are means over this long
# The largest errors of a measurement: about the spread among supernovae.
_RATE_ERROR, _COLOUR_ERROR, _REDDENING_ERROR = 0.1, 0.3, 0.03  # mag/day, mag, mag/day
_PAIR_SIGMAS = 2.0  # taken off a change between two points, so that noise gives none
_PAIR_REACH = 24  # points; bounds the time spent on a dense curve
_COLOUR_ALLOWANCE = (
    0.8  # mag of g − r, beyond the fitted, that a change between bands may owe to it
)
_STEPS = 32
_COOLING_SLOPE = 0.25  # mag of g − r for each mag faded, of a black body of fixed size at 8,000 K
_DUST_SLOPE = 2.9  # mag of extinction between g and r for each mag of reddening, at R(V) = 3.1
# Of a source of absolute magnitude 0, as frequency times spectral luminosity between g and r.
_ERG_PER_DAY = 4.345e20 * 2.998e18 / math.sqrt(WAVELENGTHS["g"] * WAVELENGTHS["r"]) * 86400


def _feature(name: str, unit: str, description: str, group: str) -> Feature:
    category: Category = "colour" if group in ("colour", "reddening") else "variability"
    return Feature(name, unit, description, group, category, min_points=1)


_FITTED = (
    Feature("peak_mjd", "days", "date of the peak so far", "time span", "other", "", 1,
            bookkeeping=True),
    Feature("peak_so_far", "mag", "magnitude at the peak so far", "brightness", "other", "", 1,
            bookkeeping=True),
    _feature("first_rate", "mag/day", "change of magnitude over the first five days", "rise"),
    _feature("latest_rate", "mag/day", "change of magnitude over the latest five days", "fading"),
    _feature("overall_rate", "mag/day", "mean change of magnitude", "fading"),
    _feature("turnover", "mag/day2", "speed of the turn from rising to fading", "outburst width"),
    _feature("risen", "mag", "brightening so far", "rise"),
    _feature("faded", "mag", "fading so far, up to 40 days after peak", "fading"),
    _feature("days_rising", "days", "time seen rising", "rise"),
    _feature("days_fading", "days", "time seen fading, up to 40 days", "outburst length"),
    _feature("middle_colour", "mag", "colour halfway through the outburst so far", "colour"),
    _feature("first_colour", "mag", "colour at first detection", "colour"),
    _feature("latest_colour", "mag", "latest colour, up to 40 days after peak", "colour"),
    _feature("colour_rate", "mag/day", "mean rate of reddening", "reddening"),
    _feature("fit_scatter", "mag", "scatter about a smooth rise and fall", "bumps"),
)  # fmt: skip
_PAIRED = (
    _feature("steepest_rise", "mag/day", "fastest sure brightening between detections", "rise"),
    _feature("steepest_fade", "mag/day", "fastest sure fading between detections", "fading"),
    _feature("rise_from_limit", "mag/day", "least rate of rise since a non-detection", "rise"),
    _feature("fade_to_limit", "mag/day", "least rate of fading to a non-detection", "fading"),
)
LUMINOSITY = (
    _feature("absolute_mag", "mag", "absolute magnitude at the peak so far", "luminosity"),
    _feature("dustless_mag", "mag", "absolute magnitude if its colour is dust", "luminosity"),
    _feature("radiated_energy", "erg", "optical energy radiated around the peak", "luminosity"),
)
_UNCOOLED = _feature(
    "colour_for_fading", "mag", "latest colour, less the reddening due to its fading", "colour"
)
FEATURES = (*_FITTED, *_PAIRED, _UNCOOLED, *LUMINOSITY)


def _compute(batch: Batch) -> np.ndarray:
    fluxes, own = batch.fluxes, batch.shared(frame)
    owner = np.arange(len(batch)).repeat(np.diff(fluxes.offsets))
    position = own.position[owner, fluxes.band]
    used = ~np.isnan(position)
    gain = (10 ** (0.4 * own.dust))[owner, fluxes.band]
    sigmas = np.where(fluxes.kind == LIMIT, LIMIT_SIGMAS, _FORCED_SIGMAS)
    bound = np.maximum(fluxes.flux, 0) + sigmas * fluxes.err
    measured = np.where(fluxes.kind == LIMIT, np.nan, fluxes.flux)
    time = fluxes.time / own.dilation[owner]
    columns = (time, gain * measured, gain * fluxes.err, gain * bound, position)
    sign = (batch.shared(significant) * np.sign(fluxes.flux)).astype(np.int8)
    fitted, paired, extra = (np.full((len(batch), n), np.nan) for n in (len(_FITTED), 4, 2))
    offsets = np.append(0, np.cumsum(used))[fluxes.offsets]
    _measure(offsets, *(c[used] for c in columns), sign[used], fitted, paired, extra)  # type: ignore[call-arg]

    named = dict(zip((feature.name for feature in _FITTED), fitted.T, strict=True))
    named["peak_mjd"] *= own.dilation
    uncooled = named["latest_colour"] - _COOLING_SLOPE * named["faded"]
    # In its first days every explosion is hot.
    uncooled[~(named["days_rising"] + named["days_fading"] > END_DAYS)] = np.nan
    redshift = batch.known["redshift"] if batch.rest_frame else np.full(len(batch), np.nan)
    absolute = named["peak_so_far"] - distance_modulus(redshift) + 2.5 * np.log10(own.dilation)
    colour, width = extra.T
    energy = _ERG_PER_DAY * 10 ** (-0.4 * absolute) * width
    dustless = absolute - _DUST_SLOPE * colour
    return np.column_stack([fitted, paired, uncooled, absolute, dustless, energy])


FAMILY = Family("Outburst so far, in flux", _compute, per_object=FEATURES)


@kernel()
def _measure(
    offsets: np.ndarray,
    time: np.ndarray,
    flux: np.ndarray,
    err: np.ndarray,
    bound: np.ndarray,
    position: np.ndarray,
    sign: np.ndarray,
    fitted: np.ndarray,
    paired: np.ndarray,
    extra: np.ndarray,
) -> None:
    """`flux` is NaN for a limit, and `bound` is the most that an undetected flux can be.

    `sign` is that of a detection, and otherwise 0.
    """
    detected = np.empty(len(sign), np.bool_)
    for i in range(len(sign)):
        detected[i] = sign[i] > 0
    terms, factor = np.empty(_TERMS), np.empty((_TERMS, _TERMS))
    for index in range(len(fitted)):
        rows = slice(offsets[index], offsets[index + 1])
        t, f, e, most = time[rows], flux[rows], err[rows], bound[rows]
        x, seen = position[rows], detected[rows]
        first, last = brightest_stretch(t, f, e, seen)
        above = below = 0
        for i in range(offsets[index] + first, offsets[index] + last + 1 if last > first else 0):
            above, below = above + (sign[i] > 0), below + (sign[i] < 0)
        if last > first and below <= _NEGATIVE_SHARE * above:
            centre, fitted[index, -1] = _fit(t, f, e, most, x, seen, first, last, terms, factor)
            _describe(terms, factor, t[last] - t[first], centre, fitted[index], extra[index])
            fitted[index, 0] += t[first]
            colour = _COLOUR_ALLOWANCE + MAG_PER_LOG_FLUX * min(abs(terms[4]), 1.0)
            _steepest(t, f, e, most, x, seen, first, last, colour, paired[index])


@helper()
def brightest_stretch(
    t: np.ndarray, f: np.ndarray, e: np.ndarray, seen: np.ndarray
) -> tuple[int, int]:
    """The first and last detection to fit: around the brightest one that a neighbour confirms."""
    best, peak, before = -math.inf, -1, -1
    for i in range(len(t)):
        if seen[i]:
            if before >= 0 and t[i] - t[before] < _GAP_DAYS:
                level = min(f[i] - e[i], f[before] - e[before])
                if level > best:
                    best, peak = level, i if f[i] > f[before] else before
            before = i
    first = last = peak
    for i in range(len(t) if peak >= 0 else 0):
        early, late = peak - i, peak + i
        if (
            early >= 0
            and seen[early]
            and t[early] > max(t[first] - _GAP_DAYS, t[peak] - _DAYS_BEFORE)
        ):
            first = early
        if (
            late < len(t)
            and seen[late]
            and t[late] < min(t[last] + _GAP_DAYS, t[peak] + _DAYS_AFTER)
        ):
            last = late
    return first, last


@helper()
def _log_flux(terms: np.ndarray, span: float, day: float, x: float, row: np.ndarray) -> float:
    """The fit on a day since the first detection. `row` gets what each term is multiplied by."""
    u = math.log(1 + day / _WARP_DAYS) - math.log(1 + span / _WARP_DAYS) / 2
    row[0], row[1], row[2], row[3], row[4], row[5] = 1.0, u, u * u, u * u * u, x, x * u
    return dot(row, terms)


@helper()
def _fit(
    t: np.ndarray,
    f: np.ndarray,
    e: np.ndarray,
    most: np.ndarray,
    x: np.ndarray,
    seen: np.ndarray,
    first: int,
    last: int,
    terms: np.ndarray,
    factor: np.ndarray,
) -> tuple[float, float]:
    """Fill `terms` and the Cholesky `factor` of their precision, by Gauss-Newton steps.

    Returns the detections' mean band position, and their scatter beyond the errors.
    """
    row, step = np.empty(_TERMS), np.empty(_TERMS)
    excess = count = centre = 0.0
    for turn in range(_ITERATIONS):
        for a in range(_TERMS):
            for b in range(_TERMS):
                factor[a, b] = (a == b) / _PRIOR_WIDTHS[a] ** 2
            terms[a] = terms[a] if turn else 0.0
            step[a] = -terms[a] * factor[a, a]
        excess = count = centre = 0.0
        for i in range(len(t)):
            inside = first <= i <= last
            # An onset may be sudden, so what came before it must not bend the curve.
            near = t[first] < t[i] < t[last] + _MARGIN_DAYS
            # The detections go first, to give the others a curve to pull on.
            if not (inside if seen[i] else near and turn >= 2):
                continue
            level = _log_flux(terms, t[last] - t[first], t[i] - t[first], x[i], row)
            if seen[i]:
                miss, error = math.log(f[i]) - level, math.hypot(e[i] / f[i], _ERROR_FLOOR)
                excess += miss**2 - 0.6 * (e[i] / f[i]) ** 2
                count, centre = count + 1, centre + x[i]
            elif inside and not math.isnan(f[i]):
                model = math.exp(level)
                miss, error = max(f[i] / model - 1, -1.0), math.hypot(e[i] / model, _ERROR_FLOOR)
            else:
                # A limit between detections is more often a failed subtraction than a dip.
                miss, error = math.log(most[i]) - level, _LIMIT_ERROR
                if miss > 0 or inside:
                    continue
            weight = 1 / error**2
            weight /= max(1.0, abs(miss) / error / _OUTLIER_SIGMAS) if turn else 1.0
            for a in range(_TERMS):
                step[a] += weight * row[a] * miss
                for b in range(a + 1):
                    factor[a, b] += weight * row[a] * row[b]
        cholesky(factor, _TERMS)
        solve_lower(factor, step, _TERMS)
        solve_upper(factor, step, _TERMS)
        for a in range(_TERMS):
            terms[a] += step[a]
    scatter = MAG_PER_LOG_FLUX * math.sqrt(max(excess / count, 0.0))
    return centre / count, scatter if count > _TERMS else math.nan


@helper()
def _measured(
    terms: np.ndarray, factor: np.ndarray, weights: np.ndarray, most: float, share: float
) -> float:
    """A weighted sum of the terms in magnitudes, if its error is under `most` or `share` of it."""
    value = -MAG_PER_LOG_FLUX * dot(weights, terms)
    solve_lower(factor, weights, _TERMS)
    error = MAG_PER_LOG_FLUX * math.sqrt(dot(weights, weights))
    return value if error < max(most, share * abs(value)) else math.nan


@helper()
def _describe(
    terms: np.ndarray,
    factor: np.ndarray,
    span: float,
    centre: float,
    out: np.ndarray,
    extra: np.ndarray,
) -> None:
    """Fill `out` in the order of `_FITTED`, and `extra` with the peak's colour and width."""
    row, other = np.empty(_TERMS), np.empty(_TERMS)
    top, peak, light = -math.inf, 0.0, 0.0
    for i in range(_STEPS + 1):
        level = _log_flux(terms, span, span * i / _STEPS, centre, row)
        light += math.exp(level) * span / (_STEPS + 1)
        if level > top:
            top, peak = level, span * i / _STEPS
    extra[1] = light / math.exp(top)

    end = min(END_DAYS, span)
    for slot in range(3):
        start, stop = (span - end if slot == 1 else 0.0), (span if slot else end)
        _log_flux(terms, span, stop, centre, row)
        _log_flux(terms, span, start, centre, other)
        for j in range(_TERMS):
            row[j] = (row[j] - other[j]) / (stop - start)
        out[2 + slot] = _measured(terms, factor, row, _RATE_ERROR, 0.4)
        out[2 + slot] *= min((stop - start) / NIGHT, 1.0)  # a change in minutes need not go on
    if span > 2 * END_DAYS:
        out[5] = (out[3] - out[2]) / (span - end)
    if not math.isnan(out[4]):
        out[6] = MAG_PER_LOG_FLUX * (top - _log_flux(terms, span, 0.0, centre, row))
        out[7] = MAG_PER_LOG_FLUX * (top - _log_flux(terms, span, span, centre, row))
        out[8], out[9] = peak, span - peak

    for slot in range(4):
        _log_flux(terms, span, (span / 2, 0.0, span, peak)[slot], 1.0, row)
        row[0] = row[1] = row[2] = row[3] = 0.0
        colour = _measured(terms, factor, row, _COLOUR_ERROR, 0.0)
        if slot < 3:
            out[10 + slot] = colour
        else:
            extra[0] = colour
    for j in range(_TERMS):
        row[j] = (j == _TERMS - 1) * math.log(1 + span / _WARP_DAYS) / span
    if span > END_DAYS:
        out[13] = _measured(terms, factor, row, _REDDENING_ERROR, 0.0)
    # Between g and r where the colour is known, and otherwise in the bands that were seen.
    level = top if math.isnan(extra[0]) else _log_flux(terms, span, peak, 0.0, row)
    out[0], out[1] = peak, FLUX_ZERO_POINT - MAG_PER_LOG_FLUX * level


@helper()
def _steepest(
    t: np.ndarray,
    f: np.ndarray,
    e: np.ndarray,
    most: np.ndarray,
    x: np.ndarray,
    seen: np.ndarray,
    first: int,
    last: int,
    colour: float,
    out: np.ndarray,
) -> None:
    """Fill `out` in the order of `_PAIRED`. A change within a night counts as half a day's."""
    for i in range(first, last + 1):
        for j in range(max(0, i - _PAIR_REACH), min(len(t), i + _PAIR_REACH + 1) * seen[i]):
            inside = first <= j <= last
            if j == i or inside != seen[j]:
                continue
            ratio, wait = f[i] / (f[j] if inside else most[j]), max(abs(t[i] - t[j]), NIGHT)
            slot = (j > i) + 2 * (not inside)
            if MAG_PER_LOG_FLUX * (ratio - 1 - _PAIR_SIGMAS * _ERROR_FLOOR) <= out[slot] * wait:
                continue  # it cannot be the steepest, since a logarithm is at most its ratio less 1
            variance = (e[i] / f[i]) ** 2 + inside * (e[j] / (f[j] if inside else 1.0)) ** 2
            margin = _PAIR_SIGMAS * math.sqrt(variance + _ERROR_FLOOR**2)
            change = MAG_PER_LOG_FLUX * (math.log(ratio) - margin)
            change -= colour * abs(x[i] - x[j])
            rate = max(change, 0.0) / wait
            if not rate <= out[slot]:
                out[slot] = rate
