"""What a file's path says of it: the object and the band, for files whose rows do not."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from oddlight.bands import is_band

SURVEY_NAME = (
    "ztf|atlas|asas-?sn|gaia|tess|kepler|k2|(?:neo|all)?wise|ps1|pan-?starrs|lsst|rubin|crts|css"
    "|ogle|aavso|sdss|des|i?ptf|swift|uvot|lco|tns|alerce|fink|lasair"
)
_PART = r"(?:v\d_)?(?:non_?detections|detections|forced_?photometry|light_?curve|limits)"
_PART_SUFFIX = re.compile(rf"[_.-]{_PART}$", re.IGNORECASE)
_GENERIC = re.compile(rf"{_PART}|light_?curves|lcs?|phot|photometry|data", re.IGNORECASE)
_SURVEY = re.compile(rf"(?:{SURVEY_NAME})(?:[_-]?(?:dr\d+|forced|fp|lc|phot))?", re.IGNORECASE)
_FORCED_REQUEST = re.compile(r"forcedphotometry.*(ZTF\d\d[a-z]{7})")
# Names that no two objects share, whichever folders their files are in.
_CATALOGUE_NAME = re.compile(
    r"ZTF\d\d[a-z]{7}|(SN|AT)[ _]?\d{4}[A-Za-z]+|OGLE-|ASASSN-|(Gaia|ATLAS|PTF|PS)\d\d[a-z]"
    r"|(TIC|KIC|EPIC)[ _]?\d+|J\d{4}.*[-+]\d{4}|\d{12}"
)


class Origin(NamedTuple):
    """The object and the band that a file stands for.

    Attributes
    ----------
    filename, folder, path : str
        The object's id: by default, and as `--column object_id=folder` or `=path` asks.
    band : str or None
    namesake : str or None
        A file in another folder that has the same `filename`, and may be another object.
    """

    filename: str
    folder: str
    path: str
    band: str | None = None
    namesake: str | None = None


def origins(names: Sequence[str], stems: Sequence[str], *, alone: bool = False) -> list[Origin]:
    """The origin of each file among the others.

    Parameters
    ----------
    names
        Absolute paths, or `archive::member`.
    stems
        The files' names without their suffixes.
    alone
        The user gave this one file, so its name stands even if it is only `lightcurve`.
    """
    folders = [os.path.dirname(name.replace("::", os.sep)) for name in names]  # noqa: PTH120
    homes = _homes(set(folders))
    of_objects = _folders_of_objects([homes[folder] for folder in folders], stems)
    root = len(os.path.commonpath(list(homes.values()))) if len(set(homes.values())) > 1 else None
    found, places = [], defaultdict[str, dict[str, str]](dict)
    for name, folder, stem in zip(names, folders, stems, strict=True):
        home = homes[folder]
        (place, own), last = os.path.split(home), os.path.basename(folder)  # noqa: PTH119
        band, inside = last if is_band(last) else None, home[root:].strip(os.sep) if root else ""
        is_part = home in of_objects and (is_band(stem) or _SURVEY.fullmatch(stem))
        if own and (is_part or (_GENERIC.fullmatch(stem) and not alone)):
            origin = Origin(own, own, inside or own, stem if is_band(stem) else band)
        else:
            request = _FORCED_REQUEST.match(stem)
            title, place = request[1] if request else _PART_SUFFIX.sub("", stem) or stem, home
            origin = Origin(title, own, f"{inside}/{title}".lstrip("/").replace(os.sep, "/"), band)
        places[origin.filename].setdefault(place, name)
        found.append((origin, place))
    return [_with_namesake(origin, place, places[origin.filename]) for origin, place in found]


class OriginsInTurn:
    """Origins of files that come one at a time, as out of an archive."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, str]] = {}

    def of(self, name: str, stem: str) -> Origin:
        """A file's origin. Its namesake is an earlier file."""
        origin = origins([name], [stem])[0]
        if first := self._first.get(origin.filename):
            both = origins([first[0], name], [first[1], stem])
            origin = origin._replace(namesake=both[1].namesake)
        self._first.setdefault(origin.filename, (name, stem))
        folder = name.partition("::")[2].removeprefix("./").rpartition("/")[0]
        return origin._replace(path=f"{folder}/{origin.filename}".lstrip("/"))


def _homes(folders: Iterable[str]) -> dict[str, str]:
    """Each folder, or the one above those that only sort files by band, survey or kind."""
    homes = {folder: folder for folder in folders}
    while True:
        beside = defaultdict[str, dict[str, bool]](dict)
        for home in set(homes.values()):
            above, name = os.path.split(home)
            sorts = is_band(name) or _SURVEY.fullmatch(name) or _GENERIC.fullmatch(name)
            beside[above][home] = bool(sorts and os.path.basename(above))  # noqa: PTH119
        # Beside a/ and b/, c/ is not ATLAS's c band.
        lifted = {
            home: above
            for above, group in beside.items()
            if 2 * sum(group.values()) > len(group)
            for home in group
            if group[home]
        }
        if not lifted:
            return homes
        homes = {folder: lifted.get(home, home) for folder, home in homes.items()}


def _folders_of_objects(homes: Sequence[str], stems: Sequence[str]) -> set[str]:
    """Where files named after surveys or bands recur in several folders, each is an object."""
    holders, others = defaultdict[str, set[str]](set), set[str]()
    for home, stem in zip(homes, stems, strict=True):
        if is_band(stem) or _SURVEY.fullmatch(stem):
            holders[stem].add(home)
        else:
            others.add(home)
    # Beside a.csv and b.csv, c.csv is not ATLAS's c band.
    holders.update({stem: each - others for stem, each in holders.items() if is_band(stem)})
    return set().union(*holders.values()) if any(len(h) > 1 for h in holders.values()) else set()


def _with_namesake(origin: Origin, place: str, places: dict[str, str]) -> Origin:
    if len(places) == 1 or _CATALOGUE_NAME.search(origin.filename):
        return origin
    return origin._replace(namesake=next(name for each, name in places.items() if each != place))
