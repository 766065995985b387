"""Distances from redshift, and the extinction by the Galaxy's dust."""

import numpy as np
from numpy.polynomial import legendre, polynomial
from numpy.typing import ArrayLike

# Astropy's `Planck18`, restated because importing `astropy.cosmology` takes about a second.
_HUBBLE_DISTANCE_MPC = 299_792.458 / 67.66
_OMEGA_MATTER = 0.30966
_OMEGA_PHOTONS = 5.402015137139353e-05
_NEUTRINO_SPECIES = 3.046
_NEUTRINO_MASS_OVER_KT = 357.9121520967381  # today, of the one massive species (0.06 eV)
_NODES, _WEIGHTS = legendre.leggauss(12)  # good to 1e-8 mag up to a redshift of 10

R_V = 3.1  # A(V) / E(B-V) of the Galaxy's diffuse dust
# Cardelli, Clayton & Mathis (1989), equations 3a and 3b: powers of (1 / micron - 1.82).
_OPTICAL_A = (1, 0.17699, -0.50447, -0.02427, 0.72085, 0.01979, -0.77530, 0.32999)
_OPTICAL_B = (0, 1.41338, 2.28305, 1.07233, -5.38434, -0.62251, 5.30260, -2.09002)


def _omega_radiation(expansion: np.ndarray | float) -> np.ndarray | float:
    """Photons and neutrinos at 1 + z = `expansion`, by Komatsu et al. (2011), equation 26."""
    massive = (1 + (0.3173 * _NEUTRINO_MASS_OVER_KT / expansion) ** 1.83) ** (1 / 1.83)
    return _OMEGA_PHOTONS * (1 + 0.22710731766 * _NEUTRINO_SPECIES / 3 * (massive + 2))


def distance_modulus(redshift: ArrayLike) -> np.ndarray:
    """The distance modulus in the Planck 2018 cosmology, as Astropy's `Planck18.distmod`.

    Parameters
    ----------
    redshift : array_like
        Of any shape. Peculiar velocities are not allowed for: 300 km/s is 0.2 mag at 0.01.

    Returns
    -------
    numpy.ndarray
        Magnitudes, of the same shape. NaN where the redshift is missing or not positive.

    Examples
    --------
    >>> distance_modulus([0.05, 0]).round(2)
    array([36.81,   nan])
    """
    z = np.asarray(redshift, float)
    z = np.where(z > 0, z, np.nan)
    if np.isnan(z).all():
        return z
    half_range = np.log1p(z) / 2
    omega_lambda = 1 - _OMEGA_MATTER - _omega_radiation(1.0)
    integral = np.zeros_like(z)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        expansion = np.exp(half_range * (node + 1))
        density = expansion**3 * (_OMEGA_MATTER + _omega_radiation(expansion) * expansion)
        integral += weight * expansion / np.sqrt(density + omega_lambda)
    return 5 * np.log10((1 + z) * _HUBBLE_DISTANCE_MPC * half_range * integral) + 25


def extinction(ebv: ArrayLike, wavelength: ArrayLike) -> np.ndarray:
    """Galactic extinction, by the law of Cardelli, Clayton & Mathis (1989) with R(V) = 3.1.

    Parameters
    ----------
    ebv : array_like
        The colour excess E(B-V), in magnitudes.
    wavelength : array_like
        As observed, in angstrom. It is broadcast against `ebv`. The infrared power law is
        continued beyond 3.3 micron.

    Returns
    -------
    numpy.ndarray
        Magnitudes to subtract. NaN where an argument is NaN, and below 1,250 angstrom.

    Examples
    --------
    >>> extinction(0.5, [4746, 6366]).round(2)
    array([1.86, 1.31])
    """
    x = 1e4 / np.asarray(wavelength, float)
    infrared = (0.574 * R_V - 0.527) * x**1.61
    optical = polynomial.polyval(x - 1.82, R_V * np.array(_OPTICAL_A) + _OPTICAL_B)
    far = np.maximum(x - 5.9, 0)
    a = 1.752 - 0.316 * x - 0.104 / ((x - 4.67) ** 2 + 0.341) - 0.04473 * far**2 - 0.009779 * far**3
    b = -3.090 + 1.825 * x + 1.206 / ((x - 4.62) ** 2 + 0.263) + 0.2130 * far**2 + 0.1207 * far**3
    per_ebv = np.select([x < 1.1, x < 3.3, x <= 8], [infrared, optical, R_V * a + b], np.nan)
    return np.asarray(ebv, float) * per_ebv
