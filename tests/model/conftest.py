import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def blobs():
    """Make a feature table of three well-separated classes in two branches, and its labels."""

    def make(count=300, seed=0, prefix="n"):
        rng = np.random.default_rng(seed)
        label = np.arange(count) % 3
        X = rng.normal(size=(count, 8))
        X[:, :3] += 6 * np.eye(3)[label]
        X[:, 7] = X[:, 6] + 0.1 * X[:, 7]
        ids = pl.DataFrame({"object_id": [f"{prefix}{i:05}" for i in range(count)]})
        table = ids.hstack(pl.DataFrame(X, [f"x{i}" for i in range(8)], orient="row"))
        return table, ids.with_columns(label=pl.Series(["RRL", "CEP", "SNIa"]).gather(label))

    return make
