"""t-SNE maps of a bounded sample (van der Maaten & Hinton 2008).

For so few objects the exact gradient, which vectorises, is far quicker than a Barnes-Hut tree.
The schedule is scikit-learn's.
"""

import numpy as np
from scipy.spatial.distance import cdist

from oddlight.parallel import kernel

FEWEST_MAPPED = 10
MOST_MAPPED = 1500
PERPLEXITY = 30
EXAGGERATION = 12
STAGES = ((250, EXAGGERATION, 0.5), (250, 1, 0.8))  # iterations, exaggeration and momentum


def mapped_rows(populations: list[np.ndarray], seed: int) -> np.ndarray:
    """At most MOST_MAPPED rows, taken from the populations in turn so that small ones show."""
    random = np.random.default_rng(seed)
    turn = np.full(len(populations[0]), np.inf)
    for member in populations:
        turn[member] = np.minimum(turn[member], random.permutation(member.sum()))
    rows = np.argsort(turn, kind="stable")[:MOST_MAPPED]
    return np.sort(rows[np.isfinite(turn[rows])])


def tsne(scaled: np.ndarray, seed: int) -> np.ndarray:
    """Two coordinates for each row."""
    affinities = _affinities(scaled).astype(np.float32)
    places = np.random.default_rng(seed).normal(0, 1e-4, (2, len(scaled))).astype(np.float32)
    rate = max(len(scaled) / EXAGGERATION / 4, 50)
    for iterations, exaggeration, momentum in STAGES:
        _descend(places, affinities, iterations, rate, np.float32(exaggeration), momentum)
    return places.T


def _affinities(X: np.ndarray) -> np.ndarray:
    """Symmetric neighbour probabilities, from Gaussians as wide as the perplexity asks."""
    n_neighbours = min(3 * PERPLEXITY, len(X) - 1)
    distances = cdist(X, X, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    neighbours = np.argpartition(distances, n_neighbours - 1, axis=1)[:, :n_neighbours]
    near = np.take_along_axis(distances, neighbours, axis=1)
    near -= near.min(axis=1, keepdims=True)
    log_precision = np.zeros((len(X), 1))
    for step in 32 * 0.5 ** np.arange(20):  # a bisection
        energy = near * np.exp(log_precision)
        weights = np.exp(-energy)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * energy).sum(axis=1, keepdims=True) / total
        log_precision += np.where(entropy > np.log(n_neighbours / 3), step, -step)
    conditional = np.zeros_like(distances)
    np.put_along_axis(conditional, neighbours, weights / total, axis=1)
    return (conditional + conditional.T) / (2 * len(X))


@kernel(fastmath=True)
def _descend(
    places: np.ndarray,
    affinities: np.ndarray,
    iterations: int,
    rate: float,
    exaggeration: np.float32,
    momentum: float,
) -> None:
    """Gradient descent with momentum and a gain for each coordinate."""
    x, y, count = places[0], places[1], places.shape[1]
    pull, push = np.zeros((2, count)), np.zeros((2, count))
    velocity, gain = np.zeros((2, count)), np.ones((2, count))
    for _ in range(iterations):
        total = -1.0 * count  # each point's kernel with itself is 1
        for i in range(count):
            pull_x = pull_y = push_x = push_y = row_total = np.float32(0)
            for j in range(count):
                dx, dy = x[i] - x[j], y[i] - y[j]
                near = np.float32(1) / (np.float32(1) + dx * dx + dy * dy)
                row_total += near
                pull_x += affinities[i, j] * near * dx
                pull_y += affinities[i, j] * near * dy
                push_x += near * near * dx
                push_y += near * near * dy
            pull[0, i], pull[1, i], push[0, i], push[1, i] = pull_x, pull_y, push_x, push_y
            total += row_total
        for axis in range(2):
            for i in range(count):
                slope = 4 * (exaggeration * pull[axis, i] - push[axis, i] / total)
                is_steady = slope * velocity[axis, i] < 0
                gain[axis, i] = gain[axis, i] + 0.2 if is_steady else max(0.8 * gain[axis, i], 0.01)
                velocity[axis, i] = momentum * velocity[axis, i] - rate * gain[axis, i] * slope
                places[axis, i] += velocity[axis, i]
