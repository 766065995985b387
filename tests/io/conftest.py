import numpy as np
import polars as pl
import pytest


@pytest.fixture
def table():
    """Three objects whose ids do not survive a trip through a number."""
    chance = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "object_id": np.repeat(["007", "1234567890123456789", "1234567890123456790"], 8),
            "mjd": 58000.125 + np.arange(24.0),
            "band": np.tile(np.repeat(["g", "r"], 4), 3),
            "mag": chance.uniform(17, 19, 24).round(3),
            "mag_err": chance.uniform(0.02, 0.2, 24).round(3),
        }
    )
