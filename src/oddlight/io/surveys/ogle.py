"""Text without a header, as OGLE has it: time, magnitude and error."""

from oddlight.bands import wavelength
from oddlight.errors import OddlightError

_SHORT_DATES = 20_000  # below this, a time is HJD - 2450000


def column_names(row: list[str], file_name: str) -> list[str]:
    """Names for the fields of a first row. A band may stand anywhere after the time."""
    is_short = row[0].replace(".", "", 1).isdigit() and float(row[0]) < _SHORT_DATES
    names = ["hjd" if is_short or "OGLE" in file_name else "time"]
    measured = ["mag", "mag_err"]
    for number, field in enumerate(row[1:], start=2):
        if "band" not in names and wavelength(field):
            names.append("band")
        else:
            names.append(measured.pop(0) if measured else f"column {number}")
    if measured:
        raise OddlightError(
            "it has no header, and not the three columns (time, mag, mag_err) that need none"
        )
    return names
