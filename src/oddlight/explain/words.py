"""Counts, times and ratios as people say them."""

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_NOTABLE_RATIO = 1.75  # members of one class commonly differ by less


def counted(count: int, noun: str) -> str:
    """For example "two peaks"."""
    return f"{_NUMBERS[count] if count < len(_NUMBERS) else count} {noun}{'s' * int(count != 1)}"


def duration(days: float) -> str:
    """A length of time in the unit that suits it.

    >>> [duration(days) for days in (0.02, 0.25, 1.1, 700, 2900)]
    ['29 minutes', '6 hours', '1 day', '700 days', '8 years']
    """
    units = ((1 / 12, 1 / 1440, "minute"), (0.8, 1 / 24, "hour"), (1500, 1, "day"))
    size, unit = next(((size, unit) for most, size, unit in units if days < most), (365.25, "year"))
    count = max(round(days / size), 1)
    return f"{count:,} {unit}{'s' * (count != 1)}"


def times_as_fast(ratio: float) -> str:
    """For example "four times as fast"; nothing for a ratio near one."""
    factor = max(ratio, 1 / ratio)
    if factor < _NOTABLE_RATIO:
        return ""
    times = "twice" if round(factor) == 2 else counted(round(factor), "time")
    return f"{times} as {'fast' if ratio > 1 else 'slowly'}"
