"""Rubin: alerts, and the source and forced-source tables of its data previews and releases."""

from dataclasses import replace

from oddlight.io.names import by_role
from oddlight.io.surveys.dialect import CLEAR, Dialect

_FLAGS = (
    "psfFlux_flag", "psfDiffFlux_flag", "diff_PixelFlags_nodataCenter", "invalidPsfFlag",
    "pixelFlags_saturatedCenter", "pixelFlags_crCenter", "glint_trail",
)  # fmt: skip

# In alerts and DiaSource, psfFlux is the difference and scienceFlux the total, in nanojansky.
_DIFFERENCE = Dialect(
    "Rubin",
    columns=by_role(
        object_id="diaobjectid objectid oid id",
        band="bandname band filtername",
        mag="",
        zero_point="",
        flux="psfflux",
        flux_err="psffluxerr",
        total_flux="scienceflux",
        total_flux_err="sciencefluxerr",
        source_id="diaforcedsourceid diasourceid measurementid visit",
    ),
    zero_point=31.4,
    bands={"6": "u", "1": "g", "2": "r", "3": "i", "4": "z", "5": "y"},  # ALeRCE's numbers
    kind="detection",
    photometry="difference",
    time_system="observer-tai",
    cuts=dict.fromkeys(_FLAGS, CLEAR),
    no_object="a Solar System alert, with no diaObject",
)

# In ForcedSource and ForcedSourceOnDiaObject, psfFlux is the total.
_FORCED = replace(
    _DIFFERENCE,
    name="Rubin forced sources",
    marks=("psfdiffflux",),
    columns={
        **_DIFFERENCE.columns,
        **by_role(
            flux="psfdiffflux",
            flux_err="psfdifffluxerr",
            total_flux="psfflux",
            total_flux_err="psffluxerr",
        ),
    },
    kind="forced",
    no_object=None,
)
_FORCED_TOTAL = replace(_FORCED, columns=_DIFFERENCE.columns, photometry="apparent")
_OF_FORCED_TABLES = (
    "forcedsourceid", "forcedsourceondiaobjectid", "invalidpsfflag",
    "<table=objectforcedsource>", "<table=diaobjectforcedsource>",
)  # fmt: skip
_OF_DIFFERENCES = ("diasourceid", "diaforcedsourceid", "scienceflux", "measurementid")

# Other surveys have a psfFlux too, in other units, so it takes a second mark.
DIALECTS = (
    _FORCED,
    *(replace(_DIFFERENCE, marks=("psfflux", mark)) for mark in _OF_DIFFERENCES),
    *(replace(_FORCED_TOTAL, marks=("psfflux", mark)) for mark in _OF_FORCED_TABLES),
    # Only the forced tables lack times, and so are joined to the visits' expMidptMJD.
    replace(_FORCED_TOTAL, marks=("psfflux", "expmidptmjd")),
    *(replace(_DIFFERENCE, marks=("psfflux", mark)) for mark in ("midpointmjdtai", "diaobjectid")),
)
