"""Data faults: they make an ordinary object look strange. Each changes one curve in place."""

import numpy as np


def _bad_point(rng: np.random.Generator, time: np.ndarray, mag: np.ndarray, limit: float) -> None:
    """A cosmic ray or a satellite."""
    hit = rng.choice(np.flatnonzero(mag <= max(limit, mag.min())))
    mag[hit] = mag.min() - rng.uniform(1.5, 3)


def _bad_night(rng: np.random.Generator, time: np.ndarray, mag: np.ndarray, limit: float) -> None:
    """One night's calibration is wrong."""
    night = np.floor(time)
    spoiled = night == rng.choice(night[mag <= max(limit, mag.min())])
    mag[spoiled] -= np.ptp(mag.clip(max=limit)) + rng.uniform(1, 2)


def _blend(rng: np.random.Generator, time: np.ndarray, mag: np.ndarray, limit: float) -> None:
    """In some images a constant neighbour is measured in the object's place."""
    mag[rng.random(len(mag)) < rng.uniform(0.25, 0.5)] = mag.min() - rng.uniform(1, 2)


def _strays(rng: np.random.Generator, time: np.ndarray, mag: np.ndarray, limit: float) -> None:
    """Subtraction residuals, long before or after a transient."""
    farthest = np.argsort(-np.abs(time - time[mag.argmin()]))[: max(3, len(time) // 4)]
    mag[rng.choice(farthest, 3, replace=False)] = limit - rng.uniform(0.7, 1.2, 3)


FAULTS = {
    "bad point": _bad_point,
    "bad night": _bad_night,
    "blend": _blend,
    "stray detections": _strays,
}


def faults_for(transient: bool) -> tuple[str, ...]:
    return ("bad point", "bad night", "stray detections" if transient else "blend")
