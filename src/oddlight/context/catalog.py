"""Per-object values from a user's catalogue, and from the alerts themselves."""

import numpy as np
import polars as pl
import polars.selectors as cs

from oddlight.errors import OddlightError

# Catalogue columns, in lower case, that go into features instead of being features.
_INGREDIENTS = {
    "ra": ("ra", "raj2000", "meanra"),
    "dec": ("dec", "dej2000", "decj2000", "meandec"),
    "rb": ("rb",),
    "sgscore1": ("sgscore1",),
    **{f"W{n}": (f"w{n}", f"w{n}mpro", f"w{n}mag") for n in (1, 2, 3, 4)},
}
# Computed from the ingredients, unless the catalogue gives them outright.
_MAY_BE_GIVEN = cs.matches(r"^(.+-W[23]|gal_[lb]|rb|sgscore1)$")
_MISSING = -999.0


def aligned(catalog: pl.DataFrame | None, objects: pl.DataFrame) -> pl.DataFrame:
    """The catalogue's numeric columns, with one row for each object."""
    if catalog is None:
        return pl.DataFrame()
    values = cs.numeric() - cs.by_name("object_id")
    catalog = catalog.select(pl.col("object_id").cast(pl.String), values.cast(pl.Float64))
    rows = objects.select("object_id").join(catalog, "object_id", "left", maintain_order="left")
    if rows.height > objects.height:
        repeated = rows["object_id"].filter(rows["object_id"].is_duplicated())[0]
        raise OddlightError(f"the catalogue has more than one row for {repeated}")
    return rows.select(pl.when(values.is_finite() & (values != _MISSING)).then(values))


def ingredients(catalog: pl.DataFrame, objects: pl.DataFrame) -> dict[str, np.ndarray]:
    """Positions, alert scores and WISE magnitudes: the curves' own, or else the catalogue's."""
    known = {}
    for name, spellings in _INGREDIENTS.items():
        sources = [objects[name]] if name in objects.columns else []
        sources += [catalog[column] for column in catalog.columns if column.lower() in spellings]
        known[name] = np.full(objects.height, np.nan)
        for source in sources:
            given = source.cast(pl.Float64).to_numpy()
            known[name] = np.where(np.isnan(known[name]), given, known[name])
    return known


def with_catalog(table: pl.DataFrame, catalog: pl.DataFrame) -> pl.DataFrame:
    """Add the catalogue's columns. One named like a measured feature becomes `catalog_NAME`."""
    replaceable = table.select(_MAY_BE_GIVEN).columns
    used = {"ra", "dec"} | ({"W1", "W2", "W3", "W4"} if "W1-W2" in replaceable else set())
    used |= {"rb", "sgscore1"}.intersection(replaceable)
    spent = {spelling for name in used for spelling in _INGREDIENTS[name]}
    added = []
    for values in catalog:
        if values.name.lower() in spent:
            continue
        if values.name in replaceable:
            added.append(values.fill_null(table[values.name]))
        elif values.name in table.columns:
            added.append(values.alias(f"catalog_{values.name}"))
        else:
            added.append(values)
    return table.with_columns(added)
