"""The baseline of forced photometry."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import oddlight
from oddlight.extraction import Recipe
from oddlight.extraction.baseline import subtract_baseline

DAYS = np.arange(-400.0, 600, 4)
FLARE = 400 * np.exp(-np.maximum(DAYS, 0) / 30 - np.minimum(DAYS, 0) ** 2 / 200)
APPARENT = {"photometry": pl.lit("apparent")}


def forced(flux, *, since=-400, **columns):
    noise = np.random.default_rng(0).normal(0, 5, len(DAYS))
    table = pl.DataFrame(
        {"mjd": 59_000 + DAYS, "flux_uJy": flux + noise, "flux_err_uJy": 5.0, **columns}
    )
    table = table.with_columns(object_id=pl.lit("a"), band=pl.lit("g"), kind=pl.lit("forced"))
    return oddlight.read(table.filter(since <= DAYS))


def removed(curves):
    return (curves.points["flux"] - subtract_baseline(curves).points["flux"]).to_numpy()


@pytest.mark.parametrize("offset", [-60, 8, 60])
def test_an_offset_is_measured_before_the_outburst_and_a_plateau_stays(offset):
    np.testing.assert_allclose(removed(forced(FLARE + offset + 25 * (DAYS > 0))), offset, atol=2)


def test_the_plateau_of_an_earlier_outburst_is_no_baseline():
    assert not removed(
        forced(np.roll(FLARE, -60) / 3 + 8 * (DAYS > -240) + np.roll(FLARE, 120))
    ).any()


def test_a_bare_table_with_negative_fluxes_is_forced_photometry():
    curves = oddlight.read(
        forced(FLARE - 600)
        .points.select("object_id", "mjd", "flux", "flux_err")
        .rename({"flux": "flux_uJy", "flux_err": "flux_err_uJy"})
    )
    np.testing.assert_allclose(removed(curves), -600, atol=2)


def test_each_template_has_its_own_offset():
    field = np.arange(len(DAYS)) % 2
    curves = forced(FLARE + 30 * field, reference_id=field)
    np.testing.assert_allclose(removed(curves), 30 * field, atol=2.5)


def test_a_late_stretch_serves_only_where_it_is_negative():
    assert not removed(forced(FLARE + 25, since=-20)).any()
    np.testing.assert_allclose(removed(forced(FLARE - 25, since=-20)), -25, atol=2)


@pytest.mark.parametrize(
    "curves",
    [
        lambda: forced(FLARE),
        lambda: forced(40 + 0 * DAYS),
        lambda: forced(40 + 100 * np.sin(DAYS / 23)),
        lambda: replace(
            total := forced(FLARE + 60), objects=total.objects.with_columns(**APPARENT)
        ),
    ],
    ids=["no offset", "no outburst", "a variable star", "total flux"],
)
def test_nothing_is_taken_off(curves):
    assert not removed(curves()).any()


def test_only_the_default_set_takes_it_off():
    def span(feature_set):
        return Recipe(feature_set, ("g",)).extract(forced(FLARE + 60)).table["time_span"][0]

    assert span("default") < 150 and span("alerce") == np.ptp(DAYS)
