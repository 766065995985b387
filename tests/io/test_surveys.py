"""Small files in each survey's layout."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from astropy.timeseries import BinnedTimeSeries, TimeSeries
from pytest import approx

from oddlight import read
from oddlight.execution.splitting import _Spiller
from oddlight.execution.workspace import FolderWorkspace
from oddlight.io import Dialect, expand, read_input, register_dialect
from oddlight.io.surveys.dialects import use_dialects
from tests.io.checks import assert_reads_as, assert_refused, assert_same_curves, kinds, written
from tests.io.test_formats import write_snana

MISSIONS = {
    "TESS": ("TIC 7", "QUALITY", 2457000, "TESSMAG", 128),
    "Kepler": ("EPIC 9", "SAP_QUALITY", 2454833, "KEPMAG", 1048576),
}


def write_mission_file(path, telescope, *, start=100.0, level=5000.0):
    name, quality, origin, catalogued, bad = MISSIONS[telescope]
    flux = level * np.array([1, 1, 1, 2, np.nan, 1], "f4")
    columns = {"TIME": start + np.array([0, 1, 2, 3, 4, np.nan]), "SAP_FLUX": flux / 2}
    columns |= {"PDCSAP_FLUX": flux, "PDCSAP_FLUX_ERR": flux / 100, quality: [0, bad, 0, 0, 8, 8]}
    curve = fits.table_to_hdu(Table(columns))
    curve.header.update(BJDREFI=origin, BJDREFF=0.0, TIMESYS="TDB", TUNIT3="e-/s")
    curve.header["TUNIT1"] = f"BJD - {origin}, days"
    primary = fits.PrimaryHDU()
    primary.header.update({"TELESCOP": telescope, "OBJECT": name, catalogued: 11.0})
    primary.header.update(RA_OBJ=63.5, DEC_OBJ=-69.25)
    fits.HDUList([primary, curve, fits.ImageHDU(np.ones((3, 3)))]).writeto(path)


@pytest.mark.parametrize("telescope", MISSIONS)
def test_tess_and_kepler_sectors_join_without_a_step(tmp_path, telescope):
    name, _, origin, *_ = MISSIONS[telescope]
    write_mission_file(tmp_path / "one_lc.fits", telescope)
    write_mission_file(tmp_path / "two_lc.fits", telescope, start=200, level=5600)
    curves = read(tmp_path)
    assert curves.objects.select("object_id", "ra", "time_system").rows() == [
        (name, 63.5, "barycentric")
    ]
    assert curves.bands == (telescope,)
    assert curves.points["mjd"][0] == origin + 100 - 2400000.5
    assert curves.points["good"].to_list() == [True, False, True, True] * 2
    assert curves.points["mag"].to_list() == approx([11, 11, 11, 11 - 2.5 * np.log10(2)] * 2)
    assert curves.points["mag_err"].to_list() == approx([0.010857] * 8, rel=1e-3)
    assert curves.dropped == {"missing or impossible brightness": 2, "missing time": 2}


def test_a_mission_curve_saved_as_text(tmp_path):
    text = "# TESSMAG = 999\ntime,flux,flux_err,quality,sap_flux\n1325.5,15000,15,0,14000\n"
    points = read(written(tmp_path / "star.csv", text)).points
    assert points.select("mjd", "band", pl.col("mag").round(2)).row(0) == (58325, "TESS", 10)


def test_time_series_are_one_object_each():
    time = Time([59000.0, 59001], format="mjd", scale="tdb")
    values = {"flux": [1.0, 0.1], "flux_err": [0.01, 0.01]}
    named = TimeSeries(time=time, data=values, meta={"OBJECT": "KIC 1", "MISSION": "Kepler"})
    binned = BinnedTimeSeries(time_bin_start=time, time_bin_size=1 * units.day, data=values)
    curves = read([named, TimeSeries(time=time, data=values), binned])
    assert curves.ids.to_list() == ["KIC 1", "series-2", "series-3"]
    assert set(curves.objects["time_system"]) == {"barycentric"}
    assert curves.points["band"].to_list() == ["Kepler"] * 2 + ["unknown"] * 4
    assert curves.points["mjd"].to_list() == [59000, 59001, 59000, 59001, 59000.5, 59001.5]
    assert np.diff(curves.points["mag"])[::2] == approx([2.5] * 3)


GAIA_ID = 4040807933500508416
GAIA_LONG = pl.DataFrame(
    {"source_id": GAIA_ID, "transit_id": [1, 2, 1], "band": ["G", "G", "BP"]}
    | {"time": [1706.5, 1707.5, 1706.75], "mag": [17.0, 17.5, 18.0], "flux": 1000.0}
    | {"flux_error": 10.0, "rejected_by_variability": [False, True, False]}
)
GAIA_WIDE = pl.DataFrame(
    {"source_id": GAIA_ID, "transit_id": [1, 2], "g_transit_time": [1706.5, 1707.5]}
    | {"g_transit_mag": [17.0, 17.5], "g_transit_flux": 1000.0, "g_transit_flux_error": 10.0}
    | {"bp_obs_time": [1706.75, None], "bp_mag": [18.0, None], "bp_flux": [1000.0, None]}
    | {"bp_flux_error": [10.0, None], "variability_flag_g_reject": [False, True]}
)
_VIZIER = "Source TransitID TimeG Gmag FG e_FG TimeBP BPmag FBP e_FBP GrVFlag"
_LISTS = GAIA_WIDE.group_by("source_id").agg(pl.all())
GAIA_FORMS = {
    "long": GAIA_LONG,
    "wide": GAIA_WIDE,
    "VizieR": pl.DataFrame(GAIA_WIDE.rows(), _VIZIER.split(), orient="row"),
    "arrays": _LISTS.select(
        "source_id", **{c.name: pl.lit(json.dumps(c.item().to_list())) for c in _LISTS[:, 1:]}
    ),
}


@pytest.mark.parametrize("suffix", ["csv", "vot"])
@pytest.mark.parametrize("form", GAIA_FORMS)
def test_gaia_epoch_photometry(tmp_path, form, suffix):
    path = tmp_path / f"epochs.{suffix}"
    GAIA_FORMS[form].write_csv(tmp_path / "epochs.csv")
    if suffix == "vot":
        Table.read(tmp_path / "epochs.csv").write(path, format="votable")
    curves = read_input(path)
    assert curves.objects.select("object_id", "time_system").rows() == [
        (str(GAIA_ID), "barycentric")
    ]
    assert curves.points.select("band", "mjd", "mag", "good").rows() == [
        ("BP", 56903.75, 18, True),
        ("G", 56903.5, 17, True),
        ("G", 56904.5, 17.5, False),
    ]
    assert curves.points["mag_err"].to_list() == approx([0.010857] * 3, rel=1e-3)
    assert not curves.dropped
    assert_same_curves(read(_LISTS), read(GAIA_WIDE))


def test_gaias_bulk_files_may_lack_a_stars_band(tmp_path):
    names = ("g_transit_time", "g_transit_mag", "bp_obs_time", "bp_mag")
    array = "datatype: string, subtype: 'float64[null]'"
    types = "".join(f"# - {{name: {name}, {array}}}\n" for name in names)
    text = f"# %ECSV 1.0\n# ---\n# datatype:\n# - {{name: source_id, datatype: int64}}\n{types}"
    text += f"source_id {' '.join(names)}\n1 [1.5] [17] [1.5] [18]\n2 [1.5] [17] null null\n"
    points = read(written(tmp_path / "a.csv", text)).points
    assert points.select("object_id", "band").rows() == [("1", "BP"), ("1", "G"), ("2", "G")]


def test_a_gaia_alert(tmp_path):
    rows = "".join(f"2014-07-26 00:00:00,245686{n}.5,{m}\n" for n, m in enumerate(
        ["16.2", "null", "untrusted"]))  # fmt: skip
    curves = read(written(tmp_path / "a.csv", "Gaia16ams\n#Date,JD(TCB),averagemag\n" + rows))
    assert curves.points.select("object_id", "band", "mjd", "mag").rows() == [
        ("Gaia16ams", "G", 56860, 16.2)
    ]


def test_aavso(tmp_path, caplog):
    text = r"""JD,Magnitude,Uncertainty,Band,Observer Code,Comments,Validation Flag,HJD,Star Name
2459000.5,12.0,0.02,V,AB,"\"thin cloud, wind\"",Z,,SS CYG
2459001.5,<13.0,,V,AB,8" mirror,V,,SS_Cyg
2459002.5,9.0,0.02,V,AB,,T,,ss  cyg
2459003.5,12.1,,Vis.,CD,,V,,SS CYG
"""
    curves = read(written(tmp_path / "aavsodata.txt", text))
    assert curves.points.select("object_id", "band", "kind", "good").rows() == [
        ("SS CYG", "V", "detection", True),
        ("SS CYG", "V", "limit", True),
        ("SS CYG", "V", "detection", False),
        ("SS CYG", "Vis", "detection", False),
    ]
    assert not caplog.text
    aliased = written(tmp_path / "b.txt", text.replace("SS_Cyg", "HD 206697"))
    assert len(read(aliased)) == 2
    assert "--column object_id=filename" in caplog.text
    caplog.clear()
    assert len(read(aliased, columns={"object_id": "filename"})) == 1
    assert not caplog.text


def test_neowise(tmp_path):
    rows = {"source_id": ["01a-1", "02a-7", "03a-2", "04a-5"], "mjd": 57000.0 + np.arange(4)}
    rows |= {"ra": [90.0] * 4, "dec": [1.0] * 4, "w1mpro": [10.0] * 4, "w1sigmpro": [0.02] * 4}
    rows |= {"w2mpro": [14.0] * 4, "w2sigmpro": np.ma.array([0.1] * 4, mask=[0, 1, 0, 0])}
    rows |= {"qual_frame": [10, 10, 0, 10], "moon_masked": [0, 0, 0, 1], "cc_flags": ["hh00"] * 4}
    Table(rows).write(tmp_path / "star.tbl", format="ascii.ipac")
    curves = read_input(tmp_path / "star.tbl")
    assert curves.ids.to_list() == ["star"]
    assert curves.points["band"].to_list() == ["W1"] * 4 + ["W2"] * 4
    assert curves.points["good"].to_list() == [True, True, False, True, True, True, False, False]
    assert curves.points.filter(kind="limit").select("band", "mjd").rows() == [("W2", 57001)]

    star = pl.DataFrame({name: list(rows[name]) for name in ("mjd", "dec", "w1mpro", "w1sigmpro")})
    pl.concat([star.with_columns(ra=90.0), star.with_columns(ra=90.002)]).write_csv(
        tmp_path / "cone.csv"
    )
    assert_refused(tmp_path / "cone.csv", "several objects")


def test_allwise_names_its_stars():
    rows = {"source_id_mf": ["a", "b"], "mjd": 55300.0, "w1mpro_ep": 10.0, "w1sigmpro_ep": 0.02}
    assert read(rows).points.select("object_id", "band").rows() == [("a", "W1"), ("b", "W1")]


def test_pan_starrs():
    rows = {"objID": 121231234567890123, "filterID": [4, 5], "obsTime": 55319.5, "zp": 24.5}
    curves = read(rows | {"psfFlux": 3.631e-4, "psfFluxErr": 1e-5, "psfQfPerfect": [0.99, 0.5]})
    assert curves.points.select("band", pl.col("mag").round(3), "good").rows() == [
        ("y", 17.5, False),
        ("z", 17.5, True),
    ]
    assert curves.objects["time_system"].item() == "observer-tai"


def test_the_open_supernova_catalog(tmp_path):
    point = {"band": "V", "magnitude": "16.0", "u_time": "MJD", "source": "1,2"}
    photometry = [
        {"time": "54000.5", "magnitude": "17.6"},
        point | {"time": "54001", "upperlimit": True},
        point
        | {"time": ["54002", "54003"], "e_upper_magnitude": "0.3", "e_lower_magnitude": "0.1"},
        point | {"time": "54004", "e_magnitude": "0.1", "model": "1"},
        {"time": "54005", "fluxdensity": "30", "frequency": "8.4"},
    ]
    event = {
        "photometry": photometry,
        "ra": [{"value": "05:00:00"}],
        "dec": [{"value": "-00:30:00"}],
    }
    curves = read(written(tmp_path / "a.json", json.dumps({"SN2006le": event, "SN1": {}})))
    assert curves.objects.select("object_id", "ra", "dec").rows() == [("SN2006le", 75, -0.5)]
    assert curves.points.select("mjd", "kind", "mag_err", "good").rows() == [
        (54001, "limit", None, True),
        (54002.5, "detection", 0.2, True),
        (54004, "detection", 0.1, False),
        (54000.5, "detection", None, False),
    ]
    assert curves.skipped.rows() == [("SN1", "no points")]


VIZIER = """#
#   VizieR Astronomical Server
#Table\ttargets:
SN\tz
 \t
------\t----
2011fe\t0.01

#Table\tphot:
#Column\tJD\t(F7.2)\tHeliocentric Julian date (HJD-2440000)\t[ucd=time.epoch]
SN\tJD\tl_Bmag\tBmag\te_Bmag\tVmag\te_Vmag
 \td\t \tmag\tmag\tmag\tmmag
------\t-------\t-\t-----\t----\t-----\t--
2011fe\t9000.50\t>\t19.00\t    \t     \t
2011fe\t9001.50\t \t16.00\t0.10\t15.00\t20
"""
JOURNAL = """Title: A supernova
================================================================================
Byte-by-byte Description of file: phot.dat
--------------------------------------------------------------------------------
   Bytes Format Units   Label   Explanations
--------------------------------------------------------------------------------
   1-  6  A6    ---     SN      Name
   8- 14  F7.2  d       JD      Heliocentric Julian date minus 2440000
      16  A1    ---   l_Bmag    Limit flag
  17- 21  F5.2  mag     Bmag    Blue
  23- 26  F4.2  mag   e_Bmag    ? Error
  28- 32  F5.2  mag     Vmag    ? Visual
  34- 35  I2    mmag  e_Vmag    ? Error
--------------------------------------------------------------------------------
"""
JOURNAL_ROWS = "2011fe 9000.50 >19.00\n2011fe 9001.50  16.00 0.10 15.00 20\n"


@pytest.mark.parametrize(
    "files",
    [
        {"asu.tsv": VIZIER},
        {"mrt.txt": JOURNAL + JOURNAL_ROWS},
        {"phot.dat": JOURNAL_ROWS, "ReadMe": JOURNAL},
    ],
)
def test_tables_of_journals(tmp_path, files):
    for name, text in files.items():
        written(tmp_path / name, text)
    curves = read_input(tmp_path)
    assert curves.objects.rows() == [("2011fe", "heliocentric")]
    assert curves.points.select("band", "mjd", "kind", "mag", "mag_err").rows() == [
        ("B", 49000, "limit", 19, None),
        ("B", 49001, "detection", 16, 0.1),
        ("V", 49001, "detection", 15, 0.02),
    ]


@pytest.mark.parametrize(
    ("mag", "error"),
    [("{}mag", "e_{}mag"), ("mag_{}", "mag_err_{}"), ("{}", "{}_err"), ("{}_mag", "{}_mag_err"),
     ("{}", "d{}"), ("MAG_{}", "MAGERR_{}"), ("{} (mag)", "err_{}")],
)  # fmt: skip
def test_a_column_for_each_band(table, mag, error):
    parts = table.partition_by("band", as_dict=True, include_key=False).items()
    renamed = [p.rename({"mag": mag.format(b), "mag_err": error.format(b)}) for (b,), p in parts]
    wide = pl.concat(renamed, how="diagonal").with_columns(z=0.1)
    assert not assert_reads_as(wide, table).dropped
    assert_reads_as(wide.group_by("object_id").agg(lc=pl.struct(pl.exclude("object_id"))), table)


def test_a_catalogue_with_a_date_and_magnitudes_is_not_light_curves():
    rows = {"object_id": ["a", "b"], "mjd": 59000.0, "gmag": [18.0, 19], "e_gmag": 0.1}
    assert read_input(rows).table.columns == list(rows)


def test_rubin_dp1():
    point = {"midpointMjdTai": [60600.0, 60601, 60602, 60603], "band": ["r"] * 4}
    total = {"psfFlux": [36308.0] * 4, "psfFluxErr": [100.0] * 4}
    forced = point | total | {"psfDiffFlux": [3630.8] * 4, "psfDiffFluxErr": [100.0] * 4}
    for index, flag in enumerate(
        ("psfDiffFlux_flag", "diff_PixelFlags_nodataCenter", "invalidPsfFlag")
    ):
        forced[flag] = [row == index for row in range(4)]
    record = {"diaObjectId": 611255759837069401, "nDiaSources": 4, "diaSource": point | total}
    curves = read(pl.DataFrame([record | {"diaObjectForcedSource": forced}]))
    assert kinds(curves) == {"detection": 4, "forced": 4}
    assert curves.objects["ndethist"].item() == 4
    points = curves.points.filter(kind="forced")
    assert points["good"].to_list() == [False, False, False, True]
    assert points.select("mag", "apparent_mag").row(3) == approx((22.5, 20), abs=1e-3)
    direct = read(pl.DataFrame([{"objectId": 1, "objectForcedSource": point | total}]))
    assert direct.objects["photometry"].item() == "apparent"


def test_ztf_curves_nested_in_a_cross_match():
    lc = [[{"hmjd": 58300.0 + n, "mag": 16.0, "magerr": 0.1, "catflags": n}] for n in range(2)]
    matches = {"objectid": [500101100000001, 500201100000007], "filterid": [1, 2], "lc": lc}
    curves = read(pl.DataFrame([{"OID": 2, "ztf": matches}, {"OID": 3, "ztf": None}]))
    assert curves.points.select("object_id", "band", "good", "original_id").rows() == [
        ("2", "g", True, "500101100000001"),
        ("2", "r", False, "500201100000007"),
    ]
    assert curves.skipped.rows() == [("3", "no points")]


def test_nested_curves_without_ids_take_the_index_or_are_refused(table, tmp_path):
    nested = table.group_by("object_id", maintain_order=True).agg(lc=pl.struct(pl.all()))
    nested = nested.drop("object_id").with_columns(
        pl.col("lc").list.eval(pl.struct(pl.element().struct.field("mjd", "mag", "mag_err")))
    )
    assert read(nested.to_pandas().set_axis([5, 7, 9])).ids.to_list() == ["5", "7", "9"]
    nested.write_parquet(tmp_path / "a.parquet")
    assert_refused(tmp_path / "a.parquet", "no id column")


def test_snana_takes_its_zero_point_from_the_header(tmp_path):
    write_snana(tmp_path)
    fits.setval(tmp_path / "SIM_HEAD.FITS.gz", "HIERARCH ZP_FLUXCAL", value=31.4)
    assert read(tmp_path).points["mag"][0] == approx(26.4)
    text = "SURVEY: DES\nSNID: 5407\nRA: 9.5 deg\nDECL: -44 deg\n{}NOBS: 1\n"
    text += "VARLIST: MJD FLT FLUXCAL FLUXCALERR\nOBS: 56534.1 g 100 3\nEND:\n"
    for keyword, mag in (("", 22.5), ("ZP_FLUXCAL: 31.4\n", 26.4)):
        curves = read(written(tmp_path / "a.DAT", text.format(keyword)))
        assert curves.objects.select("object_id", "ra", "dec").row(0) == ("5407", 9.5, -44)
        assert curves.points["mag"].item() == approx(mag)


def test_lasair_files(tmp_path):
    seen = {"jd": 2459000.5, "fid": 1, "magpsf": 19.0, "sigmapsf": 0.1}
    unseen = {"jd": 2459001.5, "fid": 1, "magpsf": 20.4, "diffmaglim": 20.4}
    curves = read(written(tmp_path / "a.json", json.dumps([[seen, unseen], [seen]])))
    assert curves.points.select("object_id", "kind").rows() == [
        ("a-1", "detection"),
        ("a-1", "limit"),
        ("a-2", "detection"),
    ]


def test_astroimagej(tmp_path):
    text = "#\tLabel\tJ.D.-2400000\trel_flux_T1\trel_flux_err_T1\n1\ta.fits\t58836.5\t0.1\t0.001\n"
    path = written(tmp_path / "night.txt", text)
    assert read(path).points.select("mjd", pl.col("mag").round(6)).row(0) == (58836, 2.5)
    assert_same_curves(read(path, columns={"flux": "rel_flux_T1"}), read(path))


def test_a_dialect_of_the_users_own(tmp_path):
    ours = Dialect(
        "Ours",
        marks=["T_MID", "NET"],
        columns={"object_id": "TAG", "mjd": "T_MID", "flux": "NET", "flux_err": "NET_SD"},
        zero_point=25,
        time_origin=2460000,
        band="V",
        cuts={"SEEING": (0, 3)},
    )
    text = "Tonight\nTAG,T_MID,NET,NET_SD,SEEING\na,0.5,100,1,2\na,1.5,100,1,5\n"
    path = written(tmp_path / "a.csv", text)
    use_dialects([])
    assert_refused(path, "no time column")
    try:
        register_dialect(ours)
        points = read(path).points
        task = pickle.dumps(_Spiller(FolderWorkspace(tmp_path), None, False, 100))
        use_dialects([])  # as on a worker
        spiller = pickle.loads(task)
        spiller.read("step", expand(path))
        assert spiller.workspace.facts("step")["unread"] == {}
    finally:
        use_dialects([])
    assert points.select("object_id", "mjd", "band", pl.col("mag").round(6), "good").rows() == [
        ("a", 60000, "V", 20, True),
        ("a", 60001, "V", 20, False),
    ]
    assert_refused({"time": "T"}, "'time' is not a role", lambda roles: Dialect("a", "b", roles))
    assert_refused(Dialect("all"), "give marks", register_dialect)


def test_each_bands_error_may_follow_it_under_one_name(tmp_path):
    points = read(written(tmp_path / "a.dat", "MJD B err V err\n59000 12 0.1 13 0.2\n")).points
    assert points.select("band", "mag", "mag_err").rows() == [("B", 12, 0.1), ("V", 13, 0.2)]
