import numpy as np
from astropy.cosmology import Planck18

from oddlight.context.redshift import distance_modulus, extinction


def test_distance_modulus_equals_astropy():
    z = np.geomspace(1e-5, 10, 40)
    np.testing.assert_allclose(distance_modulus(z), Planck18.distmod(z).value, rtol=0, atol=1e-7)
    assert np.isnan(distance_modulus([0, -99, np.nan])).all()
    assert distance_modulus(0.1).shape == ()


def test_extinction_equals_an_independent_implementation():
    wavelength = [1400, 2200, 3600, 4746, 6366, 8700, 12500, 22000]
    # From the package `extinction`: ccm89(wavelength, 3.1, 3.1).
    expected = [8.8001, 9.7703, 4.8613, 3.725, 2.6295, 1.5749, 0.8744, 0.3519]
    np.testing.assert_allclose(extinction(1, wavelength), expected, atol=1e-4)


def test_extinction_broadcasts_and_keeps_what_is_missing():
    found = extinction(np.array([[0], [0.2], [np.nan]]), [5495, np.nan, 900])
    np.testing.assert_allclose(found[:2, 0], [0, 0.62], atol=1e-3)
    assert np.isnan(found[2]).all()
    assert np.isnan(found[:, 1:]).all()
