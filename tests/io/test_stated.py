"""What a file states of its values: time origins, units, limits and rejected points."""

import numpy as np
import polars as pl
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from pytest import approx

from oddlight import read
from oddlight.io import write_table
from tests.io.checks import assert_reads_as, assert_refused, kinds, written
from tests.io.test_formats import as_astropy

MJD = pl.col("mjd")


@pytest.mark.parametrize(
    ("name", "time", "system"),
    [
        ("time [hr]", MJD * 24, "observer"),
        ("time (yr)", MJD / 365.25, "observer"),
        ("time (yr)", 2000 + (MJD - 51544.5) / 365.25, "observer"),
        ("t [ks]", MJD * 86.4, "observer"),
        ("MJD-55000", MJD - 55000, "observer"),
        ("J.D.-2400000", MJD + 0.5, "observer"),
        ("JD-2400000.5", MJD, "observer"),
        ("HJD (-2440000)", MJD - 39999.5, "heliocentric"),
        ("BJD_TDB - 2458000", MJD - 57999.5, "barycentric"),
        ("Time (BJD - 2454833)", MJD - 54832.5, "barycentric"),
        ("Time - 2457000 [BTJD days]", MJD - 56999.5, "barycentric"),
        ("time [BKJD]", MJD - 54832.5, "barycentric"),
        ("time (JD)", MJD + 2400000.5, "observer"),
        ("MJD (TAI)", MJD, "observer-tai"),
    ],
)
def test_units_and_origins_in_the_name_of_a_time(table, tmp_path, name, time, system):
    table.with_columns(time.alias(name)).drop("mjd").write_csv(tmp_path / "a.csv")
    assert set(assert_reads_as(tmp_path / "a.csv", table).objects["time_system"]) == {system}


@pytest.mark.parametrize(
    ("keywords", "time", "system"),
    [
        ({"MJDREF": 58000.0, "TUNIT2": "d"}, MJD - 58000, "observer"),
        ({"MJDREF": 58000.0}, MJD - 58000, "observer"),
        (
            {"MJDREFI": 51910, "MJDREFF": 0.25, "TIMEUNIT": "s", "TIMEZERO": 60.0, "TIMESYS": "TT"},
            (MJD - 51910.25) * 86400 - 60,
            "observer-tt",
        ),
        ({"MJDREF": 58000.0, "TUNIT2": "s"}, (MJD - 58000) * 86400, "observer"),
        ({"JDREF": 2458000.0, "TREFPOS": "HELIOCENTER"}, MJD - 57999.5, "heliocentric"),
        ({"BJDREFI": 2457000, "BJDREFF": 0.5}, MJD - 57000, "barycentric"),
        ({"JDREF": 0.0}, MJD + 2400000.5, "observer"),
    ],
)
def test_fits_time_keywords(table, tmp_path, keywords, time, system):
    hdu = fits.table_to_hdu(as_astropy(table.with_columns(mjd=time).rename({"mjd": "TIME"})))
    hdu.header.update(keywords)
    hdu.writeto(tmp_path / "a.fits")
    assert set(assert_reads_as(tmp_path / "a.fits", table).objects["time_system"]) == {system}


@pytest.mark.parametrize("suffix", ["fits", "ecsv"])
def test_a_saved_astropy_time(table, tmp_path, suffix):
    given = as_astropy(table.drop("mjd"))
    given["time"] = Time(table["mjd"], format="mjd")
    given.write(tmp_path / f"a.{suffix}")
    assert_reads_as(tmp_path / f"a.{suffix}", table)


def test_a_votables_time_frame(table, tmp_path):
    path = tmp_path / "a.vot"
    as_astropy(table.with_columns(MJD - 58000).rename({"mjd": "obs_time"})).write(
        path, format="votable"
    )
    frame = '<TIMESYS ID="f" refposition="BARYCENTER" timeorigin="2458000.5" timescale="TCB"/>'
    text = path.read_text().replace("<TABLE", f"{frame}<TABLE", 1)
    written(path, text.replace('name="obs_time"', 'name="obs_time" ref="f" unit="d"'))
    assert set(assert_reads_as(path, table).objects["time_system"]) == {"barycentric"}


def test_a_row_of_units_under_the_header(table, tmp_path):
    text = table.with_columns(MJD * 24).rename({"mjd": "time"}).write_csv()
    path = written(tmp_path / "a.csv", text.replace("\n", "\n,[hr],,mag,mag\n", 1))
    assert not assert_reads_as(path, table).dropped


def test_an_origin_in_a_comment(table, tmp_path):
    text = table.with_columns(MJD - 56999.5).rename({"mjd": "time"}).write_csv()
    assert_reads_as(written(tmp_path / "a.csv", f"# Times are BJD - 2457000\n{text}"), table)


def test_a_unit_that_is_not_of_time_is_refused(table):
    cycles = table.rename({"mjd": "time [cycles]"})
    assert_refused(cycles, "not one of time")
    assert_reads_as(cycles, table, columns={"mjd": "time [cycles]"})


def test_joined_tables_with_different_headers_are_refused(table, tmp_path):
    text = table.write_csv() + table.select(table.columns[::-1]).write_csv()
    assert_refused(written(tmp_path / "a.csv", text), "second, different header")


def test_an_error_keeps_its_own_unit(table):
    flux = 10 ** (0.4 * (23.9 - pl.col("mag")))
    error = flux * pl.col("mag_err") / 1.0857362 / 1000
    in_flux = {"flux (uJy)": flux, "flux_err (mJy)": error}
    assert_reads_as(table.with_columns(**in_flux).drop("mag", "mag_err"), table)
    in_percent = {"flux (uJy)": flux, "flux_err [%]": pl.col("mag_err") * 100 / 1.0857362}
    assert_reads_as(table.with_columns(**in_percent).drop("mag", "mag_err"), table)
    in_mmag = table.with_columns((pl.col("mag_err") * 1000).alias("mag_err [mmag]"))
    assert_reads_as(in_mmag.drop("mag_err"), table)


def test_single_precision_julian_dates_are_refused(table):
    coarse = table.with_columns(jd=(MJD + 2400000.5).cast(pl.Float32)).drop("mjd")
    assert_refused(coarse, "single precision, which step by 0.25 day")


@pytest.mark.parametrize(
    ("name", "limit", "other"),
    [("nondet", "true", "false"), ("l_mag", ">", " "), ("Upperlimit", "T", "F"), ("limit", 1, 0),
     ("is_UL", 1, 0), ("mag_err", float("inf"), 0.1), ("detected", 0, 1),
     ("type", "upper limit", "seen")],
)  # fmt: skip
def test_limits_are_not_detections(table, tmp_path, name, limit, other):
    table.with_columns(pl.Series(name, [limit] * 2 + [other] * 22)).write_csv(tmp_path / "a.csv")
    curves = assert_reads_as(tmp_path / "a.csv", table.drop("mag_err"))
    assert curves.points["kind"].to_list() == ["limit"] * 2 + ["detection"] * 22


def test_a_blank_flux_with_an_error_and_a_zero_point_is_a_limit():
    rows = {"oid": "a", "mjd": [59000.0, 59001], "flux": [None, 100], "fluxerr": 2.0, "zp": 23.9}
    curves = read(rows)
    assert kinds(curves) == {"limit": 1, "detection": 1}
    assert curves.points["mag"].to_list() == approx([21.4, 18.9])


def test_rejected_points_are_not_good(table):
    assert read(table.with_columns(rejected=pl.int_range(24) < 5)).points["good"].sum() == 19


def test_comments_give_the_name_and_each_sections_band(tmp_path):
    section = "\n# FILTER {}\n#   MJD  MAG  MAGERR  Source\n\t58230.3\t19.1\t0.1\tnan\n"
    text = "# SNNAME:\tSN2020a\n" + section.format("g") + section.format("r")
    points = read(written(tmp_path / "a_photometry.dat", text)).points
    assert points.select("object_id", "band").rows() == [("SN2020a", "g"), ("SN2020a", "r")]


def test_without_a_header_a_band_may_follow_the_date(tmp_path):
    points = read(written(tmp_path / "a.dat", "2017-08-18T12:00:00 ps1::g 17.4 0.02\n")).points
    assert points.select("mjd", "band", "mag", "mag_err").row(0) == (57983.5, "ps1::g", 17.4, 0.02)


@pytest.mark.parametrize("suffix", ["ecsv", "fits"])
def test_converted_curves_carry_units(table, tmp_path, suffix):
    given = table.with_columns(flux_uJy=5.0, flux_err_uJy=1.0, ra=1.0, dec=2.0)
    write_table(read(given).to_table(), tmp_path / f"a.{suffix}")
    back = Table.read(tmp_path / f"a.{suffix}")
    found = [back[name].unit for name in ("mjd", "mag", "flux", "ra")]
    assert found == [units.day, units.mag, units.uJy, units.deg]
    assert np.array_equal(back["mag"], table["mag"])
