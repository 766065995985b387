import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from oddlight.model.similarity import FeatureSpace
from oddlight.report.layout import layout
from oddlight.reviewing import learner
from oddlight.reviewing.learner import Learner


def field(*families, normal=1500):
    """Normal objects (kind 0) and families of (size, score), each in a direction of its own."""
    random = np.random.default_rng(0)
    sizes, levels = zip((normal, 0), *families, strict=True)
    kind = np.repeat(np.arange(len(sizes)), sizes)
    points = random.normal(size=(len(kind), 12)) + 7 * np.eye(12)[kind] * (kind > 0)[:, None]
    return points, np.take(levels, kind) + random.exponential(0.43, len(kind)), kind


def review(points, scores, wanted, steps):
    student, seen = Learner(FeatureSpace(points), scores), [scores.argmax()]
    while len(seen) < steps:
        rest = np.setdiff1d(np.arange(len(scores)), seen)
        seen.append(rest[student.learn(np.array(seen), 1.0 * wanted[seen]).order(rest)[0]])
    return seen


def test_it_leaves_a_bogus_family_that_fills_the_fixed_ranking():
    points, scores, kind = field((200, 3), (25, 1.5))
    assert (kind[np.argsort(-scores)[:40]] == 1).all()
    assert (kind[review(points, scores, kind == 2, 40)] == 2).sum() >= 22


def test_a_rich_family_does_not_hide_the_others():
    points, scores, kind = field((300, 3), (4, 2), (4, 2))
    seen = kind[review(points, scores, kind > 0, 30)]
    assert set(seen) >= {1, 2, 3}
    assert (seen > 0).mean() > 0.75


def test_an_outliers_like_are_found_far_below_the_shortlist(monkeypatch):
    monkeypatch.setattr(learner, "_SHORTLIST_BY_SCORE", 50)
    points, scores, kind = field((20, 0))
    scores[-1] = 9
    assert (kind[review(points, scores, kind == 1, 30)] == 1).sum() >= 18


@given(arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 3)), elements=st.integers(-3, 3)))
def test_small_and_degenerate_runs(points):
    rows, space = np.arange(len(points)), FeatureSpace(points)
    _, distances = space.nearest(rows, 3, allowed=rows % 2 == 0)
    expected = np.where((rows % 2 == 0) & (rows != rows[:, None]), cdist(points, points), np.inf)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :3], atol=5e-3)
    learned = Learner(space, np.ones(len(rows))).learn(rows[:2], np.array([1.0, 0])[: len(rows)])
    assert np.isfinite(learned.interest).all()
    assert sorted(learned.order(rows)) == list(rows)
    assert np.isfinite(layout(points)).all()


def test_the_map_keeps_families_together():
    points, _, kind = field(*[(60, 0)] * 8, normal=60)
    places = layout(points)
    neighbours, _ = FeatureSpace(places).nearest(np.arange(len(kind)), 5)
    assert (kind[neighbours] == kind[:, None]).mean() > 0.97
    np.testing.assert_array_equal(places, layout(points))
