"""What a concern is, its stable code, and when it ranks an object apart."""

from typing import NamedTuple

import polars as pl

#: Each concern's code, which never changes, and a short title for lists and filters.
CONCERNS = {
    "bad_point": "One point far from its neighbours",
    "bad_night": "One night far from its neighbours",
    "stray_detections": "Stray detections far from the outburst",
    "in_template": "Transient in its own template",
    "off_fold": "Nights that do not follow the period",
    "erratic": "Jumps between exposures minutes apart",
    "step": "A jump that holds",
    "blend": "Two sources blended",
    "gap_at_peak": "A long gap at the peak",
    "mixed_references": "Reference images that disagree",
    "unaligned_fields": "Fields that cannot be aligned",
    "asteroid": "A known asteroid",
    "maybe_moving": "Seen for minutes only",
    "bad_subtraction": "Negative spikes among positive detections",
    "bogus": "Low real-bogus score",
    "period_alias": "Period may be an alias",
    "period_edge": "Period at the edge of the search",
    "period_weak": "Period is doubtful",
    "period_rival": "Another period fits better",
    "drw_unconstrained": "Random-walk time scale is unconstrained",
    "fit_diverged": "Harmonic fit diverged",
    "impossible_value": "A feature has an impossible value",
    "branch_mismatch": "Class and branch disagree",
    "out_of_scope": "Outside the model's scope",
    "wrong_photometry": "The other kind of magnitudes",
}
SCOPE_CODES = ("out_of_scope", "wrong_photometry")

ORDINARY_SCORE = 1.7  # p = 0.02: twice the default threshold, so nothing near it is hidden
SMALLEST_FALL = 0.4  # in score; any few points removed move it by less


class Concern(NamedTuple):
    """One reason to distrust one object's score.

    Attributes
    ----------
    object_id : str
    code : str
        A key of `CONCERNS`.
    sentence : str
        What was seen, in words.
    set_apart : bool
        Whether it ranks the object apart. Otherwise it is a note.
    mjds : tuple of float
        The times of the points that it is about; empty if it is about none in particular.
    """

    object_id: str
    code: str
    sentence: str
    set_apart: bool
    mjds: tuple[float, ...] = ()


SCHEMA = pl.Schema(
    dict.fromkeys(("object_id", "code", "sentence"), pl.String)
    | {"set_apart": pl.Boolean, "mjds": pl.List(pl.Float64)}
)


def is_ordinary(before: float, after: float) -> bool:
    """Whether an object is ordinary once repaired, given its score before and after."""
    return bool(after < min(ORDINARY_SCORE, before - SMALLEST_FALL))
