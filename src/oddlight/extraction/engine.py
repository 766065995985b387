"""Running families over many objects, on threads."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oddlight.curves import Photometry
from oddlight.extraction.family import Batch, Family
from oddlight.extraction.kernels.numerics import CONSTANT_RANGE
from oddlight.extraction.sets import FAMILIES
from oddlight.parallel import map_slices, thread_count
from oddlight.progress import task

_MAX_BATCH_OBJECTS = 256
_BATCH_POINTS = 30_000


class _Step(NamedTuple):
    family: Family
    kept: np.ndarray  # which of the family's columns are wanted
    band: np.ndarray  # for each, the band whose points it needs; -1 for the best band
    min_points: np.ndarray


class Plan(NamedTuple):
    """The families that must run to give some features, and the columns that result."""

    bands: tuple[str, ...]
    steps: list[_Step]
    columns: list[str]


@lru_cache(maxsize=32)
def plan(names: tuple[str, ...], bands: tuple[str, ...]) -> Plan:
    steps, columns = [], []
    for family in FAMILIES:
        wanted = [(i, f) for i, (name, f) in enumerate(family.columns(bands)) if name in names]
        if wanted:
            band = [bands.index(f.band) if f.band in bands else -1 for _, f in wanted]
            kept, min_points = [i for i, _ in wanted], [f.min_points for _, f in wanted]
            steps.append(_Step(family, np.array(kept), np.array(band), np.array(min_points)))
            columns += [feature.name for _, feature in wanted]
    return Plan(bands, steps, columns)


def _rows(offsets: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """New offsets for the chosen slots, and the rows that they own."""
    counts = offsets[slots + 1] - offsets[slots]
    new_offsets = np.concatenate([[0], np.cumsum(counts)])
    return new_offsets, np.repeat(offsets[slots] - new_offsets[:-1], counts) + np.arange(
        new_offsets[-1]
    )


def _flatten_constant_bands(mag: np.ndarray, offsets: np.ndarray) -> None:
    """Make bands that differ by rounding alone exactly constant, so that no family sees a shape."""
    filled = np.flatnonzero(np.diff(offsets))
    spread = np.maximum.reduceat(mag, offsets[filled]) - np.minimum.reduceat(mag, offsets[filled])
    for slot in filled[(spread > 0) & (spread <= CONSTANT_RANGE)]:
        mag[offsets[slot] : offsets[slot + 1]] = mag[offsets[slot]]


def _subset(points: Photometry, objects: np.ndarray) -> Photometry:
    """The points of the objects with these indices."""
    slots = (objects[:, None] * points.n_bands + np.arange(points.n_bands)).ravel()
    offsets, rows = _rows(points.offsets, slots)
    limit_offsets, limits = _rows(points.limit_offsets, slots)

    def taken(names: Iterable[str], chosen: np.ndarray) -> dict[str, np.ndarray]:
        return {name: getattr(points, name)[chosen] for name in names}

    measured = taken(("time", "mag", "err", "raw_mag", "raw_err", "sign"), rows)
    _flatten_constant_bands(measured["mag"], offsets)
    _flatten_constant_bands(measured["raw_mag"], offsets)
    limiting = taken(("limit_time", "limit_mag"), limits)
    return Photometry(points.n_bands, offsets, limit_offsets=limit_offsets, **measured, **limiting)


def _fill(steps: Sequence[_Step], batch: Batch, out: np.ndarray) -> None:
    counts = np.column_stack([batch.counts, batch.counts.max(axis=1)])
    filled = 0
    for step in steps:
        with np.errstate(all="ignore"):
            values = batch.shared(step.family.compute).reshape(len(batch), -1)[:, step.kept]
        defined = np.isfinite(values) & (counts[:, step.band] >= step.min_points)
        out[:, filled : filled + len(step.kept)] = np.where(defined, values, np.nan)
        filled += len(step.kept)


def run(
    work: Plan,
    points: Photometry,
    objects: np.ndarray,
    known: dict[str, np.ndarray],
    period_range: tuple[float, float] | None,
) -> np.ndarray:
    """The planned columns, NaN where missing, for the objects with these indices."""
    out = np.empty((len(objects), len(work.columns)), order="F")
    # Batches large enough to hide Python's share, and numerous enough to end together.
    by_points = _BATCH_POINTS * len(objects) // max(len(points.time), 1)
    by_threads = len(objects) // (24 * thread_count()) if thread_count() > 1 else len(objects)
    size = max(1, min(_MAX_BATCH_OBJECTS, by_points, max(by_threads, 16)))

    with task("Measuring features", len(objects)) as advance:

        def measure(start: int, stop: int) -> None:
            chosen = objects[start:stop]
            facts = {name: values[chosen] for name, values in known.items()}
            batch = Batch(_subset(points, chosen), work.bands, facts, period_range)
            _fill(work.steps, batch, out[start:stop])
            advance(stop - start)

        map_slices(measure, len(objects), size)
    return out
