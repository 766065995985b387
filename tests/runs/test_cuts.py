import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddlight.errors import OddlightError
from oddlight.runs import Cuts

TABLE = pl.DataFrame(
    {"n_points": [5, 20, 30, 40], "g-r max": [-1, 0.5, None, float("nan")]}, strict=False
)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("n_points>=20", [20, 30, 40]),
        ("detections > 20", [30, 40]),
        ("5 < n_points <= 3e1", [20, 30]),
        ("30 >= n_points, n_points != 20", [5, 30]),
        ("g-r max > -2", [5, 20]),
        ("g-r max = .5 and n_points == 20", [20]),
        ("", [5, 20, 30, 40]),
    ],
)
def test_cuts_keep_what_they_say(text, kept):
    assert TABLE.filter(Cuts.parse(text).condition(TABLE.columns))["n_points"].to_list() == kept


@pytest.mark.parametrize("text", ["n_points", "n_points > many", "> 3", "n_points => 3", "x < 1"])
def test_a_cut_that_cannot_be_used_is_refused(text):
    with pytest.raises(OddlightError, match="cut"):
        Cuts.parse(text).condition(TABLE.columns)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["<", ">=", "!="]))
def test_cuts_survive_being_stored_as_text(value, sign):
    cuts = Cuts.parse(f"{value!r} {sign} period")
    assert Cuts.parse(cuts.texts()) == cuts
