"""The default feature set: physical quantities, measured on all bands together.

The outburst and folded families are missing where they do not apply, since the harmonics of a
supernova or the rise time of a pulsator are noise that would drown a distance.
"""

from oddlight.extraction.default import (
    context,
    dense,
    flux,
    folded,
    history,
    outburst,
    templates,
    variability,
)
from oddlight.extraction.family import Family

# These are measured on difference fluxes, so that a host galaxy does not change them.
OUTBURST_FAMILIES: tuple[Family, ...] = (
    outburst.FAMILY,
    flux.FAMILY,
    history.FAMILY,
    templates.FAMILY,
)
FAMILIES = (variability.FAMILY, *OUTBURST_FAMILIES, folded.FAMILY, dense.FAMILY, context.FAMILY)
BORROWED: tuple[str, ...] = (
    "mean_mag", "peak_mag", "period_confidence", "Autocor_length", "Rcs", "Skew", "StetsonK",
)  # fmt: skip
LUMINOSITIES = tuple(feature.name for feature in flux.LUMINOSITY)
SECOND_OPINION = templates.MISFIT.name
