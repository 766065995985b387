"""From light curves to a table of features."""

from oddlight.extraction.counting import census
from oddlight.extraction.custom import Curve, CustomFeature, feature
from oddlight.extraction.family import Feature
from oddlight.extraction.fitted import fitted_curves
from oddlight.extraction.recipe import Extraction, Recipe
from oddlight.extraction.registry import describe
from oddlight.extraction.schema import ColumnSchema, model_columns, standardise_table, table_schema

__all__ = [
    "ColumnSchema",
    "Curve",
    "CustomFeature",
    "Extraction",
    "Feature",
    "Recipe",
    "census",
    "describe",
    "feature",
    "fitted_curves",
    "model_columns",
    "standardise_table",
    "table_schema",
]
