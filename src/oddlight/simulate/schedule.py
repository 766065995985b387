"""When a survey looks, in which band, and how deep it sees."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

YEAR = 365.25
WAVELENGTH = {"u": 367, "g": 480, "r": 622, "i": 754, "z": 869, "y": 971}  # nm


@dataclass(frozen=True)
class Telescope:
    depth: dict[str, float]  # 5-sigma limit of one visit, by band
    start: float
    seasons: tuple[int, ...]  # years after `start` in which it observes
    season_days: int
    nights: int
    visits_per_night: int
    error_floor: float


TELESCOPES = {
    "ztf": Telescope({"g": 20.6, "r": 20.4}, 58400, (0, 1), 210, 70, 2, 0.012),
    "rubin": Telescope(
        {"u": 23.6, "g": 24.6, "r": 24.2, "i": 23.8, "z": 23.2, "y": 22.3},
        61000, (0, 1), 200, 90, 2, 0.005,
    ),
    "vst": Telescope({"r": 24.6}, 55910, (0, 2, 3), 130, 54, 1, 0.01),
}  # fmt: skip


class Visits(NamedTuple):
    """Arrays of shape (objects, visits), in time order along each row."""

    time: np.ndarray
    band: np.ndarray
    depth: np.ndarray
    redness: np.ndarray  # log wavelength: -1 in g, 0 in r


def draw_visits(
    rng: np.random.Generator, telescope: Telescope, count: int, nights: int, follow_up: int = 0
) -> Visits:
    """A schedule for each of `count` objects; `follow_up` of its nights are consecutive."""
    open_days = telescope.season_days * len(telescope.seasons)
    # One night in each equal stretch of the seasons, so that no night is drawn twice.
    edges = np.linspace(0, open_days, min(nights, open_days) + 1).astype(int)
    day = rng.integers(edges[:-1], edges[1:], (count, len(edges) - 1))
    middle = follow_up_night(day.shape[1])
    run = day[:, middle : middle + follow_up]
    run[:] = run[:, :1] + np.arange(run.shape[1])
    season, day = np.divmod(day, telescope.season_days)
    night = telescope.start + np.round(np.array(telescope.seasons)[season] * YEAR) + day
    # A field transits earlier each night, which gives real surveys their daily aliases.
    hour = 0.4 - 0.2 * day / telescope.season_days + rng.normal(0, 0.04, day.shape).clip(-0.1, 0.1)

    slots = telescope.visits_per_night
    time = np.repeat(night + hour, slots, axis=1)
    slot = np.arange(time.shape[1]) % slots
    time += slot * rng.uniform(0.02, 0.07, time.shape)
    n_bands = len(telescope.depth)
    band = (np.repeat(rng.integers(n_bands, size=day.shape), slots, axis=1) + slot) % n_bands
    moon = 0.5 * np.cos(np.pi * time / 29.53) ** 4
    depth = np.array(list(telescope.depth.values()))[band] + 0.2 - moon
    depth += rng.normal(0, 0.2, time.shape)
    redness = np.log([WAVELENGTH[name] / WAVELENGTH["r"] for name in telescope.depth])
    return Visits(time, band, depth, redness[band] / np.log(WAVELENGTH["r"] / WAVELENGTH["g"]))


def follow_up_night(nights: int) -> int:
    """The night on which a follow-up campaign starts: well inside the first season."""
    return nights // 6
