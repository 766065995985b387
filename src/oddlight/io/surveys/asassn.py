"""ASAS-SN: Sky Patrol, in both versions, and the database of variable stars."""

from oddlight.io.names import by_role
from oddlight.io.surveys.dialect import Dialect

DIALECTS = (
    Dialect(
        "ASAS-SN",
        ("camera", "mag", "flux"),
        by_role(flux=""),
        photometry="apparent",
        good_words={"quality": ["G"]},
        limit_error=99,
    ),
)
