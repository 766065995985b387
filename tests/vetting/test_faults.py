import warnings

import numpy as np
import pytest
from hypothesis import given, settings

from oddlight.vetting import CONCERNS, smooth
from oddlight.vetting.photometry import faults_of
from tests.vetting.made import START, any_curve, curve_of, supernova

DAYS = np.arange(0, 70, 3)
SN = supernova(DAYS)
YEARS = np.arange(250, 1200, 20)


def shown(curve, **options):
    return [fault.code for fault in faults_of(curve, **options) if fault.repair is not None]


def with_late(days, mag):
    return np.append(DAYS, days), np.append(SN, np.broadcast_to(mag, len(days)))


@settings(max_examples=300, deadline=None, derandomize=True)
@given(any_curve())
def test_no_curve_makes_a_check_fail_or_warn(curve):
    with warnings.catch_warnings(action="error"):
        found = faults_of(curve)
    for fault in found:
        assert fault.code in CONCERNS and fault.points.any() and "nan" not in fault.sentence
        assert fault.repair is None or fault.repair.shape == curve.mag.shape


def test_the_smoother_agrees_with_a_dense_gaussian_process():
    rng = np.random.default_rng(1)
    time, mag, err = np.cumsum(rng.uniform(1, 5, 9)), rng.normal(18, 0.3, 9), np.full(9, 0.1)
    noise, level, slope = 0.01, 0.002, 0.0003
    out = np.zeros((2, 3, 9))
    strengths = smooth._in_lanes(np.array([[noise, level, slope]]))
    likelihood = smooth._shocks(time, mag, err, strengths, out)
    t = time - time[0]
    low, high = np.minimum.outer(t, t), np.maximum.outer(t, t)
    cov = smooth.LEVEL_VARIANCE + smooth.SLOPE_VARIANCE * np.outer(t, t) + level * low
    cov += slope * low**2 * (3 * high - low) / 6 + np.diag(err**2 + noise)
    y, inverse = mag - mag[0], np.linalg.inv(cov)
    assert likelihood == pytest.approx(-(y @ inverse @ y + np.linalg.slogdet(cov)[1]) / 2)
    for kind, shape in enumerate([np.arange(9) == 4, np.arange(9) > 4]):
        weight, pull = shape @ inverse @ shape, shape @ inverse @ y
        assert out[kind, :, 4] == pytest.approx([pull**2 / weight / 2, pull / weight, weight**-0.5])


@pytest.mark.parametrize("seed", range(10))
def test_a_clean_supernova_has_no_fault(seed):
    assert not faults_of(curve_of((DAYS, SN), (DAYS, SN - 0.2), err=0.1, seed=seed))


def test_a_bad_point_and_a_bad_night_carry_their_points():
    spike = SN - 1.5 * (DAYS == 30)
    for second, code in [(SN, "bad_point"), (spike, "bad_night")]:
        curve = curve_of((DAYS, spike), (DAYS, second))
        (fault,) = faults_of(curve)
        assert fault.code == code and set(curve.time[np.isnan(fault.repair)]) == {START + 30}


@pytest.mark.parametrize("day", [3, DAYS[-1]])
def test_an_early_peak_and_the_latest_alert_are_never_removed(day):
    spike = SN - 2 * (day == DAYS)
    assert not shown(curve_of((DAYS, spike), (DAYS, spike)))


def test_another_band_shows_a_bad_point_in_a_sparse_one():
    days = np.array([0, 9, 18, 27])
    (fault,) = faults_of(curve_of((days, supernova(days) - 2 * (days == 18)), (DAYS + 0.05, SN)))
    assert fault.code == "bad_point" and "60018.30 in g" in fault.sentence


def test_a_flare_seen_fading_is_no_fault_and_a_bright_night_needs_a_period():
    time = (np.arange(20)[:, None] * 5 + np.arange(4) / 100).ravel()
    flare, spoiled = np.full((2, 80), 19.0)
    flare[40:44], spoiled[40:44] = [17, 17.6, 18.1, 18.5], 17
    assert not faults_of(curve_of((time, flare), transient=False))
    (fault,) = faults_of(curve_of((time, spoiled), transient=False))
    assert fault.needs_period and np.flatnonzero(fault.points).tolist() == [40, 41, 42, 43]


def test_eclipses_are_no_fault_but_a_point_off_the_fold_is():
    time = np.sort(np.random.default_rng(0).uniform(0, 2000, 300))
    mag = 15 + np.maximum(0, 1 - abs((START + time) / 2.7 % 1 - 0.5) / 0.05)
    assert not faults_of(curve_of((time, mag), transient=False, period=2.7))
    mag[100] -= 1
    assert shown(curve_of((time, mag), transient=False, period=2.7)) == ["bad_point"]


def test_a_step_is_undone_in_the_band_that_has_it():
    curve = curve_of((DAYS, SN + 0.8 * (DAYS > 31)), (DAYS, SN))
    (fault,) = faults_of(curve)
    assert fault.code == "step" and "in g alone" in fault.sentence
    assert fault.repair == pytest.approx(
        -0.8 * ((curve.band == 0) & (curve.time > START + 31)), abs=0.15
    )


def test_an_explosion_after_a_precursor_is_no_step():
    mag = np.where(DAYS < 20, 19.8, 17 + 0.02 * DAYS)
    assert not faults_of(curve_of((DAYS, mag), (DAYS, mag)))


def test_a_fall_from_a_plateau_is_no_step():
    mag = 17 + 1 + np.tanh((DAYS - 40) / 4)
    assert not faults_of(curve_of((DAYS, mag), (DAYS, mag)))


def test_a_blend_is_removed_but_a_peak_is_not():
    taken = np.random.default_rng(0).random(len(DAYS)) < 0.35
    (fault,) = faults_of(curve_of((DAYS, np.where(taken, 16.5, SN))))
    assert fault.code == "blend" and np.array_equal(fault.points, taken)
    assert not faults_of(curve_of((DAYS[::3], SN[::3])))


def test_a_template_residue_needs_one_band_or_a_negative_sign():
    level = with_late(YEARS, 19.8)
    assert shown(curve_of(level, (DAYS, SN))) == ["in_template"]
    year = with_late(YEARS[:19], 19.8)
    assert not faults_of(curve_of(year, year))
    assert shown(curve_of(year, year, sign=lambda t: np.where(t > 200, -1, 1))) == ["in_template"]


def test_a_real_plateau_a_slow_tail_and_noise_are_no_residue():
    level = with_late(YEARS, 19.8)
    assert not faults_of(curve_of(level, sign=1))
    assert not faults_of(curve_of(with_late(YEARS, 19.5 + YEARS / 1000)))
    assert not faults_of(curve_of(level, unseen=[(day, 0, 20.5) for day in range(300, 1200, 5)]))


def test_an_outburst_on_a_steady_star_or_host_is_no_residue():
    days = np.arange(-600, 900, 6)
    mag = np.minimum(19.5, np.where(days < 0, 20, supernova(abs(days))))
    for transient in (True, False):
        assert not shown(curve_of((days, mag), (days, mag - 0.5), transient=transient))


def test_strays_are_removed_but_a_second_outburst_is_not():
    (fault,) = faults_of(curve_of(with_late([700, 1100], 19.5)))
    assert fault.code == "stray_detections" and np.isnan(fault.repair).sum() == 2
    assert not faults_of(curve_of(with_late(400 + DAYS, SN)))
    assert not faults_of(curve_of(with_late([400], 19), with_late([400], 19)))


def test_references_must_each_hold_a_level():
    reference = (YEARS > 700).astype(int)
    flat = curve_of((YEARS, 18 + 0.5 * reference), transient=False)
    assert shown(flat, reference=reference) == ["mixed_references"]
    fading = curve_of((YEARS, 18 + YEARS / 1000), transient=False)
    assert not shown(fading, reference=reference)


def test_a_gap_beside_the_peak_is_only_a_note():
    time = np.append([0, 2], np.arange(80, 100, 2))
    (fault,) = faults_of(curve_of((time, 18 + abs(time - 2) / 50 + (time == 0))))
    assert "78 days" in fault.sentence and fault.repair is None
