"""Gaia: epoch photometry from the archive and from VizieR, and the light curves of Gaia alerts."""

from dataclasses import replace

import polars as pl

from oddlight.io.names import by_role
from oddlight.io.surveys.dialect import CLEAR, Dialect, column_named


def _one_row_a_transit(frame: pl.DataFrame) -> pl.DataFrame:
    """The archive's raw CSV holds each of a star's columns in one cell, as `[1.5, 2.5]`."""
    time = column_named(frame, "gtransittime")
    if time is None or time.dtype != pl.String or not time.str.contains(r"^[\[(]").any():
        return frame
    texts = frame.select(pl.selectors.string())
    arrays = [each.name for each in texts if each.str.contains(r"^[\[(]").any()]
    lists = pl.col(arrays).str.strip_chars("[]() ").str.split(",")
    return frame.with_columns(lists).explode(arrays)


def _without_untrusted(frame: pl.DataFrame) -> pl.DataFrame:
    """An alert's curve has this word where a measurement failed."""
    return frame.with_columns(pl.selectors.string().replace("untrusted", None))


_EPOCHS = Dialect(
    "Gaia epoch photometry",
    columns=by_role(object_id="sourceid source objectid <sourceid>", source_id="transitid"),
    time_origin=2_455_197.5,  # in TCB, which is 18 to 20 seconds ahead of TDB in these years
    time_system="barycentric",
    photometry="apparent",
    cuts={"rejected_by_photometry": CLEAR, "rejected_by_variability": CLEAR},
)


def _band(name: str, archive: str, time: str) -> dict[str, tuple[str, ...]]:
    """A band's columns in the archive, and in VizieR's table I/355/epphot."""
    return by_role(
        mjd=f"{time} Time{name}",
        mag=f"{archive}_mag {name}mag",
        mag_err=f"{archive}_mag_error e_{name}mag",
        flux=f"{archive}_flux F{name}",
        flux_err=f"{archive}_flux_error e_F{name}",
        rejected=f"variability_flag_{name}_reject {name}rVFlag",
    )


_BY_TRANSIT = replace(
    _EPOCHS,
    per_band={
        "G": _band("G", "g_transit", "g_transit_time"),
        "BP": _band("BP", "bp", "bp_obs_time"),
        "RP": _band("RP", "rp", "rp_obs_time"),
    },
    prepare=_one_row_a_transit,
)

DIALECTS = (
    *(
        replace(_BY_TRANSIT, marks=(time,))
        for time in ("g_transit_time", "bp_obs_time", "rp_obs_time")
    ),
    replace(_BY_TRANSIT, marks=("TimeG", "Gmag")),
    *(
        replace(_EPOCHS, marks=("time", "band", mark))
        for mark in ("transit_id", "rejected_by_photometry", "flux_over_error")
    ),
    Dialect(
        "Gaia alerts",
        ("jd", "averagemag"),
        by_role(object_id="name <title>", mag="averagemag"),
        band="G",
        photometry="apparent",
        prepare=_without_untrusted,
    ),
)
