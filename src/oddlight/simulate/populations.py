"""The simulated classes: how each varies, how bright it is and what colour."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from oddlight.simulate import shapes
from oddlight.simulate.shapes import Range, Sky


@dataclass(frozen=True)
class Population:
    shape: Callable[[Sky], np.ndarray]
    above_limit: Range  # magnitudes by which it is brighter than the survey's r-band limit
    colour: float  # g - r
    infrared: float = 0.0  # 3.6 - 4.5 micron colour, which hot dust makes red
    stellarity: float = 0.95
    transient: bool = False
    follow_up: int = 0  # consecutive nights; without them a survey would barely see it


def _supernova(colour: float, **shape: float | Range) -> Population:
    curve = partial(shapes.supernova, **shape)  # type: ignore[arg-type]
    return Population(curve, (2.0, 4.0), colour, stellarity=0.1, transient=True)


def _nucleus(sigma: Range, tau: Range, colour: float, infrared: float, core: float) -> Population:
    curve = partial(shapes.nucleus, sigma=sigma, tau=tau)
    return Population(curve, (1.3, 4.2), colour, infrared, core)


def _pulsator(
    colour: float, periods: Range, amplitude: Range, rise: Range, wander: float = 0
) -> Population:
    curve = partial(shapes.pulsator, periods=periods, amplitude=amplitude, rise=rise, wander=wander)
    return Population(curve, (2.8, 6.5), colour)


POPULATIONS = {
    "SNIa": _supernova(-0.05, rise=(2.2, 3.2), fall=(14, 21), reddening=0.75),
    "SNIbc": _supernova(0.45, rise=(2.2, 4.5), fall=(15, 32), reddening=0.65),
    "SNII": _supernova(0.05, rise=(0.8, 2.2), fall=(18, 40), reddening=0.95, plateau=(50, 105)),
    "SLSN": _supernova(-0.1, rise=(7, 16), fall=(45, 110), reddening=0.6),
    "QSO": _nucleus((0.1, 0.25), (150, 700), 0.15, 0.9, 0.95),
    "AGN": _nucleus((0.05, 0.15), (50, 250), 0.65, 0.6, 0.3),
    "Blazar": Population(shapes.blazar, (2.0, 5.0), 0.5, 0.8, 0.85),
    "CV/Nova": Population(shapes.dwarf_nova, (1.2, 3.5), 0.1, 0.1),
    "YSO": Population(shapes.young_star, (2.8, 6.0), 1.5, 0.5),
    "LPV": _pulsator(1.9, (90, 420), (0.8, 3.2), (0.38, 0.5), wander=0.2),
    "E": Population(shapes.eclipsing_binary, (2.8, 6.5), 0.65),
    "DSCT": _pulsator(0.25, (0.05, 0.18), (0.15, 0.5), (0.3, 0.45)),
    "RRL": _pulsator(0.28, (0.44, 0.72), (0.5, 1.0), (0.12, 0.24)),
    "CEP": _pulsator(0.85, (1.8, 30), (0.35, 0.9), (0.22, 0.42)),
    "Periodic-Other": _pulsator(0.95, (0.6, 15), (0.08, 0.25), (0.42, 0.58), wander=0.03),
    "star": Population(shapes.constant, (1.2, 6.0), 0.8),
    "galaxy": Population(shapes.galaxy, (1.2, 4.0), 0.9, -0.1, 0.05),
    "obscured AGN": _nucleus((0.008, 0.06), (80, 500), 0.85, 0.3, 0.12),
    "unobscured AGN": _nucleus((0.08, 0.25), (100, 600), 0.2, 0.8, 0.85),
    "TDE": Population(shapes.tidal_disruption, (2.2, 4.0), -0.3, 0.2, 0.1, transient=True),
    "microlensing": Population(shapes.microlensing, (1.8, 4.0), 0.9),
    "kilonova": Population(shapes.kilonova, (4.2, 5.2), 0.1, 0, 0.1, transient=True, follow_up=9),
    "changing-state AGN": Population(shapes.changing_state, (2.5, 4.0), 0.45, 0.7, 0.4),
    "R CrB": Population(shapes.r_coronae_borealis, (6.5, 7.5), 0.9, 0.9),
    "flare": Population(shapes.flare_star, (2.5, 5.0), 1.4, 0.15),
    "BLAP": _pulsator(-0.25, (0.015, 0.03), (0.2, 0.35), (0.15, 0.3)),
}

ANOMALIES = ("TDE", "microlensing", "kilonova", "changing-state AGN", "R CrB")

ALERCE_MIX: dict[str, float] = {
    "SNIa": 12, "SNIbc": 3, "SNII": 6, "SLSN": 3,
    "QSO": 12, "AGN": 7, "Blazar": 4, "CV/Nova": 4, "YSO": 5,
    "LPV": 7, "E": 14, "DSCT": 4, "RRL": 11, "CEP": 4, "Periodic-Other": 4,
}  # fmt: skip
FIELD_MIX: dict[str, float] = {"star": 20, "galaxy": 76, "obscured AGN": 2, "unobscured AGN": 2}
