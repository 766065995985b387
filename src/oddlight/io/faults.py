"""The many ways in which libraries fail on a bad file, as one line."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from oddlight.errors import OddlightError

# Parsers raise nearly anything on damaged bytes, and a panic in Polars is no Exception.
READ_ERRORS = (Exception, pl.exceptions.PanicException)


_DAMAGED = "it is truncated, damaged or not of the format that its name says"


def cause_of(error: BaseException, otherwise: str = _DAMAGED) -> str:
    """One line for the user. `otherwise` explains an error that has no better account."""
    if isinstance(error, OddlightError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory to read it"
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text; save it again with that encoding"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    detail = str(error).strip().partition("\n")[0][:160] or type(error).__name__
    return f"{otherwise} ({detail})"


@contextmanager
def errors_naming(name: str) -> Iterator[None]:
    """Turn any failure in the block into an error that names the file."""
    try:
        yield
    except READ_ERRORS as error:
        raise OddlightError(f"{name}: {cause_of(error)}") from error
