import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from astropy import units
from astropy.coordinates import SkyCoord, get_body_barycentric
from astropy.time import Time
from pytest import approx

from oddlight import read
from oddlight.io import apply_ids, clean, expand, match_labels, merged_ids, raw_batches, read_input
from oddlight.io import release_positions as positions
from oddlight.io.cleaning.raw import concat
from tests.io.checks import assert_reads_as, assert_refused, assert_same_curves, kinds, written

MJD = pl.col("mjd")
MOMENT = pl.lit(datetime(1858, 11, 17)) + pl.duration(seconds=MJD * 86400)


@pytest.mark.parametrize(
    ("name", "time", "system"),
    [
        ("JD", MJD + 2400000.5, "observer"),
        ("time", MJD + 2400000.5, "observer"),
        ("HJD", MJD + 2400000.5, "heliocentric"),
        ("HJD", MJD + 0.5, "heliocentric"),
        ("hjd", MJD - 49999.5, "heliocentric"),
        ("BJD-2457000", MJD - 56999.5, "barycentric"),
        ("hmjd", MJD, "heliocentric"),
        ("time (s)", MJD * 86400, "observer"),
        ("date", MOMENT, "observer"),
        ("date", MOMENT.dt.strftime("%Y/%m/%d %H:%M"), "observer"),
        ("date", MOMENT.dt.strftime("%-d %b %Y %H:%M"), "observer"),
        ("date", MOMENT.dt.strftime("%Y %B %-d.125"), "observer"),
        ("DATE-OBS", MOMENT.dt.strftime("%Y-%m-%dT%H:%M:%S.000Z"), "observer"),
        ("time", (MOMENT + timedelta(hours=2)).dt.strftime("%Y-%m-%dT%H:%M:%S+02:00"), "observer"),
    ],
)
def test_dates(table, name, time, system):
    curves = assert_reads_as(table.with_columns(time.alias(name)).drop("mjd"), table)
    assert set(curves.objects["time_system"]) == {system}


def test_ambiguous_dates_are_refused(table):
    assert_refused(table.with_columns(mjd=pl.lit("01/02/2024")), "'01/02/2024'.*ISO date")
    serial = table.with_columns(date=MJD - 15018).drop("mjd")
    assert_refused(serial, "spreadsheet's day counts")
    assert len(read(serial, columns={"mjd": "date"})) == 3


def test_mixed_time_systems_are_converted_where_the_position_is_known():
    star, mjd = SkyCoord(270, -20, unit="deg"), np.array([58290.2, 58470.3])
    moments = Time(mjd, format="mjd", scale="tdb")
    earth = get_body_barycentric("earth", moments) - get_body_barycentric("sun", moments)
    delay = earth.dot(star.cartesian).to_value(units.lyr) * 365.25
    assert abs(delay).min() > 400 / 86400
    point = {"object_id": "a", "mag": 15.0, "mag_err": 0.1}
    solar = pl.DataFrame(point | {"hjd": mjd + delay + 2400000.5})
    atomic = pl.DataFrame(point | {"midpointMjdTai": [58600 + 37 / 86400]})
    plain = pl.DataFrame(point | {"mjd": [58500.0]})
    curves = read([solar, atomic, plain.with_columns(ra=270.0, dec=-20.0)])
    assert curves.points["mjd"].to_list() == approx([*mjd, 58500, 58600], rel=0, abs=0.1 / 86400)
    assert curves.objects["time_system"].to_list() == ["observer"]

    curves = read([solar, plain, solar.with_columns(object_id=pl.lit("b"))])
    assert curves.objects.rows() == [("b", "heliocentric")]
    assert "heliocentric" in curves.skipped.filter(object_id="a")["reason"].item()


def test_fluxes_need_a_zero_point(table):
    flux = 10 ** (0.4 * (25 - pl.col("mag")))
    counts = table.with_columns(flux=flux, flux_err=flux * pl.col("mag_err") / 1.0857362)
    assert_reads_as(counts, table)
    counts = counts.drop("mag", "mag_err")
    assert_refused(counts, "zero point of column 'flux' is unknown")
    assert_reads_as(counts, table, columns={"zero_point": "25"})
    assert_reads_as(counts.with_columns(zp=25.0), table)
    in_units = counts.with_columns(pl.col("flux", "flux_err") * 10 ** (0.4 * 6.4))
    assert_reads_as(in_units.rename({"flux": "flux_nJy", "flux_err": "flux_err_nJy"}), table)


def test_a_missing_error_column_is_never_guessed(table, caplog):
    bare = table.drop("mag_err")
    for given in (bare, bare.with_columns(mag_err=None), read(bare)):
        assert_refused(given, r"no error column \(mag_err\)", read_input)
    points = read(bare).points
    assert (points.height, points["mag_err"].count(), points["good"].sum()) == (24, 0, 0)
    assert "no error column" in caplog.text
    assert_reads_as(bare, bare.with_columns(mag_err=0.05), columns={"mag_err": "0.05"})


def test_naming_columns(table):
    odd = table.rename({"mjd": "epoch", "mag": "Vmag"})
    assert_refused(odd, "no time column.*--column mjd=NAME", read_input)
    assert_refused(odd, "no magnitude or flux column", columns={"mjd": "epoch"})
    assert_reads_as(odd, table, columns={"mjd": "epoch", "mag": "vmag"})
    assert_refused(table, "no column 'filtr'", columns={"band": "filtr"})
    assert_refused(table, "expected ROLE=NAME", columns={"colour": "band"})
    assert_refused(table.with_columns(MAG=1.0), "could both be mag")


def test_limits_in_a_file_of_their_own_or_among_detections(table):
    limits = table.select("object_id", MJD + 0.5, "band", limiting_mag=20.5)
    together = read([table, limits])
    assert kinds(together) == {"detection": 24, "limit": 24}
    assert_same_curves(read(pl.concat([table, limits], how="diagonal")), together)
    marked = limits.rename({"limiting_mag": "mag"}).with_columns(is_limit=True)
    assert_same_curves(read(pl.concat([table, marked], how="diagonal")), together)


def test_atlas(tmp_path):
    header = "###MJD m dm uJy duJy F err chi/N RA Dec x y maj min phi apfit mag5sig Sky Obs\n"
    row = "{} {} 0.1 {} 10 o {} 1 320.7 49.6 500 500 3 3 0 -0.5 19 19 02a\n"
    rows = [(57232.1, 18.9, 100, 0), (57233.1, -18.9, -100, 0), (57234.1, 18.9, 100, 1)]
    points = read(
        written(tmp_path / "a.txt", header + "".join(row.format(*r) for r in rows))
    ).points
    assert points["mag"].to_list() == approx([18.9] * 3)
    assert points.select("band", "kind", "flux", "good").rows() == [
        ("o", "forced", 100, True),
        ("o", "forced", -100, True),
        ("o", "forced", 100, False),
    ]


def test_asas_sn(tmp_path):
    text = """HJD,UT Date,Camera,FWHM,Limit,mag,mag_err,flux(mJy),flux_err,Filter
2456000.5,2012-03-14.0,bb,2,99.990,99.990,99.990,99.990,99.990,V
2456001.5,2012-03-15.0,bb,2,15.944,>15.944,99.990,-0.157,0.322,V
2456002.5,2012-03-16.0,bb,2,17.000,14.5,0.03,6.1,0.2,V
"""
    curves = read(written(tmp_path / "a.csv", text))
    assert curves.points.select("mjd", "kind", "mag", "mag_err").rows() == [
        (56001, "limit", 15.944, None),
        (56002, "detection", 14.5, 0.03),
    ]
    assert curves.dropped == {"missing or impossible brightness": 1}


def test_asas_sn_sky_patrol_2():
    rows = {"jd": [2456000.5 + day for day in range(4)], "flux": 1.0, "mag": 16.0, "camera": "bb"}
    rows |= {"asas_sn_id": 1, "mag_err": [0.1, 99.999, 0.1, 0.1], "quality": list("GGBU")}
    points = read(rows | {"phot_filter": "g"}).points
    assert set(points["band"]) == {"g"}
    assert points.select("kind", "good").rows() == [
        ("detection", True),
        ("limit", True),
        ("detection", False),
        ("detection", False),
    ]


def test_a_psf_flux_is_not_taken_for_rubins_on_its_name_alone():
    rows = {"objID": 1, "obsTime": [56000.0], "psfFlux": 0.001, "psfFluxErr": 1e-5}
    assert_refused(rows, "zero point of column 'psfFlux' is unknown")


def test_data_release_files_can_be_named_after_their_stars(tmp_path):
    pl.concat([release(G), release(G_ELSEWHERE, offset=0.1, start=58300.2)]).write_csv(
        tmp_path / "RR Lyr.csv"
    )
    curves = read(tmp_path, columns={"object_id": "filename"})
    assert curves.ids.to_list() == ["RR Lyr"]
    assert curves.points["field_offset"].abs().max() == approx(0.1, abs=0.01)


def test_ztf_forced_photometry_is_filtered_on_its_status_as_text(tmp_path):
    text = """# Requested input R.A. = 210.5 degrees
# Requested input Dec. = -6.25 degrees
 index, filter, diffmaglim, zpdiff, jd, forcediffimflux, forcediffimfluxunc, procstatus
#
 0 ZTF_g 20 26.4 2458200.5 1000 50 0
 1 ZTF_g 20 26.4 2458201.5 1 50 56,57
 2 ZTF_g 20 26.4 2458202.5 null null 56
 3 ZTF_g 20 23.9 2458203.5 -100 5 57
# -----
"""
    curves = read(written(tmp_path / "forcedphotometry_req01_lc_ZTF20acfkyll.txt", text))
    assert curves.points["good"].to_list() == [True, False, False, True]
    assert curves.points["flux"].gather([0, 3]).to_list() == approx([100, -100])
    assert kinds(curves) == {"forced": 4}
    assert curves.objects.select("object_id", "ra", "dec").rows() == [
        ("ZTF20acfkyll", 210.5, -6.25)
    ]


def test_alerce_json_and_its_placeholders(tmp_path):
    point = {"mjd": 59000.0, "fid": 2, "mag": 19.0, "e_mag": 0.1, "isdiffpos": -1, "candid": "5"}
    corrected = {"mag_corr": 17.5, "e_mag_corr": 100.0, "e_mag_corr_ext": 0.02}
    body = {
        "detections": [
            point | corrected | {"extra_fields": {"rb": 0.9, "drb": None}},
            point | {"mjd": 59001, "mag_corr": 100, "extra_fields": {"rb": 0.2, "drb": 0.5}},
        ],
        "non_detections": [{"mjd": 58999.0, "fid": 2, "diffmaglim": 20.0}],
        "forced_photometry": [point | {"mag": 100.0, "extra_fields": {"procstatus": "61"}}],
    }
    curves = read(written(tmp_path / "ZTF17aabopdz_v2_lightcurve.json", json.dumps(body)))
    assert curves.ids.to_list() == ["ZTF17aabopdz"]
    assert curves.points.select(
        "band", "kind", "mag", "apparent_mag_err", "sign", "good"
    ).rows() == [
        ("r", "limit", 20, None, None, True),
        ("r", "detection", 19, 0.02, -1, True),
        ("r", "forced", None, None, -1, False),
        ("r", "detection", 19, None, -1, False),
    ]


def test_fink_rows_state_difference_photometry():
    rows = {"i:objectId": "ZTF1", "i:jd": [2459000.5, 2459001.5, 2459002.5], "i:fid": 1}
    values = {"i:magpsf": [18.0, 18.0, None], "i:sigmapsf": [0.1, 0.1, None], "i:diffmaglim": 20.0}
    curves = read(rows | values | {"d:tag": ["valid", "badquality", "upperlim"]})
    assert curves.points.select("kind", "good").rows() == [
        ("detection", True),
        ("detection", False),
        ("limit", True),
    ]
    assert curves.objects["photometry"].to_list() == ["difference"]


def test_plasticc():
    rows = {"object_id": 615, "mjd": [59750.0, 59751.0], "passband": [0, 5], "flux": [100.0, -1.0]}
    points = read(rows | {"flux_err": 2.0, "detected_bool": [1, 0]}).points
    assert points.select("band", "kind", pl.col("mag").round(6), "sign").rows() == [
        ("u", "detection", 22.5, 1),
        ("y", "forced", 27.5, -1),
    ]


def release(oid, *, arcsec=0.0, offset=0.0, start=58300.0, count=40):
    mjd = start + np.arange(count) * 3.0
    noise = np.random.default_rng(oid).normal(0, 0.01, count)
    return pl.DataFrame(
        {"oid": oid, "mjd": mjd, "mag": 16 + 0.3 * np.sin(mjd / 200) + offset + noise}
        | {"magerr": 0.01, "catflags": 0, "filtercode": f"z{'gri'[oid // 10**11 % 10 - 1]}"}
        | {"ra": (arcsec / 3600 - 1e-5) % 360, "dec": 0.0}
    )


G, R, G_ELSEWHERE, G_NEIGHBOUR = 500101100000001, 500201100000007, 1500101100000003, 500101100000002


def test_data_release_ids_merge_by_position_across_files_and_batches():
    parts = [
        release(G),
        release(R, arcsec=0.3),
        release(G_ELSEWHERE, arcsec=0.2, offset=0.08, start=58300.4, count=25),
        release(G_NEIGHBOUR, arcsec=1.2),
    ]
    curves = read(parts)
    members = curves.points.group_by("object_id").agg(pl.col("original_id").n_unique())
    assert dict(members.rows()) == {str(G): 3, str(G_NEIGHBOUR): 1}
    shifts = dict(curves.points.select("original_id", "field_offset").unique().rows())
    assert shifts.pop(str(G_ELSEWHERE)) == approx(0.08, abs=0.01)
    assert set(shifts.values()) == {0}
    assert_same_curves(read(curves.to_table()), curves)

    apart = [next(raw_batches(expand(part), unread={}, merge_ids=False)) for part in parts[::-1]]
    ids = merged_ids(pl.concat(map(positions, apart)))
    assert_same_curves(clean(concat(apply_ids(rows, ids) for rows in apart)), curves)
    labels = pl.DataFrame({"object_id": [str(R)], "label": "AGN"})
    assert match_labels(labels, curves).rows() == [(str(G), "AGN")]


def test_an_offset_that_cannot_be_measured_is_reported_and_left():
    curves = read([release(G), release(G_ELSEWHERE, offset=0.5, start=59560.0, count=20)])
    assert (curves.points["field_offset"] == 0).all()
    assert curves.objects["unaligned_offset"].item() == approx(0.5, abs=0.1)


def test_apparent_magnitudes_are_not_mixed_with_bare_difference_magnitudes(table):
    alerts = {"oid": str(G), "mjd": [59000.0], "fid": 1, "magpsf": 19.0, "sigmapsf": 0.1}
    curves = read([table, release(G), alerts])
    assert "difference" in curves.skipped.filter(object_id=str(G))["reason"].item()
    corrected = alerts | {"magpsf_corr": 16.1, "sigmapsf_corr_ext": 0.01}
    assert read([release(G), corrected]).photometry("apparent").mag.max() < 16.5
