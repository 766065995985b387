"""ATLAS forced photometry, with the cuts that the service's FAQ recommends."""

from math import inf

from oddlight.io.names import by_role
from oddlight.io.surveys.dialect import CLEAR, Dialect

DIALECTS = (
    Dialect(
        "ATLAS",
        ("dujy",),
        # m has the sign of the flux, and ZP is that of the image.
        by_role(band="f filter band", mag="", flux="ujy", flux_err="dujy", limit="", zero_point=""),
        zero_point=23.9,
        kind="forced",
        cuts={
            "err": CLEAR,
            "dujy": (0, 10_000),
            "x": (100, 10_460),
            "y": (100, 10_460),
            "maj": (1.6, 5),
            "min": (1.6, 5),
            "apfit": (-1, -0.1),
            "mag5sig": (17, inf),
            "sky": (17, inf),
        },
    ),
)
