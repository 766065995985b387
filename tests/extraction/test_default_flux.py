"""The features of young outbursts, of separate ones, and of the rest frame."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddlight
from oddlight.bands import WAVELENGTHS
from oddlight.context.redshift import distance_modulus, extinction
from oddlight.extraction import Recipe
from oddlight.extraction.default.outburst import outburst_curves

RECIPE = Recipe("default", ("g", "r"), "both")


def points(time, band, mag, err=0.02):
    table = {"mjd": 59000 + np.asarray(time, float), "band": band, "mag": np.asarray(mag, float)}
    return pl.DataFrame(table).with_columns(object_id=pl.lit("a"), mag_err=err)


def limits(time, band, mag):
    return points(time, band, mag).rename({"mag": "limiting_mag"}).drop("mag_err")


def measured(*tables, **catalog):
    curves = oddlight.read(pl.concat(tables, how="diagonal"))
    given = pl.DataFrame({"object_id": "a", **catalog}) if catalog else None
    return RECIPE.extract(curves, catalog=given).table.row(0, named=True)


def supernova(time, stretch=1.0, dimming=(0, 0)):
    r, colour = 17 + ((time - 20) / 20) ** 2, 0.1 + 0.02 * (time - 20)
    g = points(time * stretch, "g", r + colour + dimming[0])
    return pl.concat([g, points(time * stretch, "r", r + dimming[1])])


def test_two_detections_give_a_rate_or_a_colour_but_not_both():
    one_band = measured(points([0, 2], "r", [19, 18.4]))
    assert one_band["overall_rate"] == pytest.approx(-0.3, abs=0.01)
    assert one_band["middle_colour"] is None
    one_night = measured(points([0], "g", [19.3]), points([0.02], "r", [19]))
    assert one_night["middle_colour"] == pytest.approx(0.3, abs=0.03)
    assert one_night["overall_rate"] is None
    neither = measured(points([0], "g", [19.3]), points([3], "r", [19]))
    assert neither["overall_rate"] is None and neither["middle_colour"] is None


def test_a_limit_the_night_before_is_a_rise_and_leaves_the_fading_as_it_is():
    fading = points([0, 1, 2], "r", [17.5, 18.5, 19.5])
    alone, limited = measured(fading), measured(fading, limits([-1], "r", [20.5]))
    assert alone["rise_from_limit"] is None
    assert 2.8 < limited["rise_from_limit"] < 3
    assert limited["overall_rate"] == alone["overall_rate"] == pytest.approx(1, abs=0.03)


def test_a_limit_afterwards_is_a_fading():
    row = measured(points([0, 1], "r", [18, 18]), limits([3], "r", [21]))
    assert 1.4 < row["fade_to_limit"] < 1.5


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(8, 70))
def test_no_day_after_the_last_detection_has_a_value(last):
    row = measured(supernova(np.arange(0.0, last + 1)))
    seen = max(last - 20, 0) + 3  # the bands peak a little apart
    for day in (10, 20, 30, 45):
        if day > seen + 3:
            assert row[f"fade_{day}d"] is None and row.get(f"colour_{day}d") is None
        elif day < seen - 6:
            assert row[f"fade_{day}d"] is not None
    assert row["fade_fastest"] >= 0 and row["rise_fastest"] >= 0


def test_a_day_in_a_long_gap_has_no_value():
    row = measured(supernova(np.append(np.arange(0.0, 28, 2), [76, 78, 80])))
    assert row["fade_5d"] is not None and row["fade_30d"] is None


def test_forced_photometry_gives_much_the_same_as_alerts():
    time, rng = np.arange(-300.0, 400, 2), np.random.default_rng(0)
    flux = 400 * np.exp(-(((time - 20) / 15) ** 2)) + rng.normal(0, 4, len(time))
    forced = points(time, "r", time).drop("mag", "mag_err")
    forced = forced.with_columns(flux_uJy=flux + 15, flux_err_uJy=4.0)
    seen = flux > 20
    mag, err = 23.9 - 2.5 * np.log10(flux[seen]), pl.Series(4.34 / flux[seen])
    first, second = measured(forced), measured(points(time[seen], "r", mag, err))
    for name in ("peak_so_far", "fade_15d", "rise_10d", "second_outburst", "overall_rate"):
        assert first[name] == pytest.approx(second[name], abs=0.05), name


def test_a_flux_that_changes_sign_is_no_outburst():
    wave = points(np.arange(12.0), "r", np.full(12, 18)).with_columns(sign=pl.Series([1, -1] * 6))
    row = measured(wave)
    assert row["overall_rate"] is None and row["fainter_share"] == 0.5


def test_redshift_and_dust_are_taken_out():
    time, z, ebv = np.arange(0.0, 56, 2), 0.3, 0.5
    dust = extinction(ebv, [WAVELENGTHS["g"], WAVELENGTHS["r"]])
    near, far = (
        measured(supernova(time)),
        measured(supernova(time, 1 + z, dust), redshift=z, ebv=ebv),
    )
    for name in ("fade_15d", "colour_10d", "latest_rate", "middle_colour", "median_g-r"):
        assert far[name] == pytest.approx(near[name], abs=1e-6), name
    assert far["peak_mjd"] - 59000 == pytest.approx((near["peak_mjd"] - 59000) * (1 + z))
    absolute = near["peak_so_far"] - distance_modulus(z) + 2.5 * np.log10(1 + z)
    assert near["absolute_mag"] is None and far["absolute_mag"] == pytest.approx(absolute)


def test_the_energy_of_a_steady_source_is_its_luminosity_times_its_time():
    time = np.arange(0.0, 11)
    row = measured(*(points(time, band, np.full(11, 17)) for band in "gr"), redshift=0.01)
    centimetres = 10 ** (distance_modulus(0.01) / 5 + 1) * 3.086e18
    frequency = 3e18 / np.sqrt(WAVELENGTHS["g"] * WAVELENGTHS["r"])
    luminosity = 4 * np.pi * centimetres**2 * 10 ** (-0.4 * (17 + 48.6)) * frequency
    assert row["radiated_energy"] == pytest.approx(luminosity * 10 * 86400, rel=0.04)


def test_a_second_outburst_is_seen_but_not_a_tail_or_a_steady_residue():
    first, later = supernova(np.arange(0.0, 56, 2)), np.arange(400.0, 440, 4)
    twice = measured(first, first.with_columns(pl.col("mjd") + 400, pl.col("mag") + 0.3))
    assert twice["second_outburst"] == pytest.approx(0.76, abs=0.05)
    assert twice["second_outburst_mjd"] == pytest.approx(59420, abs=6)
    tail = points(later - 260, "r", 20.3 + (later - 400) / 100)
    for other in (tail, points(later, "r", np.full(10, 18))):
        assert measured(first, other)["second_outburst"] < 0.05


def test_a_few_points_in_other_states_give_no_median_colour():
    g = points([0, 6], "g", [14.3, 15])
    assert measured(g, points([0, 15], "r", [14.6, 19]))["median_g-r"] is None
    steady = measured(points([0, 6], "g", [15, 15.1]), points([3], "r", [14.55]))
    assert steady["median_g-r"] == pytest.approx(0.5)


def test_a_bands_fit_is_drawn_only_over_its_own_detections():
    days = np.arange(0, 40, 2.0)
    table = supernova(days).filter((pl.col("band") == "r") | (pl.col("mjd") >= 59020))
    first = dict(
        outburst_curves(oddlight.read(table), RECIPE).group_by("band").min()["band", "mjd"].rows()
    )
    assert first == pytest.approx({"r": 59000, "g": 59020}, abs=1)
