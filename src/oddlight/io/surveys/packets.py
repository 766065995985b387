"""Decoded alerts, whoever encoded them, as raw rows."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.cleaning.columns import FILE, FILE_BAND, FILE_ID
from oddlight.io.cleaning.nested import TRIGGERS, split_records, standardise_records
from oddlight.io.cleaning.raw import concat
from oddlight.io.faults import READ_ERRORS, cause_of
from oddlight.io.names import canonical
from oddlight.io.surveys import babamul
from oddlight.io.surveys.dialects import VOCABULARY

Record = dict[str, Any]

NO_LIGHT_CURVE = (
    "it holds no ZTF or Rubin alert: no candidate or diaSource record with a time and a "
    "brightness. Ask the broker for a topic of full alerts, with their histories"
)
CUTOUTS = {
    "science": "cutoutScience",
    "template": "cutoutTemplate",
    "difference": "cutoutDifference",
}
_ELASTICC_NAMES = {  # Rubin's schema 4, also in nanojansky
    "midPointTai": "midpointMjdTai",
    "filterName": "band",
    "psFlux": "psfFlux",
    "psFluxErr": "psfFluxErr",
    "ccdVisitId": "visit",
}


class Alert(NamedTuple):
    """One alert, cut down to what is used.

    Attributes
    ----------
    object_id : str
    time : float
        The trigger's date in its survey's own form, which orders the alerts of one object.
    record : dict
        Its points and context, under the survey's own names.
    cutouts : dict of str to bytes
        The FITS files of its images, by the names in `CUTOUTS`.
    """

    object_id: str
    time: float
    record: Record
    cutouts: dict[str, bytes]

    @property
    def points(self) -> int:
        """How many points it holds."""
        return 1 + sum(len(part) for part in self.record.values() if isinstance(part, list))


def to_alert(decoded: Any) -> Alert:
    """Make an `Alert` of a decoded record from ZTF, Rubin, ELAsTiCC, Fink or Babamul.

    Raises
    ------
    OddlightError
        If it is not an alert with photometry.
    """
    if not isinstance(decoded, dict):
        raise OddlightError(NO_LIGHT_CURVE)
    if babamul.recognises(decoded):
        decoded = babamul.to_survey_alert(decoded)
    elif "psFlux" in (decoded.get("diaSource") or ()):
        decoded = {name: _from_elasticc(part) for name, part in decoded.items()}
    trigger = _trigger(decoded)
    time = trigger.get("jd") or trigger.get("midpointMjdTai")
    if time is None or not ("magpsf" in trigger or "psfFlux" in trigger):
        raise OddlightError(NO_LIGHT_CURVE)
    images = {name: image for name, key in CUTOUTS.items() if (image := _fits(decoded.get(key)))}
    object_id = trigger.get("diaObjectId") or decoded.get("objectId")
    return Alert(str(object_id), float(time), _used(decoded), images)


def _fits(cutout: Any) -> bytes | None:
    content = cutout.get("stampData") if isinstance(cutout, dict) else cutout
    return content if isinstance(content, bytes) else None


def _trigger(record: Record) -> Record:
    return next((record[name] for name in TRIGGERS if isinstance(record.get(name), dict)), {})


def _from_elasticc(part: Any) -> Any:
    if isinstance(part, list):
        return list(map(_from_elasticc, part))
    if not isinstance(part, dict):
        return part
    point = {_ELASTICC_NAMES.get(name, name): value for name, value in part.items()}
    return point | {"band": "y"} if point.get("band") == "Y" else point


@lru_cache(maxsize=256)
def _known(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if canonical(name) in VOCABULARY)


def _used(record: Record) -> Record:
    """The fields that the reader knows, which are a fifth of an alert's."""
    used = {name: record[name] for name in _known(tuple(record))}
    for name, part in record.items():
        if isinstance(part, dict):
            part = _used(part)
        elif not isinstance(part, list):
            continue
        elif isinstance(first := next(filter(None, part), None), dict):
            names = _known(tuple(first))
            part = [{key: point.get(key) for key in names} for point in part if point and names]
        else:
            part = None
        if part:
            used[name] = part
        else:
            used.pop(name, None)
    return used


def alert_rows(
    records: Sequence[Record], files: Sequence[str | None]
) -> tuple[pl.DataFrame, dict[int, str]]:
    """Raw rows for alerts.

    Parameters
    ----------
    records : sequence of dict
        Each alert's `record`.
    files : sequence of str or None
        For each, where its images can be found again.

    Returns
    -------
    rows : polars.DataFrame
    failures : dict of int to str
        By position, why an alert gave no rows. It does not harm the others.
    """
    layouts: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        layouts[tuple(_trigger(record))].append(index)
    frames, failures = [], {}
    groups = list(layouts.values())
    while groups:
        chosen = groups.pop()
        try:
            frames.append(_rows_alike([records[i] for i in chosen], [files[i] for i in chosen]))
        except READ_ERRORS as error:
            if len(chosen) == 1:
                failures[chosen[0]] = cause_of(error)
            else:
                groups += [chosen[::2], chosen[1::2]]
    return concat(frames), failures


def _rows_alike(records: list[Record], files: list[str | None]) -> pl.DataFrame:
    import pyarrow

    frame = pl.DataFrame(pyarrow.Table.from_struct_array(pyarrow.array(records))).with_columns(
        pl.Series(FILE, files, pl.String),
        *(pl.lit(None, pl.String).alias(name) for name in (FILE_ID, FILE_BAND)),
    )
    nested = split_records(frame, {})
    assert nested is not None
    return standardise_records(nested, {}, where=None, need_errors=False)
