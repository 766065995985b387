"""t-SNE maps of a bounded sample."""

import numpy as np
from sklearn.manifold import TSNE

from oddlight.parallel import use_threads

FEWEST_MAPPED = 10
MOST_MAPPED = 1500
ITERATIONS = 500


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
    has_plane = (np.ptp(scaled, axis=0) > 0).sum() > 1
    embedding = TSNE(
        perplexity=min(30, (len(scaled) - 1) / 3),
        max_iter=ITERATIONS,
        init="pca" if has_plane else "random",
        random_state=seed,
    )
    with use_threads(1):  # threads would change the order of its sums, and so the whole map
        return embedding.fit_transform(scaled)
