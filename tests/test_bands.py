"""Bands' spellings, wavelengths and order."""

import pytest

from oddlight import OddlightError
from oddlight.bands import (
    WAVELENGTHS,
    blue_to_red,
    parse_band_options,
    split_choices,
    standard_name,
    wavelength,
)

SPELLINGS = {
    "r": "r sdssr SDSS-r SDSS_R r' rprime ZTF_r ztfr zr lsstr PS1.r rP1 r_sdss desr SR rmag r-ZTF",
    "R": "R Rc R_C bessellr Cousins_R",
    "I": "Ic bessell_i",
    "G": "G Gaia_G gaia::g Gmag phot_g",
    "BP": "bp G_BP gaiabp",
    "K": "Ks 2massks K_s",
    "o": "orange ATLAS-o atlaso",
    "W1": "w1 WISE_W1",
    "TESS": "tess",
    "UVW1": "uvw1 uvot::uvw1 Swift_UVW1",
}


@pytest.mark.parametrize("band", SPELLINGS)
def test_spellings(band):
    assert {standard_name(name) for name in SPELLINGS[band].split()} == {band}


def test_a_standard_or_unknown_name_stays():
    names = [*WAVELENGTHS, "X", "unknown", "1", "", "band", "sdss", "F814W", "b", "v"]
    assert [standard_name(name) for name in names] == names
    assert wavelength("X") is None and wavelength("sdssg") == wavelength("g")


@pytest.mark.parametrize("order", ["BP G RP", "Y J H K", "u g c r o i z y", "UVW2 UVW1 U B V R I"])
def test_order_is_by_wavelength(order):
    assert blue_to_red(sorted(order.split())) == tuple(order.split())


def test_unknown_bands_come_last_unless_their_wavelength_is_stated():
    assert blue_to_red(["X", "A", "r", "g"]) == ("g", "r", "A", "X")
    assert blue_to_red(["X", "r", "g"], {"X": 5000}) == ("g", "X", "r")


@pytest.mark.parametrize("option", ["R", "R=", "=r", "X=0.62", "X=nan", "X=-6200"])
def test_bad_options_are_refused(option):
    with pytest.raises(OddlightError, match="band"):
        split_choices(parse_band_options([option]))
