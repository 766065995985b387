"""WISE and NEOWISE single exposures, and AllWISE multi-epoch photometry, from IRSA."""

from dataclasses import replace
from math import inf

import polars as pl

from oddlight.io.names import by_role
from oddlight.io.surveys.dialect import Dialect, column_named

_BANDS = ("W1", "W2", "W3", "W4")
# These have a character for each band. A lower-case artefact flag marks a real source near an
# artefact, and would fail every point of many bright stars; upper case marks a spurious one.
_FAILING = {"moonmasked": "1", "ccflags": "[DPHO]"}
_POSITIVE = (1e-9, inf)


def _flag_bands(frame: pl.DataFrame) -> pl.DataFrame:
    failed = {band: [pl.lit(False)] for band in _BANDS}
    width = 4 if any(name.lower().startswith("w3") for name in frame.columns) else 2
    for name, pattern in _FAILING.items():
        if (flags := column_named(frame, name)) is not None:
            # Read as a number, "01" has lost its first digit.
            text = pl.lit(flags.cast(pl.String).str.strip_chars().str.strip_suffix(".0"))
            text = text.str.zfill(pl.when(text.str.len_chars() > 2).then(4).otherwise(width))
            for index, band in enumerate(_BANDS):
                failed[band].append(text.str.slice(index, 1).str.contains(pattern))
    return frame.with_columns(
        pl.any_horizontal(tests).alias(f"{band}_rejected") for band, tests in failed.items()
    )


_EXPOSURES = Dialect(
    "WISE",
    columns=by_role(
        # source_id names the exposure. IRSA adds _01 to the columns of an uploaded list of targets.
        object_id="objectid objectid01 name name01 id01 cntr01 sourceidmf cntrmf",
        mjd="mjd mjdep",
        source_id="sourceid frameid",
    ),
    per_band={
        band: by_role(
            mag=f"{band}mpro {band}mpro_ep",
            mag_err=f"{band}sigmpro {band}sigmpro_ep",
            rejected=f"{band}_rejected",
        )
        for band in _BANDS
    },
    photometry="apparent",
    cuts={"qual_frame": _POSITIVE, "qi_fact": _POSITIVE, "saa_sep": _POSITIVE},
    without_error="limit",  # below a signal-to-noise ratio of 2, the 95% upper limit
    prepare=_flag_bands,
)

DIALECTS = tuple(
    replace(_EXPOSURES, marks=(magnitude, time))
    for magnitude in ("w1mpro", "w2mpro", "w1mpro_ep", "w2mpro_ep")
    for time in ("mjd", "mjd_ep")
)
