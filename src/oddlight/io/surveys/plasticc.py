"""The simulated Rubin light curves of the PLAsTiCC challenge."""

from oddlight.io.surveys.dialect import Dialect

DIALECTS = tuple(
    Dialect(
        "PLAsTiCC",
        ("passband", "flux", "fluxerr", detected),
        zero_point=27.5,
        bands=dict(zip("012345", "ugrizy", strict=True)),
        photometry="difference",
    )
    for detected in ("detectedbool", "detected")
)
