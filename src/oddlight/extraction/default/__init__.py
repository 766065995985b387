"""The default feature set: physical quantities, measured on all bands together.

The outburst and folded families are missing where they do not apply, since the harmonics of a
supernova or the rise time of a pulsator are noise that would drown a distance.
"""

from oddlight.extraction.default import folded, outburst, variability
from oddlight.extraction.family import Family

FAMILIES: tuple[Family, ...] = (variability.FAMILY, outburst.FAMILY, folded.FAMILY)
BORROWED: tuple[str, ...] = (
    "mean_mag", "peak_mag", "period_confidence", "Autocor_length", "Rcs", "Skew", "StetsonK",
)  # fmt: skip
