"""SNANA's calibrated fluxes, as in DES, ELAsTiCC and its other simulations."""

from oddlight.io.names import by_role
from oddlight.io.surveys.dialect import Dialect

SEPARATOR = -777  # the MJD of the row between two objects in a PHOT file

DIALECTS = (
    Dialect(
        "SNANA",
        ("fluxcal", "fluxcalerr"),
        by_role(
            mag="",
            flux="fluxcal",
            flux_err="fluxcalerr",
            zero_point="zpfluxcal <zpfluxcal>",  # ZEROPT is the image's, not FLUXCAL's
            ra="ra <ra>",
            dec="dec decl <dec> <decl>",
        ),
        zero_point=27.5,  # of files from before the keyword
        bands={"Y": "y"},
        kind="forced",
        photometry="difference",
    ),
)
