"""SIMBAD and VizieR, through the CDS XMatch service."""

import os
import warnings
from importlib.util import find_spec
from typing import Any

import polars as pl

from oddlight.errors import OddlightError

MAX_RADIUS = 180.0  # arcseconds; the service's limit
TIMEOUT = 60.0  # seconds of silence, after which the run goes on without the service
URL_VARIABLE = "ODDLIGHT_XMATCH_URL"
_SENT = ("oddlight_row", "oddlight_ra", "oddlight_dec")  # names that no catalogue has


def service_name(source: Any) -> str | None:
    """The service's name for the table, if `source` asks for one in so many words.

    >>> [service_name(name) for name in ("SIMBAD", "VizieR:B/vsx/vsx", "B/vsx/vsx")]
    ['simbad', 'vizier:B/vsx/vsx', None]
    """
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110
        return None
    prefix, _, table = source.partition(":")
    if prefix.lower() == "vizier" and table.strip():
        return f"vizier:{table.strip()}"
    return "simbad" if source.lower() == "simbad" else None


def check_usable(name: str, radius: float) -> None:
    """Refuse, before any work is done, a query that cannot succeed."""
    if find_spec("astroquery") is None:
        raise OddlightError(f"--known {name} needs astroquery: pip install 'oddlight[xmatch]'")
    if radius > MAX_RADIUS:
        raise OddlightError(f"--known {name} takes a radius of at most {MAX_RADIUS:g} arcsec")


def query(name: str, places: pl.DataFrame, radius: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Send `ra` and `dec`, and nothing else, to be matched with the table `name`.

    Returns
    -------
    pairs : polars.DataFrame
        For each match, the `row` of `places` and the separation `match_arcsec`.
    columns : polars.DataFrame
        The table's own columns for each match. The main identifier is also there as `main_id`.

    Raises
    ------
    OddlightError
        If the service cannot be reached, refuses, or gives a reply that cannot be read.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            reply = _ask(name, places, radius)
        pairs = pl.DataFrame(
            {"row": reply[_SENT[0]].tolist(), "match_arcsec": reply["angDist"].tolist()},
            {"row": pl.UInt32, "match_arcsec": pl.Float64},
        )
        theirs = [column for column in reply.colnames if column not in (*_SENT, "angDist")]
        columns = {c: [None if v is None else str(v) for v in reply[c].tolist()] for c in theirs}
    except Exception as error:  # astroquery passes on whatever its parser and `requests` raise
        raise OddlightError(f"{name}: {_cause(error)}") from error
    main = [c for c in theirs if reply[c].meta.get("ucd") == "meta.id;meta.main"] or theirs
    columns = {"main_id": columns[main[0]]} | columns if main else columns
    return pairs, pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _ask(name: str, places: pl.DataFrame, radius: float) -> Any:
    from astropy import units
    from astropy.table import Table
    from astroquery.xmatch import XMatch, XMatchClass

    client = XMatchClass()
    client.URL, client.TIMEOUT = os.environ.get(URL_VARIABLE, XMatch.URL), TIMEOUT
    # astroquery would first fetch the list of all tables, with no time limit.
    client.is_table_available = lambda table: isinstance(table, str) and table != "simbad"
    sent = [range(places.height), places["ra"].to_numpy() % 360, places["dec"].to_numpy()]
    return client.query(
        Table(sent, names=_SENT), name, radius * units.arcsec, colRA1=_SENT[1], colDec1=_SENT[2],
        colRA2="ra", colDec2="dec", selection="best", cache=False,
    )  # fmt: skip


def _cause(error: Exception) -> str:
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if "Timeout" in kinds:
        return f"CDS XMatch did not answer within {TIMEOUT:g} s"
    if "ConnectionError" in kinds:
        return "CDS XMatch could not be reached"
    detail = " ".join(str(error).split())[:200]
    if kinds & {"InvalidQueryError", "HTTPError"}:
        return f"CDS XMatch refused ({detail})"
    return f"CDS XMatch gave a reply that cannot be read ({detail})"
