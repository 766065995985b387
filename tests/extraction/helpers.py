"""Small made-up curves, and ways to measure them."""

import numpy as np
import polars as pl

import oddlight
from oddlight.extraction import Recipe, engine


def points(time, mag, err, *, band="r", object_id="a", **columns):
    time = np.asarray(time, float)
    values = {"mjd": time, "mag": mag + 0 * time, "mag_err": err + 0 * time, **columns}
    return pl.DataFrame(values).with_columns(object_id=pl.lit(object_id), band=pl.lit(band))


def measure(*tables, feature_set="alerce", catalog=None, **options):
    """The features of the first object in some tables of points."""
    curves = oddlight.read(pl.concat(tables, how="diagonal"))
    recipe = Recipe.for_curves(curves, feature_set=feature_set, **options)
    return recipe.extract(curves, catalog=catalog).table.row(0, named=True)


def run_family(family, curves, bands=None):
    """One family's columns for every object, NaN where missing."""
    bands = bands or curves.bands
    plan = engine.plan(family.names, bands)
    values = engine.run(
        plan, Recipe("alerce", bands, rest_frame=True).batch(curves), np.arange(len(curves))
    )
    return pl.DataFrame(values, schema=plan.columns, orient="row")


def nights(random, count, span=600):
    """Times as a telescope on the ground takes them."""
    return np.sort(58_000.3 + random.integers(0, span, count) + random.normal(0, 0.07, count))


def wandering(seed, count=80, tau=30.0, span=600):
    """A damped random walk of variance 0.09, with unequal errors."""
    random = np.random.default_rng(seed)
    time = nights(random, count, span)
    walk = [random.normal(0, 0.3)]
    for memory in np.exp(-np.diff(time) / tau):
        walk.append(memory * walk[-1] + random.normal(0, 0.3 * np.sqrt(1 - memory**2)))
    err = random.uniform(0.02, 0.12, count)
    return time, 18 + np.array(walk) + random.normal(0, err), err


def bands_of(curves):
    """(object index, band, time, mag, err) for every band with points."""
    found = curves.photometry()
    for slot in np.flatnonzero(np.diff(found.offsets)):
        rows = slice(*found.offsets[slot : slot + 2])
        index, band = divmod(int(slot), found.n_bands)
        yield index, curves.bands[band], found.time[rows], found.mag[rows], found.err[rows]
