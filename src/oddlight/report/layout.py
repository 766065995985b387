"""A map of a few thousand objects on which similar ones lie together."""

import numpy as np

from oddlight.model.similarity import FeatureSpace
from oddlight.parallel import kernel

_NEIGHBOURS = 8
_EPOCHS = 120
_PUSHES = 4  # random objects pushed away for each neighbour pulled in


def layout(points: np.ndarray) -> np.ndarray:
    """Two coordinates per row: the principal components, relaxed along the neighbour graph.

    The forces are those of UMAP (McInnes et al. 2018) with a Cauchy kernel. scikit-learn's t-SNE
    gives a like picture, but would take ten times as long as all the rest of a report.
    """
    space = FeatureSpace(points.copy())
    places = np.zeros((len(space), 2))
    if len(space) < 2:
        return places
    leading = np.linalg.eigh(space.points.T @ space.points)[1][:, :-3:-1]
    places[:, : leading.shape[1]] = space.points @ leading
    places *= 3 / (places.std() or 1)
    neighbours, _ = space.nearest(np.arange(len(space)), min(_NEIGHBOURS, len(space) - 1))
    _relax(places, neighbours)
    return places


@kernel(fastmath=True)
def _relax(places: np.ndarray, neighbours: np.ndarray) -> None:
    count, draw = len(places), 1
    for epoch in range(_EPOCHS):
        rate = 1 - epoch / _EPOCHS
        for row in range(count):
            for near in neighbours[row]:
                dx, dy = places[near, 0] - places[row, 0], places[near, 1] - places[row, 1]
                pull = rate / (1.5 + dx * dx + dy * dy)
                places[near, 0] -= pull * dx
                places[near, 1] -= pull * dy
                x, y = places[row, 0] + pull * dx, places[row, 1] + pull * dy
                move_x = move_y = 0.0
                for _ in range(_PUSHES):
                    draw = (draw * 1664525 + 1013904223) & 0xFFFFFFFF  # the same map every time
                    other = (draw * count) >> 32
                    dx, dy = x - places[other, 0], y - places[other, 1]
                    square = dx * dx + dy * dy
                    push = rate / ((0.1 + square) * (1 + square))
                    move_x, move_y = move_x + push * dx, move_y + push * dy
                places[row, 0], places[row, 1] = x + move_x, y + move_y
