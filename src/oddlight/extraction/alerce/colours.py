"""Colours between bands, and with WISE."""

import numpy as np

from oddlight.extraction.family import ALERCE, Batch, Family, Feature


def _mean_and_peak(batch: Batch, mag: np.ndarray) -> np.ndarray:
    """By object and band: the brightest and the mean magnitude, NaN for an empty band."""
    counts = batch.counts
    starts = batch.photometry.offsets[:-1][counts.ravel() > 0]
    values = np.full((*counts.shape, 2), np.nan)
    values[counts > 0, 0] = np.minimum.reduceat(mag, starts)
    values[counts > 0, 1] = np.add.reduceat(mag, starts) / counts[counts > 0]
    return values


def _compute(batch: Batch) -> np.ndarray:
    used = _mean_and_peak(batch, batch.photometry.mag)
    delivered = batch.colours(_mean_and_peak(batch, batch.photometry.raw_mag))
    corrected = batch.colours(used)
    corrected[(corrected == delivered).all(axis=2)] = np.nan
    w1, w2, w3 = (batch.known[name][:, None] for name in ("W1", "W2", "W3"))
    with_wise = np.stack([used[..., 1] - w2, used[..., 1] - w3], axis=2)
    optical = np.concatenate([delivered, corrected], axis=2)
    n = len(batch)
    return np.hstack([with_wise.reshape(n, -1), optical.reshape(n, -1), w1 - w2, w2 - w3])


def _colour(name: str, description: str, group: str) -> Feature:
    return Feature(name, "mag", description, group, "colour", ALERCE, min_points=1)


FAMILY = Family(
    "Colours",
    _compute,
    per_band=(
        _colour("{band}-W2", "{band}-W2 colour", "infrared excess"),
        _colour("{band}-W3", "{band}-W3 colour", "infrared excess"),
    ),
    per_colour=(
        _colour("{colour}_max", "{colour} colour of the peaks", "colour"),
        _colour("{colour}_mean", "mean {colour} colour", "colour"),
        _colour("{colour}_max_corr", "{colour} colour of the peaks with the reference", "colour"),
        _colour("{colour}_mean_corr", "mean {colour} colour with the reference", "colour"),
    ),
    per_object=(
        _colour("W1-W2", "W1-W2 colour", "infrared colour"),
        _colour("W2-W3", "W2-W3 colour", "infrared colour"),
    ),
)
