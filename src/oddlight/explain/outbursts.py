"""A transient's rise, peaks, fading and colour in one line."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddlight.explain.words import counted, duration, times_as_fast
from oddlight.vetting.curve import Detections, Nightly, median

SIGNIFICANT = 3.0  # errors; a smaller change is not said
LEAST_CHANGE = 0.1  # mag; nor is one below this
PEAK_DEPTH = 0.5  # mag; a shallower dip does not part two peaks
FEWEST_NIGHTS = 8  # to know a usual level or a shape
_TROUGH_SIGMAS = 4.0  # errors; nor does one within the noise
_APART_DAYS = 150.0  # peaks further apart are separate outbursts
_EVENT_GAP = 150.0  # days; across a longer gap, a detection is not part of the same rise
_FADE_DAYS = 70.0  # the fade is quoted over this long, or as long as the rise took
_LIMIT_DAYS = 10.0  # an older limit says little about the rise
_COLOUR_DAYS = 1.5  # two bands this close in time give a colour
_BLUE, _RED = -0.1, 0.6  # g − r, mag; supernovae at peak lie between
_COLOUR_CHANGE = 0.3  # mag


class Typical(NamedTuple):
    """One member of the object's class in words, and how much the class fades by days after peak.

    Each fade is its 5th percentile, median and 95th percentile.
    """

    member: str
    fading: Mapping[float, ArrayLike]


def series(curve: Detections, band: int) -> Nightly:
    """A band's nights; or its points while they are few, as a fast transient changes in hours."""
    rows = curve.rows[band]
    if curve.night[-1] > 0 and len(rows) >= FEWEST_NIGHTS:
        return curve.nightly[band]
    return Nightly(curve.night[rows], curve.time[rows], curve.mag[rows], curve.err[rows])


def outburst(curve: Detections, band: int, typical: Typical) -> str:
    """The rise, peak and fade in `band`, or its two brightest peaks if it has several."""
    nights, peaks = series(curve, band), peaks_of(curve, band)
    time, mag = nights.time, nights.mag
    if len(peaks) > 1:
        a, b = sorted(sorted(peaks, key=lambda night: mag[night])[:2])
        what = counted(len(peaks), "outburst" if time[b] - time[a] > _APART_DAYS else "peak")
        which = "; the two brightest are" if len(peaks) > 2 else ","
        return (
            f"{what.capitalize()}{which} {duration(time[b] - time[a])} apart: magnitude "
            f"{mag[a]:.1f}{curve.in_band(band)} at MJD {time[a]:.0f}, and {mag[b]:.1f} at MJD "
            f"{time[b]:.0f}{', when last seen' * (b == len(mag) - 1)}."
        )
    (peak,) = peaks
    first = np.append(0, np.flatnonzero(np.diff(time[: peak + 1]) > _EVENT_GAP) + 1)[-1]
    first += int((mag - nights.err)[first : peak + 1].argmax())
    window = max(_FADE_DAYS, time[peak] - time[first])
    last = max(np.searchsorted(time, time[peak] + window) - 1, min(peak + 1, len(mag) - 1))
    if not _change(nights, peak, last):
        last = len(mag) - 1
    rose, faded = -_change(nights, first, peak), _change(nights, peak, last)
    level = f"magnitude {mag[peak]:.1f}{curve.in_band(band)}"
    jump = _since_limit(curve, band, nights, first)
    if rose:
        text = f"Rose {rose:.1f} mag in {duration(time[peak] - time[first])} to {level}"
        text += f" at MJD {time[peak]:.0f}"
    elif faded and time[peak] - time[first] > _LIMIT_DAYS:
        text = (
            f"Stayed near {level} for {duration(time[peak] - time[first])} to MJD {time[peak]:.0f}"
        )
    else:
        start = peak if faded else first
        opening = "First seen" if time[start] - curve.time[0] < 1 else "Seen"
        text = (
            f"{opening} at magnitude {mag[start]:.1f}{curve.in_band(band)} at MJD {time[start]:.0f}"
        )
        text += f", {jump}" if jump else ""
    days = time[last] - time[peak]
    if faded:
        text += f", then faded {faded:.1f} mag in {duration(days)}{_pace(faded, days, typical)}"
    elif rose and nights.night[peak] == nights.night[-1]:
        text += ", its latest and brightest" * bool(nights.night[peak] == curve.night[-1])
    elif days := time[-1] - time[peak if rose else first]:
        spread = np.ptp(mag[peak if rose else first :])
        how = "stayed near that" if spread < PEAK_DEPTH else f"kept within {spread:.1f} mag"
        text += f", and {how} for {duration(days)}"
    else:
        text += f", with detections on {counted(curve.night[-1] + 1, 'night')} in all"
    return f"{text}{_colour(curve, time[peak], time[last])}."


def one_night(curve: Detections, band: int) -> str:
    """What `band` shows of an object that was detected on a single night."""
    points = series(curve, band)
    text = f"Detected on one night, MJD {points.time[0]:.1f}, at magnitude {points.mag[0]:.1f}"
    text += curve.in_band(band)
    if jump := _since_limit(curve, band, points):
        text += f", {jump}"
    if change := _change(points, 0, -1):
        verb = "faded" if change > 0 else "rose"
        text += f", and {verb} {abs(change):.1f} mag in {duration(np.ptp(points.time))}"
        if abs(change) > _COLOUR_CHANGE:
            return f"{text}."  # bands taken at different hours give no colour
    return f"{text}{_colour(curve, points.time[0], points.time[-1])}."


def peaks_of(curve: Detections, band: int) -> list[int]:
    """The brightest night of each hill that two detections support, in order of time."""
    nights = series(curve, band)
    mag = nights.mag
    if len(mag) < 3:
        return [int(mag.argmin())]
    smooth = np.median([np.append(mag[1], mag[:-1]), mag, np.append(mag[1:], mag[-2])], axis=0)
    if len(mag) < 2 * FEWEST_NIGHTS:  # a peak may be one night, which another detection confirms
        smooth = np.where(np.bincount(curve.night)[nights.night] > 1, mag, smooth)
    depth = max(PEAK_DEPTH, _TROUGH_SIGMAS * median(nights.err))
    valleys, extreme, rising = [0], 0, True
    for night, level in enumerate(smooth.tolist()):
        beyond = smooth[extreme] - level if rising else level - smooth[extreme]
        if beyond > 0:
            extreme = night
        elif beyond < -depth:
            valleys += [] if rising else [extreme]
            extreme, rising = night, not rising
    ends = [*valleys[1:], len(mag)]
    return [a + int((mag + nights.err)[a:b].argmin()) for a, b in zip(valleys, ends, strict=True)]


def _change(nights: Nightly, first: int, last: int) -> float:
    """The fading from one night to another, or 0 if it is within the errors."""
    change = nights.mag[last] - nights.mag[first]
    noise = SIGNIFICANT * np.hypot(nights.err[first], nights.err[last])
    return float(change) if abs(change) > max(min(noise, PEAK_DEPTH), LEAST_CHANGE) else 0.0


def _since_limit(curve: Detections, band: int, nights: Nightly, first: int = 0) -> str:
    """How far a detection is above the limit before it that shows the fastest rise."""
    time, limit = curve.unseen[curve.unseen[:, 1] == band][:, ::2].T
    wait, rise = nights.time[first] - time, limit - nights.mag[first]
    telling = (wait > 0) & (wait < _LIMIT_DAYS) & (rise > PEAK_DEPTH)
    if not telling.any():
        return ""
    best = np.where(telling, rise / np.maximum(wait, 1), 0).argmax()
    return f"{rise[best]:.1f} mag above a limit {duration(wait[best])} earlier"


def _pace(faded: float, days: float, typical: Typical) -> str:
    """The fade against the class's over the same days, if few of the class fade so."""
    known = [day for day, faded in typical.fading.items() if np.isfinite(faded).all()]
    if not known or not known[0] <= days <= known[-1]:
        return ""
    levels = np.array([typical.fading[day] for day in known]).T
    least, usual, most = (np.interp(days, known, level) for level in levels)
    pace = times_as_fast(faded / usual) if usual > LEAST_CHANGE and not least < faded < most else ""
    return f", {pace} as {typical.member}" if pace else ""


def _colour(curve: Detections, start: float, stop: float) -> str:
    """The g − r colour from about `start` to `stop`, where it is notable."""
    by_name = {curve.band_names[band]: nights for band, nights in curve.nightly.items()}
    if "g" not in by_name or "r" not in by_name:
        return ""
    g, r = by_name["g"], by_name["r"]
    near = np.searchsorted((r.time[1:] + r.time[:-1]) / 2, g.time)
    paired = abs(r.time[near] - g.time) < _COLOUR_DAYS
    paired &= (g.time > start - _LIMIT_DAYS) & (g.time < stop + _COLOUR_DAYS)
    colours = (g.mag - r.mag[near])[paired]
    if not len(colours):
        return ""
    third = -(-len(colours) // 3)
    early, late, usual = median(colours[:third]), median(colours[-third:]), median(colours)
    if len(colours) > 2 and abs(late - early) > max(
        _COLOUR_CHANGE, SIGNIFICANT * median(g.err[paired])
    ):
        words = (
            f"{'reddened' if late > early else 'grew bluer'} from g − r = {early:.1f} to {late:.1f}"
        )
    elif not _BLUE < usual < _RED:
        lasted = np.ptp(g.time[paired]) > _LIMIT_DAYS
        words = f"{'stayed ' * bool(lasted)}{'blue' if usual < 0 else 'red'} (g − r = {usual:.1f})"
    else:
        return ""
    return f"; {words}".replace("-0.0", "0.0").replace("-", "−")
