"""AstroImageJ's measurement tables. The target is T1, and its flux is relative to other stars."""

from oddlight.io.names import by_role
from oddlight.io.surveys.dialect import Dialect

DIALECTS = (
    Dialect(
        "AstroImageJ",
        ("rel_flux_T1",),
        by_role(
            object_id="",
            mjd="BJD_TDB HJD_UTC JD_UTC J.D.",
            mag="",
            flux="rel_flux_T1",
            flux_err="rel_flux_err_T1",
        ),
        zero_point=0,
    ),
)
