"""Progress on long work: bars in a terminal, silence in a library call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

display: "ContextVar[Progress | None]" = ContextVar("display", default=None)


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar while the block runs, and yield the function that advances it."""
    bars = display.get()
    if bars is None:
        yield lambda _steps: None
        return
    bars.start()
    bar = bars.add_task(description, total=total)
    try:
        yield lambda steps: bars.advance(bar, steps)
    finally:
        bars.remove_task(bar)
        if not bars.tasks:
            bars.stop()
