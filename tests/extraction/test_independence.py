"""An object's features depend on that object alone."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddlight
from oddlight.extraction import Recipe
from oddlight.extraction.sets import SETS
from oddlight.simulate import simulate
from tests.extraction.helpers import points, wandering

BANDS = ["g", "r", "c", "u", "K", "W1", "W2", "X", "BP", "sdssr", "A"]


@pytest.fixture(scope="module")
def rows():
    """Supernovae in g and r, in g and i, and in one band; and a star with a reference source."""
    columns = ("object_id", "mjd", "band", "mag", "mag_err")
    found = simulate(4, seed=1, mix={"SNIa": 1.0}).curves.points.filter(kind="detection")
    first, second, *_ = found["object_id"].unique().sort()
    name, band = pl.col("object_id"), pl.col("band")
    found = found.select(columns).filter((name != first) | (band == "r"))
    found = found.with_columns(
        band=pl.when((name == second) & (band == "r")).then(pl.lit("i")).otherwise(band)
    )
    time, mag, err = wandering(1, 30)
    star = points(time, mag, err, apparent_mag=mag / 2 + 6, apparent_mag_err=err / 2)
    return found, star


def features(tables, feature_set):
    curves = oddlight.read(list(tables))
    return Recipe.for_curves(curves, feature_set=feature_set).extract(curves).table


@pytest.mark.parametrize("feature_set", SETS)
@settings(max_examples=12)
@given(
    bands=st.lists(st.sampled_from(BANDS), min_size=1, max_size=3, unique=True),
    count=st.sampled_from([1, 8]),
    copies=st.sampled_from([1, 7]),
    kind=st.sampled_from(["detection", "forced"]),
    photometry=st.sampled_from(["difference", "apparent", "both"]),
    with_star=st.booleans(),
)
def test_other_objects_change_nothing(
    rows, feature_set, bands, count, copies, kind, photometry, with_star
):
    own = rows if with_star else rows[:1]
    others = pl.concat(
        points(*wandering(copy, count), band=band, object_id=f"other {copy}", kind=kind)
        for band in bands
        for copy in range(copies)
    ).with_columns(photometry=pl.lit(photometry))
    alone = features(own, feature_set)
    together = features([*own, others], feature_set).join(alone[:, :1], "object_id", "semi")
    np.testing.assert_allclose(together[alone.columns[1:]], alone[:, 1:], rtol=1e-9, atol=1e-12)
    # The other objects' bands bring columns of their own, which stay empty for these.
    added = together.drop(alone.columns)
    assert [name for name in added.columns if added[name].count()] == []
