import polars as pl
import pytest

import oddlight
from oddlight.context.latest import latest_state

LIMIT = None


@pytest.mark.parametrize(
    ("points", "last", "rising"),
    [
        ([(0, "g", 19.5), (2, "g", 19.0), (2.1, "r", 19.2)], (2.1, 19.2, "r"), True),
        ([(0, "g", 18.0), (3, "g", 18.6)], (3, 18.6, "g"), False),
        ([(0, "g", 20.0), (6, "g", 18.0), (8, "g", 18.3), (9, "g", 18.5)], (9, 18.5, "g"), False),
        ([(d, "r", 19 - d / 30) for d in range(11)], (10, 19 - 1 / 3, "r"), True),
        ([(0, "g", 19.0), (5, "g", 19.0)], (5, 19.0, "g"), False),
        ([(0, "g", 19.5), (1, "r", 19.0)], (1, 19.0, "r"), None),
        ([(0, "g", 19.5), (90, "g", 19.0)], (90, 19.0, "g"), None),
        ([(0, "g", LIMIT), (1, "g", 19.0)], (1, 19.0, "g"), True),
        ([(0, "g", 19.5), (2, "g", 19.0), (6, "g", LIMIT)], (2, 19.0, "g"), False),
    ],
)
def test_the_last_detection_and_its_trend(points, last, rising):
    rows = pl.DataFrame(
        points, {"mjd": pl.Float64, "band": pl.String, "mag": pl.Float64}, orient="row"
    )
    rows = rows.with_columns(
        pl.col("mjd") + 60000, magerr=0.05, diffmaglim=20.5, object_id=pl.lit("b")
    )
    other = rows.with_columns(pl.col("mjd") + 7, object_id=pl.lit("a"), mag=15.0)
    state = latest_state(oddlight.read([rows, other]), "difference").row(1, named=True)
    assert (state["last_mjd"] - 60000, state["last_mag"]) == pytest.approx(last[:2])
    assert (state["last_band"], state["rising"]) == (last[2], rising)
