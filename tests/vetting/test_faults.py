import warnings

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from oddlight.vetting import faults

waits = st.sampled_from([1e-4, 0.02, 1.0, 3.0, 70.0, 400.0])
points = st.tuples(waits, st.sampled_from([15.0, 18.0, 18.01, 19.0, 22.0]))


def curve_of(*bands, transient=True):
    edges = np.cumsum([0, *(len(time) for time, _ in bands)]).tolist()
    time, mag = (np.concatenate(column).astype(float) for column in zip(*bands, strict=True))
    rows = list(map(slice, edges[:-1], edges[1:]))
    return faults.Curve(time, mag, np.full(len(mag), 0.05), np.ones(len(mag)), rows, transient)


@settings(max_examples=200)
@given(st.lists(points, min_size=6, max_size=30), st.lists(points, max_size=12), st.booleans())
def test_no_curve_makes_a_check_fail_or_warn(first, second, transient):
    bands = [(np.cumsum([p[0] for p in b]), [p[1] for p in b]) for b in (first, second)]
    curve = curve_of(*bands, transient=transient)
    with warnings.catch_warnings(action="error"):
        found = [fault for check in faults.CHECKS if (fault := check(curve))]
    assert all(fault.repair is None or len(fault.repair) == len(curve.mag) for fault in found)


def test_a_flare_seen_fading_is_not_a_bad_night():
    time = (np.arange(20)[:, None] * 5 + np.arange(4) / 100).ravel()
    flare, spoiled = np.full((2, 80), 19.0)
    flare[40:44], spoiled[40:44] = [17, 17.6, 18.1, 18.5], 17
    assert faults.lone_night(curve_of((time, flare))) is None
    repair = faults.lone_night(curve_of((time, spoiled))).repair
    assert np.flatnonzero(np.isnan(repair)).tolist() == [40, 41, 42, 43]


def test_strays_are_removed_but_seasons_are_not():
    outburst = np.append(np.arange(0, 40, 2), [700, 1100])
    repair = faults.strays(curve_of((outburst, np.full(22, 19)))).repair
    assert np.flatnonzero(np.isnan(repair)).tolist() == [20, 21]
    seasons = np.append(np.arange(0, 40, 2), np.arange(365, 405, 2))
    assert faults.strays(curve_of((seasons, np.full(40, 19)), transient=False)) is None


def test_a_gap_counts_only_beside_the_peak():
    time = np.append([0, 2], np.arange(80, 100, 2))
    assert "78 days" in faults.gap_at_peak(curve_of((time, 18 + time / 50))).sentence
    late = np.append(np.arange(0, 30, 2), [110, 112])
    assert faults.gap_at_peak(curve_of((late, 18 + late / 50))) is None
