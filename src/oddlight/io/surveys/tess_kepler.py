"""TESS, Kepler and K2: the missions' light-curve files, and lightkurve's objects and exports.

Apertures differ between sectors and quarters, so each file's median flux is placed on the star's
catalogue magnitude. The zero points below are for electrons a second, where there is none.
"""

from dataclasses import replace

from oddlight.io.names import ROLES, by_role
from oddlight.io.surveys.dialect import Dialect

# Attitude tweak, safe mode, coarse point, Earth point, Argabrightening, momentum dump, manual
# exclusion, scattered light and bad calibration. "Impulsive outlier" stays: flares get it.
_TESS_BITS = 1 | 2 | 4 | 8 | 16 | 32 | 128 | 4096 | 16384
# The first four as for TESS; momentum dump, manual exclusion, detector anomaly, no data, thruster.
_KEPLER_BITS = 1 | 2 | 4 | 8 | 32 | 256 | 16384 | 65536 | 1048576

_COLUMNS = by_role(
    mag="",
    # After the missions' own come the corrected fluxes of eleanor, K2SFF and TGLC, and QLP's.
    flux="flux pdcsapflux corrflux fcor calpsfflux sapflux",
    flux_err="fluxerr pdcsapfluxerr sapfluxerr kspsapfluxerr detfluxerr",
    median_mag="<tessmag> <kepmag>",
    zero_point="",
) | {"object_id": (*ROLES["object_id"], "<object>", "<label>")}

_TESS = Dialect(
    "TESS",
    columns=_COLUMNS,
    zero_point=20.44,
    time_origin=2_457_000,
    time_system="barycentric",
    band="TESS",
    photometry="apparent",
    bad_bits={"quality": _TESS_BITS, "tessflags": _TESS_BITS},
)
_KEPLER = replace(
    _TESS,
    name="Kepler and K2",
    zero_point=25.1,
    time_origin=2_454_833,
    band="Kepler",
    bad_bits={"quality": _KEPLER_BITS, "sapquality": _KEPLER_BITS},
)

DIALECTS = (
    *(replace(_TESS, marks=(mark,)) for mark in ("<telescop=tess>", "<mission=tess>")),
    *(
        replace(_KEPLER, marks=(mark,))
        for mark in ("<telescop=kepler>", "<mission=kepler>", "<mission=k2>", "sapquality")
    ),
    replace(_TESS, marks=("sapflux", "quality")),  # saved as text, without its header
)
