import re
import warnings

import numpy as np
import pytest
from hypothesis import given, settings

from oddlight.explain.headlines import headline
from oddlight.explain.outbursts import Typical
from oddlight.vetting.photometry import without_residues
from tests.vetting.made import START, any_curve, curve_of, supernova

IA = Typical("an SN Ia", {5: (0, 0.1, 0.2), 10: (0.1, 0.3, 0.5), 30: (1, 1.5, 2)})
DAYS = np.arange(0, 70, 3)
YEARS = np.arange(0, 2000, 10)


def said(*bands, **options):
    return headline(curve_of(*bands, **{"err": 0.001} | options), IA)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(any_curve())
def test_every_curve_gets_one_line_whose_dates_were_observed(curve):
    with warnings.catch_warnings(action="error"):
        line = headline(without_residues(curve), IA)
    assert line.endswith(".") and not re.search(r"\n|\bnan\b|\binf\b", line)
    dates = [float(mjd) for mjd in re.findall(r"MJD (\d+)", line)]
    assert dates and all(curve.time[0] - 1 <= mjd <= curve.time[-1] + 1 for mjd in dates)


def test_a_fast_blue_fade():
    days = np.arange(0, 13, 1.5)
    assert said((days, 18 + days / 7), (days, 18.3 + days / 8)) == (
        "First seen at magnitude 18.0 in g at MJD 60000, then faded 1.7 mag in 12 days, "
        "four times as fast as an SN Ia; stayed blue (g − r = −0.2)."
    )


def test_young_alerts():
    assert said(([0, 2], [19.5, 18.2])) == (
        "Rose 1.3 mag in 2 days to magnitude 18.2 in g at MJD 60002, its latest and brightest."
    )
    assert said(([0, 0.125], [17, 17.6]), unseen=[(-1, 0, 20.5)]) == (
        "Detected on one night, MJD 60000.3, at magnitude 17.0 in g, 3.5 mag above a limit 1 day "
        "earlier, and faded 0.6 mag in 3 hours."
    )


def test_two_outbursts():
    line = said((np.append(DAYS, DAYS + 700), np.tile(supernova(DAYS), 2)))
    assert line.startswith("Two outbursts, 700 days apart")


@pytest.mark.parametrize(
    ("mag", "words"),
    [
        (18 - 3.0 * (YEARS % 500 == 100), "Four brightenings, the largest 3.0 mag above"),
        (18 + 2.0 * (abs(YEARS - 900) < 45), "faint for at least 80 days"),
        (18 + YEARS / 1000, "Faded from magnitude 18.2 in g around MJD 60195 to 19.8"),
        (18 + 0 * YEARS, "Stayed near magnitude 18.0 in g for 5 years"),
    ],
)
def test_lasting_sources(mag, words):
    assert words in said((YEARS, mag), transient=False)


def test_eclipses_and_pulsations():
    phase = (START + YEARS) / 0.6123 % 1
    options = {"transient": False, "period": 0.6123}
    assert said((YEARS, 15.0 + (phase < 0.1)), **options).startswith("Eclipses 1.00 mag deep")
    assert "with a period of 0.6123 days" in said((YEARS, 15 + phase), **options)


def test_a_pace_is_given_only_if_few_of_the_class_fade_so():
    curve = curve_of((DAYS[:11], 17 + DAYS[:11] / 20), err=0.001)
    narrow, broad = (Typical("an SLSN", {5: (0, 0.1, 0.2), 40: (0, 0.5, top)}) for top in (1, 3))
    assert "four times as fast as an SLSN" in headline(curve, narrow)
    assert "as fast" not in headline(curve, broad)
