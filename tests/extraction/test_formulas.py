"""Each closed-form family against a plain formula, with unequal errors."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import oddlight
from oddlight.extraction import Recipe
from oddlight.extraction.alerce import folded, mexican_hat, statistics, structure
from tests.extraction.helpers import measure, points, run_family, wandering

seeds, counts = st.integers(0, 1000), st.integers(6, 150)


def family_row(family, *curve):
    row = run_family(family, oddlight.read(points(*curve))).row(0)
    return dict(zip(family.names, row, strict=True))


def plain_statistics(t, m, e):
    n, mean, middle, std = len(m), m.mean(), np.median(m), m.std()
    d, dm, dt = m - mean, np.diff(m), np.diff(t)
    off = m - np.average(m, weights=e**-2)
    tail, ascending = int(np.ceil(n / 20)), np.sort(m)
    z = (ascending - mean) / m.std(ddof=1)
    a2 = -n - np.mean((2 * np.arange(n) + 1) * (stats.norm.logcdf(z) + stats.norm.logsf(z[::-1])))
    far = np.abs(d) > 2 * std
    low, q1, q3, high = np.percentile(m, [3, 25, 75, 97])
    correlation = np.append(np.correlate(d, d, "full")[n - 1 :] / (n * std**2), 0)
    return {
        "Mean": mean,
        "Amplitude": (np.median(ascending[-tail:]) - np.median(ascending[:tail])) / 2,
        "AndersonDarling": 1 / (1 + np.exp(-10 * (a2 - 0.3))),
        "Autocor_length": np.argmax(correlation < np.exp(-1)),
        "Beyond1Std": np.mean(np.abs(off) > np.sqrt((off**2).sum() / (n - 1))),
        "Con": np.mean(far[2:] & far[1:-1] & far[:-2]),
        "Eta_e": ((dm / dt) ** 2).sum() / (std**2 * (dt**-2).sum()),
        "ExcessVar": np.mean(d**2 - e**2) / mean**2,
        "Gskew": np.median(m[m <= low]) + np.median(m[m >= high]) - 2 * middle,
        "LinearTrend": stats.linregress(t, m).slope,
        "MaxSlope": np.abs(dm / dt).max(),
        "Meanvariance": std / mean,
        "MedianAbsDev": stats.median_abs_deviation(m),
        "MedianBRP": np.mean(np.abs(m - middle) < np.ptp(m) / 10),
        "PairSlopeTrend": np.where(np.diff(m[-30:]) > 0, 1, -1).sum() / 30,
        "PercentAmplitude": np.abs(m - middle).max() / middle,
        "Pvar": stats.chi2.cdf(((d / e) ** 2).sum(), n - 1),
        "Q31": q3 - q1,
        "Rcs": np.ptp(np.cumsum(d)) / (n * std),
        "Skew": stats.skew(m),
        "SmallKurtosis": (n * (n + 1) / (n - 1) * ((d / std) ** 4).sum() - 3 * (n - 1) ** 2)
        / ((n - 2) * (n - 3)),
        "Std": std,
        "StetsonK": np.abs(off / e).sum() / np.sqrt(n * ((off / e) ** 2).sum()),
    }


@given(seeds, counts, st.sampled_from([1.0, 0.2]))
def test_statistics(seed, count, strength):
    time, mag, err = wandering(seed, count)
    mag = 18 + strength * (mag - 18)
    mag[3:6] -= strength * (seed % 3)  # a run of outliers
    expected = plain_statistics(time, mag, err)
    assert family_row(statistics.FAMILY, time, mag, err) == pytest.approx(expected, rel=1e-7)


def test_the_autocorrelation_of_a_long_smooth_curve():
    time = 58_000 + np.arange(6000) / 10
    curve = time, 18 + np.sin(time / 100), np.full(6000, 0.05)
    length = family_row(statistics.FAMILY, *curve)["Autocor_length"]
    assert 512 < length == plain_statistics(*curve)["Autocor_length"]


@given(seeds, counts)
def test_structure_function(seed, count):
    t, m, e = wandering(seed, count)
    i, j = np.triu_indices(count, 1)
    edges = 5 * 10 ** (0.1 * np.arange(17))
    excess = (m[i] - m[j]) ** 2 - e[i] ** 2 - e[j] ** 2
    level = stats.binned_statistic(t[j] - t[i], excess, bins=edges).statistic
    lag, kept = (edges[1:] + edges[:-1]) / 730, level > 0
    expected = [np.nan, np.nan]
    if kept.sum() >= 2:
        slope, intercept = np.polyfit(np.log10(lag[kept]), np.log10(level[kept]) / 2, 1)
        strong = 10**intercept >= 0.005
        expected = [min(10**intercept, 15) * strong, np.clip(slope, -0.5, 3) * strong]
    np.testing.assert_allclose(list(family_row(structure.FAMILY, t, m, e).values()), expected, 1e-6)


def plain_mexican_hat(t, m, e):
    flux, lag, found = 10 ** (-0.4 * (m - 19)), np.abs(t[:, None] - t), []
    for days in (100, 10):
        width = 0.225 * days / np.sqrt(2)
        window = 6 * max(width, 5)
        valid = (lag < 2 * window / 3).sum(axis=1) >= 4
        weights = [np.exp(-0.5 * (lag / s) ** 2) * (lag < window) for s in (width, 2 * width)]
        narrow, broad = (w @ flux / w.sum(axis=1) for w in weights)
        x = np.linspace(-window, window, 20_001)
        bells = [
            stats.truncnorm.pdf(x, -window / s, window / s, scale=s) for s in (width, 2 * width)
        ]
        norm = np.trapezoid((bells[0] - bells[1]) ** 2, x) * flux.mean() ** 2
        noise = (np.mean((0.4 * np.log(10) * flux * e)[valid]) / flux.mean()) ** 2
        found.append((np.mean((narrow - broad)[valid] ** 2) / norm, noise))
    (low, noise), (high, _) = found
    low, high = low - noise, high - noise if high > noise else high
    return {"MHPS_low": low, "MHPS_high": high, "MHPS_ratio": low / high}


@pytest.mark.parametrize(("count", "tolerance"), [(40, 1e-4), (203, 1e-4), (2100, 3e-3)])
def test_mexican_hat(count, tolerance):
    curve = wandering(count, count)
    expected = plain_mexican_hat(*curve)
    assert family_row(mexican_hat.FAMILY, *curve) == pytest.approx(expected, rel=tolerance)


def test_folded_statistics_and_harmonics():
    t, _, e = wandering(5, 90)
    m = (
        17
        + 0.4 * np.sin(t * 11)
        + 0.15 * np.cos(t * 22 + 1)
        + np.random.default_rng(0).normal(0, e)
    )
    row = measure(points(t, m, e))
    period = row["Multiband_period"]
    folded = m[np.argsort(t % (2 * period))]
    assert row["Psi_CS_r"] == pytest.approx(np.ptp(np.cumsum(folded - m.mean())) / (90 * m.std()))
    assert row["Psi_eta_r"] == pytest.approx(np.mean(np.diff(folded) ** 2) / m.var())

    angle = 2 * np.pi * np.outer(t / period, np.arange(1, 8))
    design = np.column_stack([np.cos(angle), np.sin(angle), np.ones(90)])
    terms = np.linalg.lstsq(design / (e + 0.01)[:, None], m / (e + 0.01))[0]
    waves = terms[:7] + 1j * terms[7:14]
    phases = (np.angle(waves) - np.arange(1, 8) * np.angle(waves[0])) % (2 * np.pi)
    np.testing.assert_allclose([row[f"Harmonics_mag_{k}_r"] for k in range(1, 8)], abs(waves), 1e-5)
    np.testing.assert_allclose(
        [row[f"Harmonics_phase_{k}_r"] for k in range(2, 8)], phases[1:], 1e-5
    )
    assert row["Harmonics_mse_r"] == pytest.approx(np.mean((design @ terms - m) ** 2), rel=1e-5)


def test_few_points_get_few_harmonics():
    t, _, e = wandering(6, 8)
    row = measure(points(t, 17 + 0.3 * np.sin(t * 3), e), period_range=(2.0, 2.2))
    assert row["Harmonics_mag_1_r"] == pytest.approx(0.3, abs=0.02)
    assert row["Harmonics_mag_4_r"] is None


def test_poor_phase_coverage_gives_no_wild_harmonics():
    time, mag, err = wandering(0, 60, span=40)
    batch = Recipe("alerce", ("r",)).batch(oddlight.read(points(time, mag, err)))
    amplitudes = abs(folded.harmonic_fit(batch, np.array([100.0]))[2][0])
    assert np.isnan(amplitudes[-1]) and np.nanmax(amplitudes) < 2 * np.ptp(mag)


def test_detections_and_limits():
    seen = points(58_010 + np.arange(6), np.array([19, 18, 17.5, 18, 18.5, 19.25]), 0.1)
    limits = pl.DataFrame(
        {"mjd": 58_000.0 + np.array([1, 2, 3, 20, 21]), "diffmaglim": [21.0, 20, 19.5, 20.5, 20.75]}
    ).with_columns(object_id=pl.lit("a"), band=pl.lit("r"))
    row = measure(seen.with_columns(isdiffpos=pl.Series(list("tttfft"))), limits)
    assert {k.removesuffix("_fid_r"): v for k, v in row.items() if k.endswith("_fid_r")} == {
        "delta_mag": 1.75,
        "n_non_det_before": 3,
        "n_non_det_after": 2,
        "max_diffmaglim_before": 21,
        "median_diffmaglim_before": 20,
        "max_diffmaglim_after": 20.75,
        "median_diffmaglim_after": 20.625,
        "last_diffmaglim_before": 19.5,
        "dmag_first_det": 0.5,
        "dmag_non_det": 2.5,
    }
    assert row["positive_fraction_r"] == pytest.approx(4 / 6)
    assert measure(seen)["n_non_det_before_fid_r"] is None
    assert measure(seen.with_columns(rb=0.9))["n_non_det_before_fid_r"] == 0


def test_colours():
    (t, g, e), r = wandering(1), wandering(2)[1] - 1
    catalog = pl.DataFrame({"object_id": ["a"], "w1mpro": 14.0, "w2mpro": 13.25, "w3mpro": 10.0})
    row = measure(points(t, g, e, band="g"), points(t, r, e), catalog=catalog)
    assert row["g-r_max"] == pytest.approx(g.min() - r.min())
    assert row["g-r_mean"] == pytest.approx(g.mean() - r.mean())
    assert row["g-r_mean_corr"] is None
    assert (row["W1-W2"], row["W2-W3"]) == (0.75, 3.25)
    assert (row["g-W2"], row["r-W3"]) == pytest.approx((g.mean() - 13.25, r.mean() - 10))
    assert "w1mpro" not in row


@pytest.mark.parametrize(("ra", "dec"), [(0.0, 0.0), (266.4, -28.0), (359.9, 89.0), (120.0, -70.0)])
def test_galactic_position(ra, dec):
    from astropy.coordinates import SkyCoord

    row = measure(points(*wandering(1, 10), ra=ra, dec=dec))
    expected = SkyCoord(ra, dec, unit="deg").galactic
    assert (row["gal_l"], row["gal_b"]) == pytest.approx((expected.l.deg, expected.b.deg), abs=1e-4)
