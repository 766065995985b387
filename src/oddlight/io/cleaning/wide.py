"""Tables with columns for each band, such as `Vmag` and `e_Vmag`, or `mag_g` and `mag_err_g`."""

import re
from functools import lru_cache
from itertools import pairwise

from oddlight.bands import is_band, wavelength
from oddlight.io.names import ROLES, USUAL_NAMES, canonical, split_unit

# What is left of a column's name without the band, and the role that it then has.
_RESTS = {
    **{name: role for role in ("flux_err", "flux", "mag_err", "mag") for name in ROLES[role]},
    **dict.fromkeys(("mjd", "jd", "hjd", "bjd", "time"), "mjd"),
    **dict.fromkeys(("e", "d", "sig", "unc"), "mag_err"),
    **dict.fromkeys(("l", "lmag", "islimit", "upperlimit", "ul"), "is_limit"),
    **dict.fromkeys(("lim", "limit", "maglim", "limmag"), "limit"),
    "": "mag",
}
_JOHNSON = ("U", "B", "V", "R", "I", "J", "H", "K")
_LONGEST_BAND = 8  # letters, as in "bessellv"


@lru_cache(maxsize=256)
def band_columns(names: tuple[str, ...]) -> dict[str, dict[str, tuple[str, ...]]]:
    """Each band's columns by role.

    >>> band_columns(("JD", "Rcmag", "e_Rcmag", "g", "g_err", "z"))["Rc"]
    {'mag': ('Rcmag',), 'mag_err': ('e_Rcmag',)}
    """
    stems = {name: split_unit(name)[0] for name in names if canonical(name) not in USUAL_NAMES}
    # VizieR's pair of `Xmag` and `e_Xmag` marks a band of any name.
    paired = {s[:-3] for s in stems.values() if s.endswith("mag") and f"e_{s}" in stems.values()}
    found: dict[str, dict[str, tuple[str, ...]]] = {}
    for name, stem in stems.items():
        if reading := _band_and_role(stem, {band for band in paired if band.isalnum()}):
            found.setdefault(reading[0], {}).setdefault(reading[1], (name,))
    following = dict(pairwise(names))
    for columns in found.values():
        after = following.get(columns.get("mag", ("",))[0], "")
        if canonical(after) in ROLES["mag_err"]:  # as in B, err, V, err
            columns.setdefault("mag_err", (after,))
        if "flux" in columns and "mag" not in columns and "mag_err" in columns:
            columns.setdefault("flux_err", columns.pop("mag_err"))
    return {
        band: columns
        for band, columns in found.items()
        if "flux" in columns or ("mag" in columns and not _is_doubtful(band, columns, stems))
    }


def _is_doubtful(band: str, columns: dict[str, tuple[str, ...]], stems: dict[str, str]) -> bool:
    """A bare letter without an error beside it may be a redshift or a pixel."""
    return stems[columns["mag"][0]] == band not in _JOHNSON and "mag_err" not in columns


def _band_and_role(stem: str, others: set[str]) -> tuple[str, str] | None:
    """The longest band in a name that leaves the name of a role."""
    for length in range(min(len(stem), _LONGEST_BAND), 0, -1):
        for start in range(len(stem) - length + 1):
            before, band, after = stem[:start], stem[start : start + length], stem[start + length :]
            is_inside_word = before[-1:].isalnum() and after
            role = None if is_inside_word else _RESTS.get(canonical(before + after))
            if role and (band in others or _is_band(band)):
                return band, role
    return None


def _is_band(word: str) -> bool:
    if len(word) == 1:
        return is_band(word)
    is_whole = word[0].isalnum() and word[-1] not in "_- " and not re.search("(?i)mag|band", word)
    return is_whole and wavelength(word) is not None
