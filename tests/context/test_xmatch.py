import polars as pl
import pytest
from astropy.table import MaskedColumn, Table

from oddlight import OddlightError
from oddlight.context import xmatch
from oddlight.context.known import KnownObjects
from tests.context.xmatch_service import ERROR, xmatch_service

OBJECTS = pl.DataFrame(
    {"object_id": ["secret1", "secret2", "secret3", "secret4"]}
    | {"ra": [10.0, 359.9999, 50.0, None], "dec": [20.0, 0.0, 5.0, None]}
)


@pytest.fixture
def service(monkeypatch):
    simbad = Table({"main_id": ["V*  RR Lyr", "3C 273", "far"], "ra": [10.0, 0.0001, 10.0]})
    simbad["dec"] = [20.0001, 0.0, 20.0004]
    simbad["main_type"] = MaskedColumn(["RRLyr", "", "Star"], mask=[False, True, False])
    survey = Table({"recno": [7], "DR3": [4295806720038848129], "ra": [50.0], "dec": [5.0]})
    survey["DR3"].meta["ucd"] = "meta.id;meta.main"
    with xmatch_service(monkeypatch, {"simbad": simbad, "vizier:I/355/gaiadr3": survey}) as server:
        yield server


def test_simbad_and_vizier_get_the_candidates_positions_and_nothing_else(service):
    known = KnownObjects(["SIMBAD", "vizier:I/355/gaiadr3"])
    assert known.match(OBJECTS)["match_name"].count() == 0
    assert not service.requests

    assert known.look_up(OBJECTS.slice(1))
    assert known.match(OBJECTS)["match_name"].to_list() == [
        None,
        "3C 273",
        "4295806720038848129",
        None,
    ]
    assert known.look_up(OBJECTS)
    assert not known.look_up(OBJECTS)
    first = known.match(OBJECTS).row(0, named=True)
    assert (first["match_name"], first["match_type"]) == ("V* RR Lyr", "RRLyr")
    assert (first["match_arcsec"], first["match_source"]) == (pytest.approx(0.36), "simbad")
    assert [len(form["cat1"].split()) - 1 for form in service.requests] == [2, 2, 1, 1]
    assert "secret" not in str(service.requests)


def test_an_empty_reply_is_no_match_and_no_failure(service):
    known = KnownObjects("simbad", 0.01)
    assert known.look_up(OBJECTS)
    assert known.match(OBJECTS)["match_arcsec"].count() == 0
    assert not known.failures


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (None, "refused (Message: Table vizier:no/such not in the service.)"),
        ((503, ERROR.format("Overloaded.")), "refused (Message: Overloaded.)"),
        ((403, ""), "refused"),
        ((502, "<html>Bad gateway</html>"), "cannot be read"),
        ((200, ""), "cannot be read"),
        ((200, ERROR.format("Late failure.")), "cannot be read"),
        ("silence", "did not answer within 0.2 s"),
    ],
)
def test_a_failure_is_reported_and_keeps_the_other_matches(
    service, monkeypatch, caplog, reply, cause
):
    service.reply = reply
    if reply == "silence":
        monkeypatch.setattr(xmatch, "TIMEOUT", 0.2)
    known = KnownObjects(["vizier:no/such", {"name": ["mine"], "ra": [10], "dec": [20]}])
    assert not known.look_up(OBJECTS)
    assert cause in known.failures[0]
    assert "3 candidate(s) were not looked up" in caplog.text
    assert known.match(OBJECTS)["match_name"][0] == "mine"
    known.look_up(OBJECTS)
    assert len(service.requests) == 1


def test_only_the_two_spellings_go_online(service):
    with pytest.raises(OddlightError, match="B/vsx/vsx"):
        KnownObjects("B/vsx/vsx")
    with pytest.raises(OddlightError, match="at most 180"):
        KnownObjects("simbad", 200)
    assert not service.requests
