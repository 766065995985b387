"""Curves measured at two levels: a step, reference images that disagree, or a blend."""

from collections.abc import Iterator

import numpy as np

from oddlight.vetting.curve import (
    CALIBRATION_ERROR,
    SEASON_GAP,
    Detections,
    Fault,
    Nightly,
    median,
    removing,
    scatter,
)
from oddlight.vetting.outliers import CONFIRMING_SIGMAS, MIN_EVIDENCE, night_evidence
from oddlight.vetting.smooth import LEVEL_VARIANCE, Comparison, log_likelihood

MIN_STEP = 0.35  # mag; real curves bend by less than this between two visits
_FASTEST_CHANGE = 0.15  # mag/day; a supernova leaves its plateau or rebrightens no faster
_FASTEST_REDDENING = 0.07  # mag/day; likewise for a change in one band against another
_HOLDING_NIGHTS = 3  # on each side of a step, for the level to count as holding
_HOLDING_SHARE = 0.1  # of a lasting source's time span, likewise
_MOMENT = 1e-6  # days; puts a cut just after a visit
_MIN_OFFSET = 0.1  # mag; reference images and fields commonly differ by less
_RESOLVED = 0.3  # a real fall goes on by over this share of the jump, before or after it
_MIN_BLEND_GAP = 0.2  # mag between the two levels
_LEVELS_TRIED = 4  # from the brightest down
_INDIRECT_EVIDENCE = 3 * MIN_EVIDENCE  # where no night shows both levels
_NOT_RULED_OUT = -3.0  # log likelihood ratio; enough in one band when another shows the blend
_FEWEST_INTRUDERS = 3  # nights and switches; fewer are lone points, a peak or a step
_STEADY = 2.0  # a steady level scatters by less than this many errors
_RANDOM_SWITCHING = (
    0.5  # share of the switches that chance gives; a real maximum keeps to one phase
)
_LEAST_INTRUSION = 0.05  # share of a band's points; fewer are lone points or brief peaks
_LARGEST_INTRUSION = 0.75  # share of a band's points; more than this is the object itself


def step(curve: Detections, comparison: Comparison) -> Iterator[Fault]:
    """A jump between two visits, after which the curve carries on as before.

    It is shown to be a fault if another band runs on unbroken, or if it is too sudden for a
    transient and of one size in all bands. A jump that changes the colour is real.
    """
    cut, gaps = _likeliest_step(curve, comparison)
    if not gaps:
        return
    support, size, error = np.array(
        [[values[gap] for values in comparison.steps[band]] for band, gap in gaps.items()]
    ).T
    lead = support.argmax()
    band, jump = list(gaps)[lead], size[lead]
    alike = _RESOLVED * abs(jump)
    differs = abs(size - jump) > np.maximum(CONFIRMING_SIGMAS * np.hypot(error, error[lead]), alike)
    if (differs & (abs(size) > np.maximum(CONFIRMING_SIGMAS * error, alike))).any():
        return
    if not _holds(curve, curve.nightly[band], gaps[band], jump):
        return
    before, after = curve.nightly[band].time[gaps[band] : gaps[band] + 2]
    fastest = _FASTEST_REDDENING if differs.any() else _FASTEST_CHANGE
    sudden = abs(jump) / (after - before) > fastest
    if curve.transient and not sudden:
        return  # it had the time to change
    earlier, since = np.split(curve.nightly[band].mag, [gaps[band] + 1])
    if curve.transient and not differs.any() and since.min() < earlier.min() - MIN_STEP:
        return  # an explosion after its precursor
    moved = ~np.isin(curve.band, np.array(list(gaps))[abs(size) < abs(size - jump)])
    later = curve.time > cut
    edges = moved & np.isin(curve.night, curve.nightly[band].night[gaps[band] : gaps[band] + 2])
    # The jump may fall within a night, so the points beside it go by their level.
    own = edges & (curve.band == band)
    later[own] = (curve.mag[own] - curve.nightly[band].mag[gaps[band]]) / jump > 0.5
    alone = f"{curve.in_band(band)} alone" if differs.any() else ""
    sentence = (
        f"It jumps {abs(jump):.2f} mag {'fainter' if jump > 0 else 'brighter'}{alone} between "
        f"MJD {before:.1f} and {after:.1f} and carries on from there, "
        "as when the reference image or the calibration changes."
    )
    pinned = sudden and (curve.transient or differs.any())
    yield Fault("step", sentence, edges, -jump * (moved & later), needs_period=not pinned)


def _likeliest_step(curve: Detections, comparison: Comparison) -> tuple[float, dict[int, int]]:
    """The time of the best step over all bands, and which gap of each band holds it.

    There are no gaps if a continuous curve, or one bad night, explains the points as well.
    """
    if not comparison.steps:
        return np.nan, {}
    times = np.concatenate([curve.nightly[band].time for band in comparison.steps])
    cuts = np.sort(times) + _MOMENT
    evidence, across = np.zeros(len(cuts)), {}
    for band, shocks in comparison.steps.items():
        gap = np.searchsorted(curve.nightly[band].time, cuts) - 1
        across[band] = np.where(gap < len(shocks.size) - 1, gap, -1)
        evidence += shocks.evidence[gap] * (across[band] >= 0) * (abs(shocks.size[gap]) > MIN_STEP)
    best = evidence.argmax()
    if evidence[best] < max(MIN_EVIDENCE, night_evidence(curve, comparison).max()):
        return np.nan, {}
    return cuts[best], {band: gap[best] for band, gap in across.items() if gap[best] >= 0}


def _holds(curve: Detections, nights: Nightly, gap: int, jump: float) -> bool:
    """Whether a jump stands alone: the nights beside it neither lead into it nor undo it."""
    before, after = nights.mag[: gap + 1], nights.mag[gap + 1 :]
    if min(len(before), len(after)) < _HOLDING_NIGHTS:
        return False
    # After months at one level, a sudden rise may be the start of the outburst.
    if not curve.transient or (jump < 0 and nights.time[gap] - nights.time[0] > SEASON_GAP):
        spans = np.ptp(nights.time[: gap + 1]), np.ptp(nights.time[gap + 1 :])
        halves = [median(half) for side in (before, after) for half in np.array_split(side, 2)]
        return bool(
            min(spans) > _HOLDING_SHARE * sum(spans)
            and abs(np.diff(halves) / jump - [0, 1, 0]).max() < _RESOLVED
            and max(scatter(before), scatter(after)) < abs(jump) / 2
        )
    around = nights.time[gap + 1 - _HOLDING_NIGHTS : gap + 1 + _HOLDING_NIGHTS]
    if np.diff(around).max() > SEASON_GAP:
        return False  # the rise of a second outburst
    earlier, own, later = np.diff(nights.mag[gap - 1 : gap + 3]) / jump
    noise = nights.err[gap] / abs(jump)
    waits = np.diff(nights.time[gap - 1 : gap + 3])
    beside = np.maximum(
        [earlier, later], np.abs([earlier, later]) * np.minimum(waits[1] / waits[::2], 1)
    )
    return bool(own > 1 - _RESOLVED and beside.max() - noise < _RESOLVED * min(own, 1))


def references(curve: Detections, reference: np.ndarray) -> Iterator[Fault]:
    """Reference images or fields, numbered in `reference`, that each hold a level of their own."""
    repair = np.zeros(len(curve.time))
    for rows in curve.rows.values():
        main = rows[reference[rows] == np.bincount(reference[rows]).argmax()]
        for other in set(reference[rows].tolist()) - {reference[main[0]]}:
            own = rows[reference[rows] == other]
            offset = median(curve.mag[own]) - median(curve.mag[main])
            spread = max(scatter(curve.mag[own]), scatter(curve.mag[main]))
            holds = len(set(curve.night[own].tolist())) >= _HOLDING_NIGHTS
            if holds and abs(offset) > max(_MIN_OFFSET, CONFIRMING_SIGMAS * spread):
                repair[own] = -offset
    if repair.any():
        sentence = (
            f"Its level changes by {abs(repair).max():.2f} mag with the reference image or field "
            "that it was measured in."
        )
        yield Fault("mixed_references", sentence, repair != 0, repair)


def blend(curve: Detections, comparison: Comparison) -> Iterator[Fault]:
    """A steady, brighter level that takes the object's place at random.

    One continuous curve through all points is compared with one through the others and a constant.
    """
    intruder, evidence = np.zeros(len(curve.time), bool), 0.0
    for rows in curve.rows.values():
        levels = [*_bright_levels(curve, rows), (_NOT_RULED_OUT, np.zeros(len(rows), bool))]
        gain, intruder[rows] = max(levels, key=lambda pair: pair[0])
        evidence += max(gain, 0)
    # Visited once a night, a fast pulsator also takes its levels at random.
    direct = curve.transient or any(
        (np.diff(intruder[rows]) & (np.diff(curve.night[rows]) == 0)).any()
        for rows in curve.rows.values()
    )
    needed = MIN_EVIDENCE if direct else _INDIRECT_EVIDENCE
    needed = max(needed, night_evidence(curve, comparison).max())
    switches = max((np.diff(intruder[rows]).sum() for rows in curve.rows.values()), default=0)
    nights = min(len(set(curve.night[side].tolist())) for side in (intruder, ~intruder))
    if evidence > needed and min(nights, switches) >= _FEWEST_INTRUDERS:
        sentence = (
            f"{intruder.sum()} of its {len(intruder)} points lie at a steady, brighter level near "
            f"magnitude {median(curve.mag[intruder]):.1f}, at random times, "
            "as when a neighbour is measured in its place."
        )
        yield Fault("blend", sentence, intruder, removing(intruder))


def _bright_levels(curve: Detections, rows: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Each steady set of brightest points, and the log likelihood ratio for its being a blend."""
    mag, err = curve.mag[rows], np.hypot(curve.err[rows], CALIBRATION_ERROR)
    ordered = np.sort(mag)[: int(_LARGEST_INTRUSION * len(mag)) + 1]
    continuous = None
    for split in np.flatnonzero(np.diff(ordered) > _MIN_BLEND_GAP)[:_LEVELS_TRIED]:
        bright = mag <= ordered[split]
        pulls, share = (mag[bright] - median(mag[bright])) / err[bright], bright.mean()
        if np.mean(pulls**2) > _STEADY**2 or share < _LEAST_INTRUSION:
            continue
        if np.isfinite(curve.period):
            switches = np.diff(bright[np.argsort(curve.time[rows] / curve.period % 1)]).sum()
            if switches < _RANDOM_SWITCHING * 2 * bright.sum() * (1 - share):
                continue
        constant = -np.sum(pulls**2 / 2 + np.log(err[bright]))
        constant -= np.log(LEVEL_VARIANCE * np.sum(err[bright] ** -2)) / 2
        choices = np.log(np.where(bright, share, 1 - share)).sum()
        rest = log_likelihood(curve, rows[~bright])
        continuous = continuous or log_likelihood(curve, rows)
        yield constant + choices + rest - continuous, bright
