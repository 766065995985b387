"""Re-ranking from verdicts, by Gaussian-process regression on top of the fixed ranking.

The fixed ranking gives the prior mean of an object's interest. Each verdict corrects it for the
objects nearby, with a wide kernel that learns directions and a narrow one that finds near twins.
"""

from dataclasses import dataclass

import numpy as np

from oddlight.model.similarity import FeatureSpace

_TOP_INTEREST = 0.85  # expected of the first in the fixed ranking; an outlier's is 1
_WIDTH = 3.0  # of the wide kernel, in units of the population's total variance
_RANK_WEIGHT = 2.0  # of a squared difference in strangeness, in the same units
# Strange objects with strange neighbours come first, because one such find leads to more.
# The very first in the ranking stand on their own: a reviewer expects to see them early.
_NEIGHBOURS, _NEIGHBOUR_WEIGHT, _UNSMOOTHED_RANKS = 8, 0.9, 12
_NARROW_WEIGHT = 0.5
_NOISE = 0.3
# Nearly all objects are dull, so a sample of the unjudged serves as faint "nothing special" votes.
_BACKGROUND, _BACKGROUND_NOISE = 200, 3.0
_NOT_BACKGROUND = 0.05  # the share at the top of the ranking, which may well not be dull
_EXPLORE_EVERY = 7

# These bound the work of one fit, whatever the size of the run and of the review.
_MAX_OUTLIERS, _MAX_OTHERS = 200, 500
_SHORTLIST_BY_SCORE, _SHORTLIST_PER_OUTLIER = 20_000, 200
_SMOOTHED_RANKS = 5_000
_CHUNK = 1_024


@dataclass(frozen=True)
class LearnedOrder:
    """What the verdicts so far say of every object.

    Attributes
    ----------
    interest : ndarray, shape (objects,)
        The expected interest; higher comes first.
    novelty : ndarray, shape (objects,)
        The same with every verdict taken for dull: high for strange objects unlike those judged.
    verdicts : int
        How many objects were judged.
    """

    interest: np.ndarray
    novelty: np.ndarray
    verdicts: int

    def order(self, rows: np.ndarray) -> np.ndarray:
        """The positions in `rows`, best first.

        So that one rich family cannot fill the review, nor a lone oddity be passed over, every
        few places go to the strangest object that is unlike all those judged.
        """
        places = np.arange(len(rows), dtype=float)
        turn, explore = np.empty(len(rows)), np.empty(len(rows))
        turn[np.argsort(-self.interest[rows], kind="stable")] = places
        step, first = _EXPLORE_EVERY - 1, -(self.verdicts + 1) % _EXPLORE_EVERY
        explore[np.argsort(-self.novelty[rows], kind="stable")] = first + step * places - 0.5
        return np.argsort(np.minimum(turn, explore), kind="stable")


class Learner:
    """Orders a run by its verdicts. It keeps no history, so undos and restarts need no care.

    Parameters
    ----------
    space : FeatureSpace
        The objects' scaled features.
    scores : ndarray, shape (objects,)
        The fixed ranking; higher is stranger.
    """

    def __init__(self, space: FeatureSpace, scores: np.ndarray) -> None:
        self._space = space
        by_score = np.argsort(-scores, kind="stable")
        self._leaders = by_score[:_SHORTLIST_BY_SCORE]
        # From 1 down to 0 with the logarithm of rank, whatever the detector and the size of the run
        rarity = np.log((len(space) + 3) / (np.arange(len(space)) + 3))
        self._strangeness = np.empty(len(space), np.float32)
        self._strangeness[by_score] = rarity / rarity.max(initial=1e-9)
        weight = _NEIGHBOUR_WEIGHT * np.minimum(np.argsort(by_score) / _UNSMOOTHED_RANKS, 1)
        smoothed = self._strangeness + weight * (self._neighbour_mean() - self._strangeness)
        self._priors = _TOP_INTEREST * np.stack([smoothed, self._strangeness])
        ordinary = by_score[int(_NOT_BACKGROUND * len(space)) :]
        self._background = ordinary[:: max(5, -(-len(ordinary) // _BACKGROUND))]
        self._near: dict[int, np.ndarray] = {}

    def learn(self, rows: np.ndarray, interest: np.ndarray) -> LearnedOrder:
        """Learn from judged `rows`, oldest first. `interest` is 1 for an outlier, 0 if dull."""
        is_outlier = interest == 1
        outliers = np.flatnonzero(is_outlier)[-_MAX_OUTLIERS:]
        used = np.concatenate([outliers, np.flatnonzero(~is_outlier)[-_MAX_OTHERS:]])
        background = np.setdiff1d(self._background, rows)
        centres = np.concatenate([rows[used], background])
        noise = np.repeat([_NOISE, _BACKGROUND_NOISE], [len(used), len(background)])
        targets = np.zeros((len(centres), 2))  # the second column takes every verdict for dull
        targets[: len(used), 0] = interest[used]
        weights = np.linalg.solve(
            self._kernel(centres, centres) + np.diag(noise), targets - self._priors[:, centres].T
        ).astype(np.float32)

        shortlist = self._shortlist(rows[outliers])
        expected = self._priors.astype(float)
        for start in range(0, len(shortlist), _CHUNK):
            chunk = shortlist[start : start + _CHUNK]
            expected[:, chunk] += 10 + weights.T @ self._kernel(centres, chunk)  # before the rest
        return LearnedOrder(expected[0], expected[1], len(rows))

    def _neighbour_mean(self) -> np.ndarray:
        """The mean strangeness of each leading object's neighbours; a low guess for the rest."""
        leading = self._leaders[:_SMOOTHED_RANKS]
        if len(leading) <= _NEIGHBOURS:
            return self._strangeness
        leaders = FeatureSpace(self._space.points[self._leaders])
        neighbours, _ = leaders.nearest(np.arange(len(leading)), _NEIGHBOURS)
        known = self._strangeness[self._leaders[neighbours]].mean(axis=1)
        mean = np.minimum(self._strangeness, np.quantile(known, 0.25))
        mean[leading] = known
        return mean

    def _kernel(self, rows: np.ndarray, to: np.ndarray) -> np.ndarray:
        distances = self._space.squared_distances(rows, to) / self._space.variance
        distances += _RANK_WEIGHT * (self._strangeness[rows, None] - self._strangeness[to]) ** 2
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
