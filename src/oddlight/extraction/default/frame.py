"""Measurements as the outburst features take them: significant, dereddened, in the rest frame."""

from typing import NamedTuple

import numpy as np

from oddlight.bands import WAVELENGTHS
from oddlight.context.redshift import extinction
from oddlight.curves import DETECTION, FORCED, LIMIT_SIGMAS
from oddlight.extraction.family import Batch

SAME_SOURCE_ARCSEC = 1.5  # a catalogue's source this near is the object itself, or its nucleus
STAR_SCORE = 0.5  # `sgscore1` is exactly this where nothing is known


class Frame(NamedTuple):
    """What takes each object's measurements to its own frame."""

    dilation: np.ndarray  # 1 + z, by object
    dust: np.ndarray  # mag of Galactic extinction, by object and band
    position: np.ndarray  # by object and band; see `band_positions`
    is_forced: np.ndarray  # by object: whether it has forced photometry


def frame(batch: Batch) -> Frame:
    """The frame of each object. Without a redshift or E(B-V) it is the observer's."""
    redshift, ebv = np.zeros((2, len(batch)))
    if batch.rest_frame:
        known = batch.known
        redshift = np.nan_to_num(known["redshift"])
        # A dust map gives the whole column through the Galaxy, and a star lies somewhere within.
        star = (known["sgscore1"] > STAR_SCORE) & (known["distpsnr1"] < SAME_SOURCE_ARCSEC)
        ebv = np.where(star & (redshift == 0), 0, np.nan_to_num(known["ebv"]))
    dust = np.nan_to_num(ebv[:, None] * extinction(1, batch.wavelengths))
    forced = np.append(0, np.cumsum(batch.fluxes.kind == FORCED))[batch.fluxes.offsets]
    return Frame(1 + redshift, dust, band_positions(batch), np.diff(forced) > 0)


def significant(batch: Batch) -> np.ndarray:
    """Which of `batch.fluxes` an alert would have as detections, of either sign.

    Among years of forced points, noise alone gives many above three sigma.
    """
    fluxes = batch.fluxes
    from_alerts = ~batch.shared(frame).is_forced.repeat(np.diff(fluxes.offsets))
    strong = abs(fluxes.flux) > LIMIT_SIGMAS * fluxes.err
    return strong | (from_alerts & (fluxes.kind == DETECTION))


def position_of(wavelengths: np.ndarray) -> np.ndarray:
    """What a colour is multiplied by: linear in log wavelength, with g at 0.5 and r at -0.5."""
    g, r = WAVELENGTHS["g"], WAVELENGTHS["r"]
    return np.round(0.5 - np.log(wavelengths / g) / np.log(r / g), 12)


def band_positions(batch: Batch) -> np.ndarray:
    """`position_of` by object and band; NaN for a band that is left out.

    An object that was seen only to one side of g and r has its nearest band moved there, so that
    its brightness is never extrapolated. A single band is at 0. Bands without a wavelength are
    left out, unless one has more points than all the others.
    """
    position = position_of(batch.wavelengths)
    counts = np.diff(batch.difference.offsets).reshape(len(batch), len(batch.bands))
    known = ~np.isnan(position)
    position = np.where(counts > 0, position, np.nan)
    bluest, reddest = np.fmax.reduce(position, axis=1), np.fmin.reduce(position, axis=1)
    position += (np.maximum(-0.5 - bluest, 0) - np.maximum(reddest - 0.5, 0))[:, None]
    alone = np.flatnonzero((counts * ~known).max(axis=1) > (counts * known).sum(axis=1))
    position[alone] = np.nan
    position[alone, (counts * ~known)[alone].argmax(axis=1)] = 0
    return position * (np.isfinite(position).sum(axis=1, keepdims=True) > 1)
