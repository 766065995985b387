"""Re-ranking from verdicts, by Gaussian-process regression on top of the fixed score.

The fixed score is the prior mean of an object's interest. Each verdict corrects it for the objects
nearby, with a wide kernel that learns directions and a narrow one that finds near twins.
"""

from dataclasses import dataclass

import numpy as np

from oddlight.learn.similarity import Space

_PRIOR_SLOPE = 0.05  # interest, from 0 to 1, per unit of score
_SCORE_CAP = 3.0  # beyond this a score says little more, and could outweigh any verdict
_WIDTH = 3.0  # of the wide kernel, in units of the population's total variance
_SCORE_WEIGHT = 0.25  # of a squared difference in score, in the same units
_NARROW_WEIGHT = 0.5
_NOISE = 0.3
# Nearly all objects are dull, so a sample of the unjudged serves as faint "nothing special" votes.
_BACKGROUND, _BACKGROUND_NOISE = 200, 3.0
_OUTLIERS_PER_DETOUR = 4

# These bound the work of one lesson, whatever the size of the run and of the review.
_MAX_OUTLIERS, _MAX_OTHERS = 200, 500
_SHORTLIST_BY_SCORE, _SHORTLIST_PER_OUTLIER = 20_000, 200
_CHUNK = 1_024


@dataclass(frozen=True)
class Lesson:
    """For every object, its expected interest, and that which remains if no known kind counts."""

    promise: np.ndarray
    novelty: np.ndarray
    detour_is_due: bool

    def order(self, rows: np.ndarray) -> np.ndarray:
        """The positions in `rows`, best first.

        So that one rich family cannot fill the review, a strange object unlike any judged so far
        comes after every few promising ones.
        """
        places = np.arange(len(rows), dtype=float)
        turn, detour = np.empty(len(rows)), np.empty(len(rows))
        turn[np.argsort(-self.promise[rows], kind="stable")] = places
        places += not self.detour_is_due
        detour[np.argsort(-self.novelty[rows], kind="stable")] = _OUTLIERS_PER_DETOUR * places - 0.5
        return np.argsort(np.minimum(turn, detour), kind="stable")


class Learner:
    """A lesson depends on the verdicts alone, so undo, restarts and shared reviews just work."""

    def __init__(self, space: Space, scores: np.ndarray) -> None:
        self._space = space
        self._strangeness = np.minimum(scores, _SCORE_CAP).astype(np.float32)
        self._prior = _PRIOR_SLOPE * self._strangeness + 1e-6 * scores  # no ties at the cap
        by_score = np.argsort(-scores, kind="stable")
        self._leaders = by_score[:_SHORTLIST_BY_SCORE]
        size = min(_BACKGROUND, len(space) // 5)
        self._background = by_score[
            ((np.arange(size) + 0.5) * len(space) / max(size, 1)).astype(int)
        ]
        self._near: dict[int, np.ndarray] = {}

    def learn(self, rows: np.ndarray, interest: np.ndarray) -> Lesson:
        """Learn from judged `rows`, oldest first. `interest` is 1 for an outlier, 0 for the dull."""
        is_outlier = interest == 1
        detour_is_due = bool(is_outlier[-1] and is_outlier.sum() % _OUTLIERS_PER_DETOUR == 0)
        outliers = np.flatnonzero(is_outlier)[-_MAX_OUTLIERS:]
        used = np.concatenate([outliers, np.flatnonzero(~is_outlier)[-_MAX_OTHERS:]])
        background = np.setdiff1d(self._background, rows)
        centres = np.concatenate([rows[used], background])
        noise = np.repeat([_NOISE, _BACKGROUND_NOISE], [len(used), len(background)])
        targets = np.zeros((len(centres), 2))  # the second column takes every verdict for dull
        targets[: len(used), 0] = interest[used]
        weights = np.linalg.solve(
            self._likeness(centres, centres) + np.diag(noise), targets - self._prior[centres, None]
        ).astype(np.float32)

        shortlist = self._shortlist(rows[outliers])
        expected = np.tile(self._prior, (2, 1))
        for start in range(0, len(shortlist), _CHUNK):
            chunk = shortlist[start : start + _CHUNK]
            expected[:, chunk] += 10 + weights.T @ self._likeness(centres, chunk)  # before the rest
        return Lesson(expected[0], expected[1], detour_is_due)

    def _likeness(self, rows: np.ndarray, to: np.ndarray) -> np.ndarray:
        distances = self._space.squared_distances(rows, to) / self._space.variance
        distances += _SCORE_WEIGHT * (self._strangeness[rows, None] - self._strangeness[to]) ** 2
        # The cap keeps the exponentials out of the slow, subnormal range.
        exponent = np.maximum(distances / -_WIDTH, -20)
        return np.exp(exponent) + _NARROW_WEIGHT * np.exp(np.maximum(16 * exponent, -20))

    def _shortlist(self, outliers: np.ndarray) -> np.ndarray:
        """The objects that could reach the top: high scores, and the outliers' neighbours."""
        if len(self._leaders) == len(self._space):
            return self._leaders
        new = np.array([row for row in outliers if row not in self._near], int)
        neighbours, _ = self._space.nearest(new, _SHORTLIST_PER_OUTLIER)
        self._near.update(zip(new, neighbours, strict=True))
        return np.unique(np.concatenate([self._leaders, *(self._near[row] for row in outliers)]))
