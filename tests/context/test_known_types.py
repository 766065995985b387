import numpy as np
import polars as pl
import pytest

import oddlight
from oddlight.context.known_types import known_type, unlike_type

RNG = np.random.default_rng(0)
TIME = 59000 + np.sort(RNG.choice(120, 50, replace=False)) + RNG.uniform(0.1, 0.4, 50)
PULSATING = 17 + 0.45 * np.sin(2 * np.pi * TIME / 0.567)
FLARING = 19 - 2.5 * np.exp(-(((TIME - 59050) / 12) ** 2))
FADING = 18 + (TIME - 59000) / 90


def said(kind, mag, period=None, column="match_type", names=("mag", "mag_err")):
    table = {"object_id": "a", "mjd": TIME, "band": "r", names[0]: mag, names[1]: 0.03}
    objects = pl.DataFrame({"object_id": ["other", "a"], column: [None, kind]})
    periods = pl.Series([None, period], dtype=pl.Float64)
    other, sentence = unlike_type(objects, oddlight.read(pl.DataFrame(table)), periods)
    assert other is None
    return sentence


@pytest.mark.parametrize(
    ("names", "noun"),
    [
        (["RRAB", "RRC:", "RR(B)", "RR*", "RRLyrae", "RRLyr_Candidate", "RRL"], "an RR Lyrae star"),
        (["EA/SD", "EB*", "EclBin", "E"], "an eclipsing binary"),
        (["QSO", "Seyfert_1", "Sy2", "AGN_Candidate"], "an active galaxy"),
        (["SN", "SN Ia", "SNII", "SLSN-I"], "a supernova"),
        (["UGSU", "EA+UG", "Blazar", "SNR", "Galaxy", "EmG", "ELL", "", None], None),
    ],
)
def test_names_of_types(names, noun):
    assert {getattr(known_type(name), "noun", None) for name in names} == {noun}


def test_ordinary_members_are_left_alone():
    assert said("RRAB", PULSATING) is None
    assert said("RRAB", PULSATING, period=2 * 0.567) is None
    assert said("UGSU", FLARING) is None
    assert said("QSO", FADING) is None
    assert said("RRAB", np.where(np.arange(50) == 9, 12, PULSATING)) is None


def test_departures_are_told():
    assert said("RRAB", FLARING).startswith("Listed as an RR Lyrae star (RRAB), but it rose 2.")
    assert "rose" in said("QSO", FLARING, column="broker_type")
    assert "fell" in said("BY", 38 - FLARING)
    assert "changed smoothly by 1.3 mag" in said("EW", FADING)
    assert said("Mira", PULSATING, 0.567).endswith("but it repeats every 0.567 days.")


def test_a_difference_has_no_amplitude():
    assert said("QSO", FLARING, names=("magpsf", "sigmapsf")) is None


def test_periods_alone_without_curves():
    objects = pl.DataFrame({"object_id": ["a", "b"], "match_type": ["DSCT", "DSCT"]})
    assert unlike_type(objects, None, pl.Series([0.1, 5])).is_null().to_list() == [True, False]
    assert unlike_type(objects, None).count() == 0
