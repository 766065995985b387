"""Pan-STARRS DR2: the Detection and ForcedWarpMeasurement tables at MAST."""

from dataclasses import replace

from oddlight.io.names import by_role
from oddlight.io.surveys.dialect import Dialect

_UNMASKED = (0.9, 1.001)  # the share of the PSF on good pixels

_DETECTIONS = Dialect(
    "Pan-STARRS",
    columns=by_role(
        mjd="obstime",
        flux="psfflux fpsfflux",
        flux_err="psffluxerr fpsffluxerr",
        mag="",
        zero_point="",  # zp leads back to the image's counts; the fluxes are in jansky
        source_id="detectid",
    ),
    zero_point=8.9,
    time_system="observer-tai",
    bands=dict(zip("12345", "grizy", strict=True)),
    kind="detection",
    photometry="apparent",
    cuts={"psfQfPerfect": _UNMASKED, "FpsfQfPerfect": _UNMASKED},
)

DIALECTS = (
    replace(_DETECTIONS, marks=("obstime", "fpsfflux"), kind="forced"),
    *(
        replace(_DETECTIONS, marks=("obstime", "psfflux", mark))
        for mark in ("filterid", "detectid", "psfqfperfect")
    ),
)
