"""Both period searches, against Astropy and against known signals."""

import numpy as np
import polars as pl
import pytest
from astropy.timeseries import LombScargle

import oddlight
from benchmarks.periods import PERIODIC, judged, labelled
from oddlight.extraction import Recipe
from oddlight.extraction.periods import WEAK_CONFIDENCE, period_doubts, periodogram
from tests.extraction.helpers import measure, nights, points, wandering


def sinusoid(phase):
    return 0.25 * np.sin(2 * np.pi * phase)


def sawtooth(phase):
    return np.interp(phase % 1, [0, 0.85, 1], [-0.4, 0.4, -0.4])


def contact(phase):
    return 0.2 * np.cos(4 * np.pi * phase) + 0.05 * np.cos(8 * np.pi * phase)


def eclipses(second):
    def shape(phase):
        dips = [np.exp(-0.5 * ((phase % 1 - centre) / 0.02) ** 2) for centre in (0.25, 0.75)]
        return 0.8 * dips[0] + second * dips[1]

    return shape


def star(shape, period, count=150, seed=0, time=None, **columns):
    random = np.random.default_rng(seed)
    time = nights(random, count) if time is None else time
    err = random.uniform(0.01, 0.05, len(time))
    return points(time, 16 + shape(time / period) + random.normal(0, err), err, **columns)


@pytest.mark.parametrize(
    ("shape", "period"),
    [
        (sinusoid, 0.0145),
        (sawtooth, 0.021),
        (sinusoid, 0.173),
        (sawtooth, 0.5612),
        (sinusoid, 1.04),
        (sinusoid, 93.0),
        (contact, 0.3312),
        (eclipses(0.8), 2.718),
        (eclipses(0.3), 2.718),
    ],
)
def test_the_physical_period(shape, period):
    row = measure(star(shape, period), feature_set="agn")
    assert row["period"] == pytest.approx(period, rel=2e-3)
    assert row["period_confidence"] > 0.6


def test_the_highest_peak_of_a_binary_is_half_its_period():
    assert measure(star(contact, 0.3312))["Multiband_period"] == pytest.approx(0.1656, rel=1e-4)


def test_six_sparse_bands_share_one_period():
    bands = [
        star(sawtooth, 0.5612, 7, seed, band=band).with_columns(pl.col("mag") + seed / 3)
        for seed, band in enumerate("ugrizy")
    ]
    assert measure(*bands)["period"] == pytest.approx(0.5612, rel=1e-3)


def test_difference_magnitudes_of_either_sign():
    time = nights(np.random.default_rng(0), 120)
    flux = sawtooth(time / 0.5612)
    signed = points(time, 17 - 2.5 * np.log10(abs(flux)), 0.05, isdiffpos=np.where(flux < 0, 1, 0))
    assert measure(signed)["period"] == pytest.approx(0.5612, rel=1e-3)


def test_one_wild_point_does_not_take_the_period():
    curve = star(sinusoid, 0.7312, 60).with_columns(pl.col("mag") - 5 * (pl.int_range(60) == 20))
    assert measure(curve)["period"] == pytest.approx(0.7312, rel=1e-3)


def test_evenly_spaced_times_give_the_period_and_not_an_exact_alias():
    row = measure(star(sinusoid, 7.3, time=58_000 + np.arange(150.0)))
    assert (row["period"], row["Multiband_period"]) == pytest.approx((7.3, 7.3), rel=1e-3)
    assert row["period_confidence"] > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_noise_and_random_walks_get_little_confidence(seed):
    noise = star(np.zeros_like, 1, seed=seed)
    assert measure(noise)["period_confidence"] < WEAK_CONFIDENCE
    assert measure(points(*wandering(seed, 150)))["period_confidence"] < WEAK_CONFIDENCE


def test_the_range_bounds_both_searches():
    row = measure(star(sinusoid, 0.7312), period_range=(2, 50))
    assert 2 <= row["period"] <= 50 and 2 <= row["Multiband_period"] <= 50
    row = measure(star(sinusoid, 0.005), period_range=(0.004, 0.01))
    assert (row["period"], row["Multiband_period"]) == pytest.approx((0.005, 0.005), rel=1e-5)


def test_an_absurd_range_or_baseline_is_capped():
    curve = star(sinusoid, 3.1, 20)
    assert measure(curve, period_range=(1e-12, 1e9))["period"] > 1e-4


def test_a_curve_too_brief_for_any_period():
    row = measure(points(58_000 + np.arange(8) ** 1.1 * 1e-4, 16 + np.arange(8) / 10, 0.02))
    assert row["period"] is None and row["Std_r"] > 0


def test_alerces_features_against_astropy():
    bands = [star(sawtooth, 0.5612, 40, 1, band="g"), star(sinusoid, 3.3, 30, 2)]
    row = measure(*bands)
    curves = [
        (band["mjd"].to_numpy(), band["mag"].to_numpy(), band["mag_err"].to_numpy())
        for band in bands
    ]
    searches = [LombScargle(*curve, normalization="psd") for curve in curves]
    chi2 = sum((((m - np.average(m, weights=e**-2)) / e) ** 2).sum() for _, m, e in curves)

    def theta(frequency):
        explained = 2 * sum(search.power(frequency, method="cython") for search in searches)
        return (70 - 6) / 2 * explained / (chi2 - explained)

    best = 1 / row["Multiband_period"]
    grid = np.arange(0.001, 20, 1 / (4 * max(np.ptp(t) for t, _, _ in curves)))
    values, top = theta(grid), theta(np.array([best]))[0]
    assert values.max() < top * 1.001
    assert theta(best + np.linspace(-1e-3, 1e-3, 401)).max() < top * 1.001
    for name, factor in (("1/4", 0.25), ("1/3", 1 / 3), ("1/2", 0.5), ("2", 2), ("3", 3), ("4", 4)):
        expected = theta(np.array([best / factor]))[0] / top
        assert row[f"Power_rate_{name}"] == pytest.approx(expected, rel=1e-5)
    values[values.argmax()] = top
    share = np.sort(values)[-100:] + 0.01
    share /= share.sum()
    assert row["PPE"] == pytest.approx(1 + (share * np.log(share)).sum() / np.log(100), rel=0.05)
    assert row["delta_period_g"] == 0
    assert row["delta_period_r"] == pytest.approx(3.3 - 0.5612, abs=0.01)

    agn = measure(*bands, feature_set="agn")
    assert (agn["PeriodLS_v2_g"], agn["PeriodLS_v2_r"]) == pytest.approx((0.5612, 3.3), rel=2e-3)
    alone = measure(bands[1])
    assert (agn["Period_fit_v2_r"], agn["Psi_eta_v2_r"]) == (alone["PPE"], alone["Psi_eta_r"])


@pytest.mark.parametrize(("count", "tolerance"), [(20, 0.003), (1500, 0.05)])
def test_the_periodogram_against_astropy(count, tolerance):
    random = np.random.default_rng(0)
    time = np.sort(58_000 + random.uniform(0, 40, count))
    mag = 16 + np.round(sinusoid(time / 0.11), 1)  # ties at the extremes leave nothing to clip
    frequency, power = periodogram(oddlight.read(points(time, mag, 0.05)))
    expected = LombScargle(time, mag).power(frequency, method="cython")
    assert frequency[-1] > 24
    # Many points get the classical periodogram, which only approaches Astropy's.
    np.testing.assert_allclose(power, expected, atol=tolerance)


def test_the_periodogram_needs_one_varying_object():
    flat = points(58_000 + np.arange(9.0), 16, 0.1)
    assert len(periodogram(oddlight.read(flat), Recipe("agn", ("r",)))[0]) == 0
    with pytest.raises(oddlight.OddlightError, match="one object"):
        periodogram(oddlight.read(pl.concat([flat, flat.with_columns(object_id=pl.lit("b"))])))


@pytest.mark.parametrize(
    ("period", "confidence", "doubt"),
    [
        (0.5612, 0.9, None),
        (0.5612, 0.1, "weak"),
        (0.99727, 0.9, "alias"),
        (1.0005, 0.9, "alias"),
        (0.49863, 0.9, "alias"),
        (29.5, 0.9, "alias"),
        (366, 0.9, "alias"),
        (300, 0.9, None),
        (1 / 74.9, 0.9, "edge"),
        (900, 0.9, "edge"),
        (np.nan, np.nan, None),
    ],
)
def test_doubts(period, confidence, doubt):
    assert period_doubts([period], [confidence], [1500]).tolist() == [doubt]


def test_doubts_follow_the_range():
    found = period_doubts([2.01, 5, 49.9], 0.9, 1500, (2, 50))
    assert found.tolist() == ["edge", None, "edge"]


@pytest.mark.parametrize(("name", "stride"), [("catalina-periodic", 5), ("stripe82", 2)])
def test_catalogue_periods(real_data, name, stride):
    assert judged(*labelled(name, PERIODIC, 1, stride))["right"].mean() > 0.85


def test_an_algol_that_was_seen_in_few_eclipses(real_data):
    rows = pl.scan_parquet(real_data / "catalina-periodic" / "photometry.parquet")
    rows = rows.filter(pl.col("object_id").cast(pl.String) == "3047036033637").collect()
    assert measure(rows, feature_set="default")["period"] == pytest.approx(2.57778, rel=1e-3)
