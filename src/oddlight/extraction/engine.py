"""Running families over many objects, on threads."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oddlight.extraction.family import MIN_SPARSE_POINTS, Batch, Family, Feature
from oddlight.extraction.sets import FAMILIES
from oddlight.parallel import map_slices, thread_count
from oddlight.progress import task

_MAX_BATCH_OBJECTS = 512
_BATCH_POINTS = 60_000
_MIN_BATCH_OBJECTS = 64  # with fewer short curves, threads only wait for each other in Python


class _Step(NamedTuple):
    family: Family
    kept: np.ndarray  # which of the family's columns are wanted
    band: np.ndarray  # for each, the band whose points it needs, or one of the two below
    min_points: np.ndarray


_ALL_BANDS, _BEST_BAND = -2, -1


def _counted_band(feature: Feature, bands: tuple[str, ...]) -> int:
    if feature.band in bands:
        return bands.index(feature.band)
    return _ALL_BANDS if feature.min_points <= MIN_SPARSE_POINTS else _BEST_BAND


class Plan(NamedTuple):
    """The families that must run to give some features, and the columns that result."""

    steps: list[_Step]
    columns: list[str]


@lru_cache(maxsize=32)
def plan(names: tuple[str, ...], bands: tuple[str, ...]) -> Plan:
    """How to compute the features with these names, without bands, in these bands."""
    steps, columns = [], []
    for family in FAMILIES:
        # By name, since with WISE's own bands W1-W2 is both a colour and a catalogue value.
        every = enumerate(family.columns(bands))
        if wanted := list({f.name: (i, f) for i, (name, f) in every if name in names}.values()):
            band = [_counted_band(f, bands) for _, f in wanted]
            kept, min_points = [i for i, _ in wanted], [f.min_points for _, f in wanted]
            steps.append(_Step(family, np.array(kept), np.array(band), np.array(min_points)))
            columns += [feature.name for _, feature in wanted]
    return Plan(steps, columns)


def _fill(steps: Sequence[_Step], batch: Batch, out: np.ndarray) -> None:
    total = np.diff(batch.difference.offsets[:: len(batch.bands)])
    counts = np.column_stack([batch.counts, total, batch.counts.max(axis=1)])
    filled = 0
    for step in steps:
        with np.errstate(all="ignore"):
            values = batch.shared(step.family.compute).reshape(len(batch), -1)[:, step.kept]
        defined = np.isfinite(values) & (counts[:, step.band] >= step.min_points)
        out[:, filled : filled + len(step.kept)] = np.where(defined, values, np.nan)
        filled += len(step.kept)


def run(work: Plan, batch: Batch, objects: np.ndarray) -> np.ndarray:
    """The planned columns, NaN where missing, for the objects of `batch` with these indices."""
    out = np.empty((len(objects), len(work.columns)), order="F")
    # Batches large enough to hide Python's share, and numerous enough to end together.
    by_points = _BATCH_POINTS * len(objects) // max(len(batch.photometry.time), 1)
    by_threads = len(objects) // (8 * thread_count()) if thread_count() > 1 else len(objects)
    size = max(1, min(_MAX_BATCH_OBJECTS, by_points, max(by_threads, _MIN_BATCH_OBJECTS)))

    with task("Measuring features", len(objects)) as advance:

        def measure(start: int, stop: int) -> None:
            _fill(work.steps, batch.take(objects[start:stop]), out[start:stop])
            advance(stop - start)

        map_slices(measure, len(objects), size)
    return out
