"""From light curves to a table of features."""

from oddlight.extraction.family import Feature
from oddlight.extraction.fitted import fitted_curves
from oddlight.extraction.recipe import Extraction, Recipe, census
from oddlight.extraction.registry import describe, model_columns, standardise_table

__all__ = [
    "Extraction",
    "Feature",
    "Recipe",
    "census",
    "describe",
    "fitted_curves",
    "model_columns",
    "standardise_table",
]
