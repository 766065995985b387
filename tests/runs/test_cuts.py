import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddlight.errors import OddlightError
from oddlight.runs import Cuts

TABLE = pl.DataFrame(
    {
        "n_points": [5, 20, 30, 40],
        "g-r max": [-1, 0.5, None, float("nan")],
        "class": ["CV/Nova", "SNIa", "red, and slow", None],
        "gaia_id": ["4295806720", "4295806721", None, None],
        "rising": [True, False, None, True],
        "concern_codes": [["blend"], [], None, ["jump", "blend"]],
    },
    strict=False,
)


def kept_by(text):
    on_scores, _ = Cuts.parse(text).conditions(TABLE.schema, [])
    return TABLE.filter(on_scores or True)["n_points"].to_list()


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("n_points>=20", [20, 30, 40]),
        ("detections > 20", [30, 40]),
        ("5 < n_points <= 3e1", [20, 30]),
        ("30 >= n_points, n_points != 20", [5, 30]),
        ("g-r max > -2", [5, 20]),
        ("g-r max = .5 and n_points == 20", [20]),
        ("class = cv/nova", [5]),
        ("class != SNIa", [5, 30, 40]),
        ("class = 'red, and slow' AND n_points > 3", [30]),
        ("class = null", [40]),
        ("g-r max != null", [5, 20]),
        ("gaia_id = 4295806721", [20]),
        ("rising = true", [5, 40]),
        ("concern_codes = blend", [5, 40]),
        ("concern_codes != jump", [5, 20, 30]),
        ("", [5, 20, 30, 40]),
    ],
)
def test_cuts_keep_what_they_say(text, kept):
    assert kept_by(text) == kept


@pytest.mark.parametrize(
    "text",
    ["n_points", "n_points > many", "> 3", "n_points => 3", "x < 1", "class > 3", "rising = maybe"],
)
def test_a_cut_that_cannot_be_used_is_refused(text):
    with pytest.raises(OddlightError, match="cut"):
        kept_by(text)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["<", ">=", "!="]))
def test_cuts_survive_being_stored_as_text(value, sign):
    cuts = Cuts.parse(f"{value!r} {sign} period")
    assert Cuts.parse(cuts.texts()) == cuts
