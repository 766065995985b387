"""The fitted families recover known parameters, and do no worse than SciPy."""

import numpy as np
import polars as pl
import pytest
from scipy import linalg, optimize, special

import oddlight
from oddlight.extraction import Recipe, fitted_curves
from oddlight.extraction.alerce import random_walk, supernova
from tests.extraction.helpers import bands_of, measure, nights, points, run_family, wandering

SPM = ["A", "t0", "gamma", "beta", "tau_rise", "tau_fall"]
TRUTH = [2.0, 8.0, 45.0, 0.4, 3.0, 25.0]


def villar(t, a, t0, gamma, beta, rise, fall):
    late = special.expit((t - t0 - gamma) / 3)
    plateau = (1 - beta * (t - t0) / gamma) * (1 - late)
    decline = (1 - beta) * np.exp(-(t - t0 - gamma) / fall) * late
    return a * special.expit((t - t0) / rise) * (plateau + decline)


def outburst():
    days = np.arange(0, 120, 2.0)
    return points(58_000 + days, 16.4 - 2.5 * np.log10(villar(days, *TRUTH)), 0.03)


def walk_cost(t, y, e, variance, tau):
    """Minus twice the log-likelihood, from the whole covariance matrix."""
    factor = linalg.cho_factor(variance * np.exp(-np.abs(t[:, None] - t) / tau) + np.diag(e**2))
    return y @ linalg.cho_solve(factor, y) + 2 * np.log(np.diag(factor[0])).sum()


def excess_over_scipy(curves):
    """For each band: our cost less SciPy's for DRW and IAR, and ours over SciPy's for SPM."""
    ours = pl.concat(
        [run_family(f, curves) for f in (random_walk.DRW, random_walk.IAR, supernova.FAMILY)],
        how="horizontal",
    )
    return np.array(
        [
            band_excess(ours.row(index, named=True), band, t - t[0], m, e)
            for index, band, t, m, e in bands_of(curves)
        ]
    )


def band_excess(row, band, t, m, e):
    y, s = m - m.mean(), m.std(ddof=1)
    drw = optimize.minimize(
        lambda p: walk_cost(t, y, e, *np.exp(p)), [0, 0], bounds=[(-18, 5), (-9, 13)]
    )

    def iar_cost(phi):
        return walk_cost(t, y / s, e / s, 1, -1 / np.log(phi))

    iar = optimize.minimize_scalar(iar_cost, bounds=(0, 1), options={"xatol": 1e-12})
    flux = 10 ** (-0.4 * (m - 16.4))

    def residuals(parameters):
        return (villar(t, *parameters) - flux) / (flux * (10 ** (0.4 * e) - 1) + 0.01)

    top, rise = flux.max(), np.clip(t[flux.argmax()] / 2, 1, 100)
    spm = optimize.least_squares(
        residuals,
        [1.2 * top, -5, np.clip(t[-1], 1, 100), 0.5, rise, 40],
        bounds=([top / 3, -50, 1, 0, 1, 1], [3 * top, 50, 100, 1, 100, 100]),
        max_nfev=150,
    )
    our_spm = (residuals([row[f"SPM_{name}_{band}"] for name in SPM]) ** 2).sum()
    if len(t) > 6:
        assert row[f"SPM_chi_{band}"] == pytest.approx(our_spm / (len(t) - 6), rel=1e-6, abs=1e-9)
    return (
        walk_cost(t, y, e, row[f"GP_DRW_sigma_{band}"], row[f"GP_DRW_tau_{band}"]) - drw.fun,
        iar_cost(row[f"IAR_phi_{band}"]) - iar.fun,
        (our_spm + 1e-3) / (2 * spm.cost + 1e-3) - 1,
    )


def test_supernova_parameters_are_recovered():
    row = measure(outburst())
    np.testing.assert_allclose([row[f"SPM_{name}_r"] for name in SPM], TRUTH, rtol=1e-3)
    assert row["SPM_chi_r"] < 1e-6


def test_a_fading_below_the_reference_is_no_supernova():
    row = measure(outburst().with_columns(isdiffpos=pl.lit("f")))
    assert row["SPM_A_r"] is None and row["positive_fraction_r"] == 0
    assert row["Amplitude_r"] > 0


def test_random_walk_parameters_are_recovered():
    curves = oddlight.read(points(*wandering(0, 4000, tau=12.0, span=9000)))
    assert run_family(random_walk.DRW, curves).row(0) == pytest.approx((0.09, 12), rel=0.15)
    assert -1 / np.log(run_family(random_walk.IAR, curves).item()) == pytest.approx(12, rel=0.2)


def test_costs_on_made_up_curves():
    tables = [points(*wandering(n, 40, tau=3.0**n), object_id=str(n)) for n in range(6)]
    assert excess_over_scipy(oddlight.read(pl.concat(tables))).max() < 0.005


@pytest.mark.parametrize(
    "file", ["ztf-transients/detections.parquet", "stripe82/photometry.parquet"]
)
def test_costs_on_real_curves(real_data, file):
    curves = oddlight.read(real_data / file)
    excess = excess_over_scipy(curves.select(curves.ids[7::150]))
    # Neither optimiser is sure to find the best of several minima.
    assert (excess < 0.005).mean(axis=0).min() > 0.97
    assert excess.mean(axis=0).max() < 0.005


def test_fitted_curves_pass_through_the_points():
    time = nights(np.random.default_rng(0), 80)
    star = points(time, 15 + 0.3 * np.sin(2 * np.pi * time / 0.77), 0.02, object_id="star")
    curves = oddlight.read(pl.concat([outburst(), star]))
    recipe = Recipe("alerce", ("g", "r"))
    table = recipe.extract(curves).table
    models = fitted_curves(curves, table, recipe)

    drawn = models.filter(object_id="a", model="supernova", band="r")
    expected = 16.4 - 2.5 * np.log10(villar(drawn["mjd"].to_numpy() - 58_000, *TRUTH))
    assert drawn.height > 100
    np.testing.assert_allclose(drawn["mag"], expected, atol=0.005)
    drawn = models.filter(object_id="star", model="harmonic")
    folded = np.interp(time / table["period"][1] % 1, drawn["phase"], drawn["mag"])
    np.testing.assert_allclose(folded, star["mag"], atol=0.005)
