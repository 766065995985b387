"""A lasting source's period, events or drift in one line."""

import numpy as np

from oddlight.explain.outbursts import FEWEST_NIGHTS, LEAST_CHANGE, SIGNIFICANT
from oddlight.explain.words import counted, duration
from oddlight.vetting.curve import Detections, median, scatter

_EVENT_SIGMAS = 4.0  # of the usual scatter, for an outburst or a dip to stand out
_PHASES = 100
_EDGE = 0.02  # share of a fold's points at each extreme that may be noise
_ECLIPSE_DEPTH = 3.0  # times further below the median than the maximum is above it


def periodic(curve: Detections, band: int) -> str:
    """The period, and the range or the depth of the eclipses in `band`."""
    rows = curve.rows[band]
    phase = curve.time[rows] / curve.period % 1
    mag = curve.mag[rows][np.argsort(phase)]
    smooth = np.median([np.roll(mag, 1), mag, np.roll(mag, -1)], axis=0)
    # Alerts miss the phases near the reference level, so the median is taken evenly in phase.
    usual = median(np.interp(np.linspace(0, 1, _PHASES), np.sort(phase), smooth, period=1))
    bright, faint = np.quantile(smooth, _EDGE), smooth.max()
    what = f"Varies by {np.quantile(smooth, 1 - _EDGE) - bright:.2f} mag{curve.in_band(band)} with"
    if np.quantile(smooth, 1 - _EDGE) - usual > _ECLIPSE_DEPTH * (usual - bright):
        what = f"Eclipses {faint - usual:.2f} mag deep{curve.in_band(band)}, with"
    return (
        f"{what} a period of {curve.period:.5g} days, around magnitude {usual:.1f}, "
        f"from MJD {curve.time[0]:.0f} to {curve.time[-1]:.0f}."
    )


def lasting(curve: Detections, band: int) -> str:
    """The events in `band`, or else its drift, or else its range."""
    nights, rows, in_band = curve.nightly[band], curve.rows[band], curve.in_band(band)
    time, mag, usual = nights.time, nights.mag, median(nights.mag)
    if len(mag) >= FEWEST_NIGHTS and (event := _events(curve, band)):
        return event
    fifth = max(1, len(mag) // 5)
    drift, spread = (
        median(mag[-fifth:]) - median(mag[:fifth]),
        np.ptp(np.quantile(mag, [0.05, 0.95])),
    )
    noise = max(SIGNIFICANT * median(nights.err), LEAST_CHANGE / 2)
    when = f"{duration(np.ptp(curve.time))} from MJD {curve.time[0]:.0f}"
    if abs(drift) > max(2 / 3 * spread, noise):
        verb = "Faded" if drift > 0 else "Brightened"
        return (
            f"{verb} from magnitude {median(mag[:fifth]):.1f}{in_band} around MJD "
            f"{median(time[:fifth]):.0f} to {median(mag[-fifth:]):.1f}, "
            f"{duration(median(time[-fifth:]) - median(time[:fifth]))} later."
        )
    points, err = curve.mag[rows], curve.err[rows]
    if np.max(points - 2 * err) - np.min(points + 2 * err) < LEAST_CHANGE:
        return f"Stayed near magnitude {usual:.1f}{in_band} for {when}."
    return (
        f"Varied between magnitude {points.min():.1f} and {points.max():.1f}{in_band} over {when}, "
        f"brightest at MJD {curve.time[rows][points.argmin()]:.0f}."
    )


def _events(curve: Detections, band: int) -> str:
    """Outbursts, flares or dips that stand out from a usual level."""
    nights, rows = curve.nightly[band], curve.rows[band]
    usual = median(nights.mag)
    noise = max(scatter(nights.mag), median(curve.err[rows]), LEAST_CHANGE / 2)
    departure = curve.mag[rows] - usual
    sigmas = abs(departure) / np.hypot(noise, curve.err[rows])
    worst = sigmas.argmax()
    if sigmas[worst] < _EVENT_SIGMAS:
        return ""
    size, dips = abs(departure[worst]), departure[worst] > 0
    away = departure * np.sign(departure[worst]) > max(size / 3, SIGNIFICANT * noise)
    own = np.searchsorted(nights.night, curve.night[rows])
    active = np.bincount(own, away) > 0
    starts = active & ~np.append(False, active[:-1])
    amount = (
        f"{size:.1f} mag {'below' if dips else 'above'} its usual {usual:.1f}"
    ) + curve.in_band(band)
    when = f"MJD {curve.time[rows][worst]:.0f}"
    if starts.sum() > 1:
        what = counted(starts.sum(), "dip" if dips else "brightening").capitalize()
        return f"{what}, the {'deepest' if dips else 'largest'} {amount}, at {when}."
    verb, span = "Dipped" if dips else "Brightened", nights.time[active]
    if away.sum() == 1:
        others = np.ptp(curve.mag[rows][~away])
        return f"One point lies {amount}, at {when}." if size > 2 * others else ""
    if len(span) == 1:
        night = curve.mag[rows][own == own[worst]]
        changing = f", changing {np.ptp(night):.1f} mag within it" * bool(np.ptp(night) > size / 3)
        return f"{verb} to {amount} on one night, {when}{changing}."
    state = "faint" if dips else "bright"
    if active[0]:
        return f"Was up to {amount} from its first detection until MJD {span[-1]:.0f}."
    end = f"still {state} when last seen, after" if active[-1] else f"{state} for at least"
    return f"{verb} to {amount} at {when}; {end} {duration(np.ptp(span))}."
