import numpy as np
import polars as pl
import pytest

import oddlight
from oddlight.extraction import Recipe
from oddlight.extraction.default.outburst import outburst_curves


def curves_of(time, **bands):
    noise = np.random.default_rng(0).normal(0, 0.01, (len(bands), len(time)))
    tables = [
        pl.DataFrame(
            {"object_id": "a", "mjd": 59000 + time, "band": b, "mag": m + n, "mag_err": 0.01}
        )
        for (b, m), n in zip(bands.items(), noise, strict=True)
    ]
    return oddlight.read(pl.concat(tables))


def measured(time, **bands):
    curves = curves_of(time, **bands)
    return Recipe.for_curves(curves).extract(curves).table.row(0, named=True)


def outburst(time):
    return 17 + ((time - 20) / 20) ** 2


def test_an_outburst_gives_its_rise_fading_and_colours():
    time = np.arange(0.0, 56, 2)
    colour = 0.1 + 0.02 * (time - 20)
    row = measured(time, g=outburst(time) + colour / 2, r=outburst(time) - colour / 2)
    expected = {"outburst_peak": 17, "rise_10d": 0.25, "fade_20d": 1, "colour_0d": 0.1}
    expected |= {"reddening_0d_to_20d": 0.4}
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=0.03)
    assert row["outburst_width"] == pytest.approx(20, abs=1)
    assert row["fade_time_1mag"] == pytest.approx(20, abs=0.5)
    assert row["fade_70d"] is None and row["fold_period"] is None


def test_the_moments_of_a_gaussian_outburst_and_its_second_peak():
    time = np.arange(0.0, 61, 1.5)
    flux = np.exp(-(((time - 30) / 10) ** 2) / 2)
    row = measured(time, r=17 - 2.5 * np.log10(flux))
    expected = {"outburst_duration": 10 * np.sqrt(2 * np.pi), "outburst_spread": 10}
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=0.03)
    for name in ("outburst_skew", "early_dip", "rebrightening"):
        assert row[name] == pytest.approx(0, abs=0.03)
    wavy = 17 + time / 100 + 0.5 * np.sin(np.pi * time / 40) ** 2
    row = measured(time, r=wavy)
    assert row["rebrightening"] == pytest.approx(wavy[:20].max() - wavy[20:].min(), abs=0.03)
    assert row["outburst_lag"] > 20


def test_of_two_like_peaks_one_is_the_peak_and_not_the_dip_between():
    time = np.arange(0.0, 81, 2)
    row = measured(time, r=17 + np.cos(np.pi * time / 40) ** 2)
    assert row["outburst_peak"] == pytest.approx(17, abs=0.05)
    assert row["rise_10d"] == pytest.approx(0.5, abs=0.1)


def test_tiny_formal_errors_do_not_make_a_small_change_significant():
    points = curves_of(np.arange(0.0, 20, 0.1), r=np.full(200, 12.0)).points
    table = oddlight.features(points.with_columns(mag_err=1e-4)).table
    assert table["within_night_most"].item() < 4 and table["significance"].item() < 1


def test_strays_and_one_bad_point_leave_the_outburst_as_it_is():
    time = np.append(np.arange(0.0, 56, 2), [700, 900])
    mag = np.minimum(outburst(time), 20.1)
    mag[18] -= 1.5
    row = measured(time, r=mag)
    assert (row["outburst_peak"], row["fade_20d"]) == pytest.approx((17, 1), abs=0.15)
    assert row["colour_0d"] is None


def test_the_drawn_outburst_follows_each_band():
    time = np.arange(0.0, 56, 2)
    curves = curves_of(time, g=outburst(time) + 0.5, r=outburst(time))
    drawn = outburst_curves(curves, Recipe.for_curves(curves)).filter(band="g")
    np.testing.assert_allclose(drawn["mag"], outburst(drawn["mjd"] - 59000) + 0.5, atol=0.04)


def test_a_pulsator_gives_its_folded_shape_and_no_outburst():
    time = np.sort(np.random.default_rng(1).uniform(0, 900, 200))
    angle = 2 * np.pi * time / 0.57
    row = measured(time, r=15 - 0.4 * np.sin(angle) - 0.15 * np.sin(2 * angle))
    assert row["fold_period"] == pytest.approx(0.57, rel=1e-3)
    assert row["fold_harmonic_2"] / row["fold_harmonic_1"] == pytest.approx(0.375, abs=0.02)
    assert row["fold_rise"] < 0.4 and row["fold_explained"] > 0.98
    assert row["outburst_peak"] is None


@pytest.mark.parametrize("seed", range(5))
def test_a_pulsator_seen_in_two_bands_on_each_night_has_no_outburst(seed):
    time = np.sort(np.random.default_rng(seed).uniform(0, 200, 28))
    wave = 0.5 * np.sin(2 * np.pi * time / 0.57)
    assert measured(time, g=15.3 + wave, r=15 + wave)["outburst_peak"] is None


def test_negative_subtractions_are_no_part_of_an_outburst():
    time = np.arange(0.0, 56, 2)
    rising = curves_of(time, r=outburst(time)).points.with_columns(sign=1)
    dipping = rising.with_columns(pl.col("mjd") + 60, pl.col("mag") - 1, sign=-1)
    points = pl.concat([rising, dipping, dipping.with_columns(object_id=pl.lit("b"))])
    both, dip = oddlight.features(points).table["outburst_peak"]
    assert both == pytest.approx(17, abs=0.03) and dip is None


def test_changes_by_lag_match_a_plain_sum_over_all_pairs():
    time = np.arange(0.0, 2000, 7)
    mag = 18 + np.cumsum(np.random.default_rng(2).normal(0, 0.05, len(time)))
    row = measured(time, r=mag)
    lag, change = time[:, None] - time, abs(mag[:, None] - mag)
    plain = np.sqrt(np.pi / 2) * change[(lag > 60) & (lag <= 400)].mean()
    assert row["change_over_months"] == pytest.approx(plain, rel=0.05)
    assert row["range_90"] == pytest.approx(np.ptp(np.quantile(mag, [0.05, 0.95])), abs=0.02)
