"""Re-ranking from verdicts."""

from dataclasses import dataclass

import numpy as np

from oddlight.learn.similarity import Space


@dataclass(frozen=True)
class Lesson:
    promise: np.ndarray

    def order(self, rows: np.ndarray) -> np.ndarray:
        return np.argsort(-self.promise[rows], kind="stable")


class Learner:
    def __init__(self, space: Space, scores: np.ndarray) -> None:
        self.space, self.scores = space, scores

    def learn(self, rows: np.ndarray, interest: np.ndarray) -> Lesson:
        width = self.space.points.var(axis=0).sum()
        likeness = np.exp(-self.space.squared_distances(rows, slice(None)) / width)
        weights = np.linalg.solve(likeness[:, rows] + np.eye(len(rows)), 4 * interest - 1)
        return Lesson(self.scores + 2 * weights @ likeness)
