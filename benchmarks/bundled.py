"""Rebuild the bundled model from the real data, in about a minute.

python -m benchmarks.bundled
"""

from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks import bundled_data as data
from benchmarks import bundled_views as views
from benchmarks.common import data_folder
from oddlight.detectors.default import DefaultScorer
from oddlight.detectors.registry import detector_kind
from oddlight.extraction import Recipe, default, model_columns
from oddlight.model import fit_model
from oddlight.model.model import BUNDLED

RECIPE = Recipe("default", ("g", "r"), "both")
# Brightness, error bars and visits per night tell sources of data apart, not kinds of object.
SURVEY_SIGNATURES = (
    "mean_mag", "peak_mag", "outburst_peak", "significance", "fold_excess", "within_night",
    "peak_night", "Autocor_length", "StetsonK",
)  # fmt: skip
TRANSIENT_PRIOR = 1.5  # in doubt an object is a transient: there a wrong route hides less
DIMMED_SHARE = 0.2


class Compact(type(detector_kind("default"))):
    def fit(self, X, labels, *, seed, **_):
        return DefaultScorer.fit(X, labels, seed, compact=True)


def measured_views(seed=0):
    """Feature tables of the supernovae, those with redshifts, the lasting, and for routing."""
    rng, supernovae = np.random.default_rng(seed), data.supernovae()
    context = pl.read_csv(data_folder() / "ztf-transients" / "context.csv")
    placed = set(context.filter(pl.col("redshift") > 0)["object_id"])
    with_redshift = [curve for curve in supernovae if curve.name in placed]
    plain = views.supernova_views(supernovae, rng, DIMMED_SHARE).measured(RECIPE)
    distant = views.supernova_views(with_redshift, rng).measured(RECIPE, context)
    sources = data.lasting_sources(rng)
    lasting = views.source_views(sources, rng).measured(RECIPE)
    distorted = views.distorted_views(supernovae, rng).measured(RECIPE)
    forced = views.forced_views(supernovae, sources, RECIPE, rng)
    return plain, distant, lasting, pl.concat([distorted, forced])


def build(supernovae, with_redshift, lasting, for_routing):
    # Without context, one outburst of a dwarf nova cannot be told from a nova or an afterglow.
    ambiguous = (
        (pl.col("label") == "CV/Nova")
        & pl.col("nearest_star_score").is_null()
        & (pl.col("fainter_share") == 0)
        & (pl.col("time_span") < 60)
    )
    routing = pl.concat([supernovae, lasting.filter(~ambiguous), for_routing])
    # Lasting sources fit no supernova either, so the router would send discoveries to join them.
    routing = routing.with_columns(pl.lit(None, pl.Float64).alias(default.SECOND_OPINION))
    table = pl.concat([supernovae, with_redshift, lasting]).sample(fraction=1, shuffle=True, seed=0)
    labels, table = table.select("object_id", "label").unique(), table.drop("label")
    measurements = [c for c in model_columns(table.columns) if not c.startswith(SURVEY_SIGNATURES)]
    model = fit_model(
        table,
        labels=labels,
        detector=Compact("default", classifies=True),
        recipe=RECIPE,
        columns=[*measurements, default.SECOND_OPINION],
        routing=routing,
    )
    priors = np.where(np.array(model.router.branches) == "Transient", TRANSIENT_PRIOR, 1)
    return replace(model, router=replace(model.router, priors=priors))


if __name__ == "__main__":
    build(*measured_views()).save(BUNDLED / "ztf.model")
