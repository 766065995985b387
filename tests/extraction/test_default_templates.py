"""The likelihood of an outburst under the templates of normal supernovae."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import oddlight
from oddlight.context.redshift import distance_modulus
from oddlight.extraction import Recipe
from oddlight.extraction.default import templates
from oddlight.model import fit_model
from oddlight.simulate import simulate

RECIPE = Recipe("default", ("g", "r", "i"), "both")
DAYS = np.repeat(np.arange(0, 30, 3.0), 2)
POSITION = np.tile([0.5, -0.5], len(DAYS) // 2)


def stored(absolute):
    with np.load(templates.FILE) as file:
        return templates.Templates(*(file[n][int(absolute)] for n in templates.Templates._fields))


def design(age):
    splines = templates.splines(DAYS + age)
    return np.column_stack([splines, splines * POSITION[:, None]])


def commonest(absolute=False):
    normal = stored(absolute)
    return design(8) @ normal.mean[normal.share.argmax()]


def table(mag, days=DAYS, band=None):
    band = np.where(POSITION > 0, "g", "r") if band is None else band
    return pl.DataFrame(
        {"object_id": "a", "mjd": 59000 + days, "band": band, "mag": mag, "mag_err": 0.05}
    )


def misfit(points, **catalog):
    given = pl.DataFrame({"object_id": "a", **catalog}) if catalog else None
    return RECIPE.extract(oddlight.read(points), catalog=given).table["supernova_misfit"].item()


def test_it_equals_the_odds_computed_from_the_points_covariance():
    mag = commonest() + np.random.default_rng(0).normal(18, 0.1, len(DAYS))
    normal, noise = stored(False).with_free_level(), (0.05**2 + 0.04**2) * np.eye(len(DAYS))

    def likelihood(extra):
        return logsumexp(
            [
                np.log(share)
                + multivariate_normal.logpdf(
                    mag - mag.min(), A @ mean, A @ (C + extra) @ A.T + noise
                )
                for A in map(design, templates.AGES)
                for share, mean, C in zip(*normal, strict=True)
            ]
        )

    odds = likelihood(3 * templates.smooth_changes()) - likelihood(0)
    assert misfit(table(mag)) == pytest.approx(odds, abs=0.01)


def test_a_normal_supernova_fits_at_any_brightness_and_a_fast_or_blue_one_does_not():
    mag = 18 + commonest()
    assert misfit(table(mag)) == pytest.approx(misfit(table(mag - 3)), abs=1e-3)
    assert misfit(table(mag)) < -3
    assert misfit(table(mag, DAYS / 4)) > misfit(table(mag)) + 3
    assert misfit(table(mag - 1.2 * POSITION)) > 0


def test_with_a_redshift_its_luminosity_counts():
    points = table(commonest(True) - 18.5 + distance_modulus(0.05), DAYS * 1.05)
    assert misfit(points, redshift=0.05) < -3
    nearer = points.with_columns(pl.col("mag") - 5)
    assert misfit(nearer, redshift=0.05) > misfit(points, redshift=0.05) + 3


def test_other_bands_change_nothing_and_a_lasting_source_has_none():
    points = table(18 + commonest())
    assert misfit(pl.concat([points, table(17.0, band="i")])) == misfit(points)
    assert misfit(table(18 + 0.1 * np.sin(DAYS), DAYS * 12)) is None


@pytest.mark.parametrize(
    ("level", "labelled", "used"), [(-3, False, True), (1, False, False), (-3, True, False)]
)
def test_it_counts_only_without_labels_and_where_most_are_supernovae(level, labelled, used):
    survey = simulate(80, mix={"SNIa": 1, "SNII": 1})
    known = RECIPE.extract(survey.curves).table
    known = known.with_columns(
        supernova_misfit=np.random.default_rng(0).normal(level, 1, len(known))
    )
    model = fit_model(known, labels=survey.labels if labelled else None)
    before, after = (
        model.score(rows)["score"] for rows in (known, known.with_columns(supernova_misfit=30.0))
    )
    assert (after - before).mean() > 1 if used else after.equals(before)
