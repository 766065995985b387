import numpy as np
import polars as pl
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table

from oddlight import OddlightError
from oddlight.context import coordinates
from oddlight.context.catalog import load_catalog
from oddlight.context.known import KnownObjects

STAR = pl.DataFrame({"object_id": ["star", "lost"], "ra": [187.5, None], "dec": [-0.51, None]})


def scattered(rng, ra, dec, arcsec, count):
    offsets = rng.uniform(0, 360, count) * units.deg, arcsec * rng.random(count) * units.arcsec
    return SkyCoord(ra, dec, unit="deg").directional_offset_by(*offsets)


@pytest.mark.parametrize("radius", [0.5, 10, 3600])
@pytest.mark.parametrize("centre", [(0, 0), (0, 90), (123, -90), (359.999, 89.99), (0, -60)])
def test_matches_equal_astropy(monkeypatch, centre, radius):
    monkeypatch.setattr(coordinates, "_PAIRS_AT_ONCE", 100)
    rng = np.random.default_rng(0)
    ours, theirs = (scattered(rng, *centre, 25 * radius, 400) for _ in range(2))
    ids = np.arange(400).astype(str)
    known = KnownObjects({"name": ids, "ra": theirs.ra.deg, "dec": theirs.dec.deg}, radius)
    found = known.match(pl.DataFrame({"object_id": ids, "ra": ours.ra.deg, "dec": ours.dec.deg}))
    nearest, apart, _ = ours.match_to_catalog_sky(theirs)
    near = apart.arcsec <= radius
    assert 50 < near.sum() < 350
    assert found["match_name"].to_list() == np.where(near, ids[nearest], None).tolist()
    np.testing.assert_allclose(found["match_arcsec"].drop_nulls(), apart.arcsec[near], atol=1e-7)


@pytest.mark.parametrize(
    "text",
    [
        "name,type,ra,dec\nV1,RRAB,187.5,-0.51",
        "Name;Type;RAdeg;DEdeg\nV1;RRAB;187,5;-0,51",
        "name,type,ra,dec\nV1,RRAB,-172.5,-0.51",
        "My list\n\nmain_id,otype,RAJ2000,DEJ2000\nV1,RRAB,12:30:00.00,-00:30:36.0",
        "GCVS\tVarType\tRA (J2000)\tDec (J2000)\nV1 \t RRAB\t12 30 00\t−0 30 36",
        "name,class,R.A.,Decl.\nV1,RRAB,12h30m00s,-00d30m36s",
        "name,class,ra,declination\nV1,RRAB,187d30m00s,-0°30′36″",
        "name,type,ra,dec\nV1,RRAB,12 30.0,-00  30.6",
        "name,type,ra,dec\nV0,M,-999,-999\nV2,M,12:61:00,1:2:3\nV3,M,,\nV1,RRAB,187.5,-00:30:36",
        "name,type,ra_hours,dec\nV1,RRAB,12.5,-0.51",
        "NAME,TYPE,RAJ,DECJ\nV1,RRAB,12:30:00,-00:30:36",
        "#|identifier|typ|coord1 (ICRS,J2000/2000)\n1|V1 |RRAB|12 30 00.000 -00 30 36.00",
        "Name,Type,Coords\nV1,RRAB,12 30 00.0 -00 30 36",
        "Name,Type,RAh,RAm,RAs,DE-,DEd,DEm,DEs\nV1,RRAB,12,30,0,-,0,30,36",
    ],
)
def test_tables_as_people_write_them(tmp_path, text):
    (path := tmp_path / "list.csv").write_text(text + "\n", encoding="utf-8")
    found = KnownObjects(path).match(STAR).drop(STAR.columns)
    assert found.rows() == [("V1", "RRAB", pytest.approx(0, abs=1e-6), "list.csv"), (None,) * 4]


@pytest.mark.parametrize("name", ["list.fits", "list.ecsv", "list.vot"])
def test_astropy_formats_and_long_ids(tmp_path, name):
    table = Table({"source_id": [4295806720038848129], "RA_ICRS": [187.5], "DE_ICRS": [-0.51]})
    table.write(tmp_path / name, format="votable" if name.endswith("vot") else None)
    assert KnownObjects(tmp_path / name).match(STAR)["match_name"][0] == "4295806720038848129"


@pytest.mark.parametrize("unit", ["rad", "hourangle"])
def test_stated_units(tmp_path, unit):
    table = Table({"RAJ2000": ([187.5] * units.deg).to(unit), "DEJ2000": [-0.51] * units.deg})
    table.write(tmp_path / "list.ecsv")
    for source in (table, tmp_path / "list.ecsv"):
        assert KnownObjects(source).match(STAR)["match_arcsec"][0] < 1e-6


def test_galactic_coordinates():
    place = SkyCoord(187.5, -0.51, unit="deg").galactic
    known = KnownObjects({"GLON": [place.l.deg, 0.0], "GLAT": [place.b.deg, -999.0]})
    assert known.match(STAR)["match_arcsec"][0] < 1e-6


def test_the_nearest_of_several_tables_wins_and_a_row_needs_no_name():
    far, near = (
        {"ra": [0.0, 187.5], "dec": [0.0, dec], "type": ["", "NA"]} for dec in (-0.5103, -0.51)
    )
    found = KnownObjects([far, near]).match(STAR).row(0, named=True)
    assert (found["match_name"], found["match_type"]) == ("table row 2", "NA")
    assert found["match_arcsec"] == 0
    assert KnownObjects(far, 1).match(STAR)["match_name"].count() == 0
    assert KnownObjects(near).match(STAR.select("object_id"))["match_name"].count() == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [("name,x\na,1\n", "no J2000 coordinates"), ("ra,dec\nx,y\n", "no row has"), ("", "empty")],
)
def test_a_useless_table_is_named(tmp_path, text, cause):
    (path := tmp_path / "list.csv").write_text(text)
    with pytest.raises(OddlightError, match=f"list.csv: .*{cause}"):
        KnownObjects(path)


@pytest.mark.parametrize("radius", [0, -1, np.nan, 1e5])
def test_a_bad_radius(radius):
    with pytest.raises(OddlightError, match="--radius"):
        KnownObjects([], radius)


def test_a_catalogue_may_give_positions_in_sexagesimal():
    catalog = load_catalog({"object_id": ["a"], "RA": ["12:30:00"], "Dec": ["-00:30:00"]})
    assert catalog.to_dicts() == [{"object_id": "a", "ra": 187.5, "dec": -0.5}]
