"""Files, alerts and tables to light curves. Survey dialects are data; cleaning happens once."""

from oddlight.io.batches import raw_batches
from oddlight.io.cleaning.points import clean
from oddlight.io.finding import expand
from oddlight.io.labels import match_labels, read_labels
from oddlight.io.reading import read, read_input, require_objects
from oddlight.io.sources import Source
from oddlight.io.surveys.alerts import AlertDecoder
from oddlight.io.surveys.dialect import Dialect
from oddlight.io.surveys.dialects import register_dialect
from oddlight.io.surveys.releases import apply_ids, merged_ids, release_positions
from oddlight.io.surveys.stamps import cutouts
from oddlight.io.tables import (
    FeatureTable,
    feature_batches,
    holds_features,
    merge_features,
    read_catalog,
    read_table,
    table_frames,
)
from oddlight.io.writing import check_output, write_table

__all__ = [
    "AlertDecoder",
    "Dialect",
    "FeatureTable",
    "Source",
    "apply_ids",
    "check_output",
    "clean",
    "cutouts",
    "expand",
    "feature_batches",
    "holds_features",
    "match_labels",
    "merge_features",
    "merged_ids",
    "raw_batches",
    "read",
    "read_catalog",
    "read_input",
    "read_labels",
    "read_table",
    "register_dialect",
    "release_positions",
    "require_objects",
    "table_frames",
    "write_table",
]
