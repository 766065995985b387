"""Compiled kernels, and the threads that run them."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from threadpoolctl import threadpool_limits

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


class _CompileNotice(event.Listener):
    """Explains the wait, once. Numba announces only what it did not find in its cache."""

    text = "Compiling for this machine, which takes up to a minute. Later runs start at once."
    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("oddlight."):
            self.said = True
            logging.getLogger("oddlight").warning(self.text)

    def on_end(self, _ended: event.Event) -> None:
        pass


compile_notice = _CompileNotice()
event.register("numba:compile", compile_notice)


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with Numba: cached on disk, free of the GIL, and dividing by zero as NumPy does.

    The cache lies beside the source or, where that is read-only, in the user's cache folder.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}

    def compile_function(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # Numba found no folder that it may write to
            compile_notice.text = (
                "Compiling for this machine, which takes up to a minute. "
                "Set NUMBA_CACHE_DIR to a writable folder to keep the result."
            )
            return cast(Function, numba.njit(**options)(function))

    return compile_function


def thread_count() -> int:
    """The threads that the current job may use."""
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return _thread_limit.get() or len(allowed) or os.cpu_count() or 1


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Limit the work inside the block to `count` threads. None changes nothing."""
    if count is None:
        yield
        return
    token = _thread_limit.set(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        _thread_limit.reset(token)


def map_slices(work: Callable[[int, int], Result], total: int, size: int) -> list[Result]:
    """Call `work(start, stop)` over `range(total)` in slices, on threads; results keep order."""
    starts = range(0, total, size)
    stops = [min(start + size, total) for start in starts]
    threads = min(thread_count(), len(starts))
    if threads <= 1:
        return list(map(work, starts, stops))
    pool = ThreadPoolExecutor(threads, initializer=_thread_limit.set, initargs=(1,))
    try:
        return list(pool.map(work, starts, stops))
    finally:
        pool.shutdown(cancel_futures=True)
