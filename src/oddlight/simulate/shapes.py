"""Noise-free light curves, as magnitudes relative to an object's quiet or peak brightness.

Each shape makes a whole population at once. Its parameters have shape (objects, 1), and so
broadcast over the visits. The models are toys with about the right time scales and colours.
"""

from dataclasses import dataclass

import numpy as np

from oddlight.simulate.schedule import Visits

Range = tuple[float, float]


@dataclass
class Sky:
    """The visits to one population, and the random draws of its parameters."""

    rng: np.random.Generator
    visits: Visits
    event_time: np.ndarray  # a moment at which the object was being watched
    period: np.ndarray | None = None

    def uniform(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, self.event_time.shape)

    def log_uniform(self, low: float, high: float) -> np.ndarray:
        return np.exp(self.uniform(np.log(low), np.log(high)))

    @property
    def days(self) -> np.ndarray:
        """Days since the event."""
        return self.visits.time - self.event_time

    def phase(self, periods: Range) -> np.ndarray:
        """Draw the periods, remember them as the truth, and fold the visits on them."""
        self.period = self.log_uniform(*periods)
        return (self.days / self.period + self.uniform(0, 1)) % 1

    def bluer(self, per_band: float) -> np.ndarray:
        """An amplitude factor that is 1 in r and 1 + `per_band` in g."""
        return (1 + per_band) ** -self.visits.redness

    def random_walk(self, sigma: Range, tau: Range) -> np.ndarray:
        """A damped random walk, drawn exactly at the visits."""
        memory = np.exp(-np.diff(self.visits.time, axis=1) / self.log_uniform(*tau))
        walk = self.rng.standard_normal(self.visits.time.shape)
        walk[:, 1:] *= np.sqrt(1 - memory**2)
        for visit in range(1, walk.shape[1]):
            walk[:, visit] += memory[:, visit - 1] * walk[:, visit - 1]
        return walk * self.log_uniform(*sigma)


def _magnitude(flux: np.ndarray) -> np.ndarray:
    return -2.5 * np.log10(np.maximum(flux, 1e-9))


def _step(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)


def constant(sky: Sky) -> np.ndarray:
    return np.zeros_like(sky.days)


def galaxy(sky: Sky) -> np.ndarray:
    """Changing seeing moves a little of an extended source out of the aperture."""
    return sky.rng.standard_normal(sky.days.shape) * sky.uniform(0.002, 0.012)


def nucleus(sky: Sky, *, sigma: Range, tau: Range) -> np.ndarray:
    return sky.random_walk(sigma, tau) * sky.bluer(0.2)


def blazar(sky: Sky) -> np.ndarray:
    return sky.random_walk((0.2, 0.6), (15, 120)) + sky.random_walk((0.04, 0.15), (0.5, 3))


def young_star(sky: Sky) -> np.ndarray:
    dips = np.maximum(sky.random_walk((0.05, 0.4), (1, 10)), 0)
    return (dips + sky.random_walk((0.04, 0.2), (3, 60))) * sky.bluer(0.25)


def dwarf_nova(sky: Sky) -> np.ndarray:
    recurrence = sky.log_uniform(25, 150)
    since = (sky.days + sky.random_walk((4, 8), (200, 400))) % recurrence
    outburst = _step((since - 1) * 4) * _step((sky.uniform(4, 12) - since) / 1.5)
    return -sky.uniform(1.5, 4) * outburst * sky.bluer(0.08) + sky.random_walk(
        (0.1, 0.25), (0.1, 2)
    )


def pulsator(
    sky: Sky, *, periods: Range, amplitude: Range, rise: Range, wander: float = 0
) -> np.ndarray:
    """A rounded sawtooth that brightens during the share `rise` of its cycle."""
    phase, rising = sky.phase(periods), sky.uniform(*rise)
    warped = np.where(phase < rising, phase / rising, 1 + (phase - rising) / (1 - rising))
    wave = 0.5 * np.cos(np.pi * warped) * sky.uniform(*amplitude) * sky.bluer(0.35)
    return wave + sky.random_walk((wander / 3, wander), (100, 400)) if wander else wave


def eclipsing_binary(sky: Sky) -> np.ndarray:
    """Contact binaries at short periods, shading into detached ones at long periods."""
    phase = sky.phase((0.25, 4))
    assert sky.period is not None
    width = 0.1 * (sky.period / 0.25) ** -0.45
    primary = np.exp(-0.5 * (((phase + 0.5) % 1 - 0.5) / width) ** 2)
    secondary = np.exp(-0.5 * ((phase - 0.5) / width) ** 2)
    ratio = 1 - sky.uniform(0.1, 1) * (1.1 - width / 0.1)
    return sky.uniform(0.3, 0.9) * (primary + ratio * secondary)


def supernova(
    sky: Sky, *, rise: Range, fall: Range, reddening: float, plateau: Range = (0, 0)
) -> np.ndarray:
    """A rise, a plateau if it has one, and a fall to a radioactive tail, cooling as it goes."""
    rise_time, fall_time = sky.log_uniform(*rise), sky.log_uniform(*fall)
    plateau_days = sky.uniform(*plateau)
    after_peak = np.maximum(sky.days, 0)
    falling = np.maximum(after_peak - plateau_days, 0)
    decline = 0.88 * np.exp(-falling / fall_time) + 0.12 * np.exp(-falling / 75)
    flux = _step(sky.days / rise_time + 2.5) * decline
    slope = sky.uniform(0.002, 0.012) * np.minimum(after_peak, plateau_days)
    cooling = reddening * sky.uniform(0.8, 1.2) * np.tanh(after_peak / (1.5 * fall_time))
    return _magnitude(flux) + slope - cooling * np.tanh(sky.visits.redness * 1.2)


def tidal_disruption(sky: Sky) -> np.ndarray:
    """A slow rise and a t^(-5/3) decline, with no cooling."""
    rise = np.exp(-0.5 * (np.minimum(sky.days, 0) / sky.uniform(10, 22)) ** 2)
    return _magnitude(rise * (1 + np.maximum(sky.days, 0) / sky.uniform(40, 110)) ** (-5 / 3))


def kilonova(sky: Sky) -> np.ndarray:
    """Gone within about a week, and far sooner in the blue."""
    days = sky.days + sky.uniform(0.1, 0.5)
    fading = sky.uniform(0.45, 0.7) * sky.bluer(0.35) * np.abs(days - 0.6)
    return np.where(days > 0, fading, 20)


def microlensing(sky: Sky) -> np.ndarray:
    """A point lens: symmetric, and the same in every band."""
    u = np.hypot(sky.log_uniform(0.04, 0.25), sky.days / sky.uniform(20, 60))
    return _magnitude((u**2 + 2) / (u * np.sqrt(u**2 + 4)))


def changing_state(sky: Sky) -> np.ndarray:
    direction = np.sign(sky.uniform(-1, 1))
    change = direction * sky.uniform(1.3, 2.2) * (_step(sky.days / sky.uniform(15, 40)) - 0.5)
    return (change + sky.random_walk((0.05, 0.1), (80, 300))) * sky.bluer(0.25)


def r_coronae_borealis(sky: Sky) -> np.ndarray:
    """A sudden deep fade behind the star's own dust, and a slow recovery."""
    recovery = np.exp(-np.maximum(sky.days - 20, 0) / sky.uniform(60, 160))
    dust = sky.uniform(3.5, 6) * _step(sky.days / sky.uniform(3, 7)) * recovery
    return dust * sky.bluer(0.15) + sky.random_walk((0.04, 0.08), (15, 30))


def flare_star(sky: Sky) -> np.ndarray:
    """Blue flares that last an hour or two, so that a few nights catch one."""
    night = np.floor(sky.visits.time)
    nights = np.cumsum(np.diff(night, axis=1, prepend=night[:, :1]) > 0, axis=1)
    flaring = sky.rng.random(night.shape) < sky.uniform(0.06, 0.12)
    strength = np.take_along_axis(flaring * sky.rng.lognormal(0.3, 0.7, night.shape), nights, 1)
    return _magnitude(1 + strength * sky.rng.uniform(0.4, 1, night.shape) * sky.bluer(1.2))
