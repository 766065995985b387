"""Compiled kernels, and the threads that run them.

This file and `extraction/kernels/simd.py` use Numba's internals, which is why its version is
bounded.
"""

import gc
import inspect
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from pathlib import Path
from threading import Event
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, codegen, compiler, dispatcher, types
from numba.core.runtime import rtsys
from threadpoolctl import threadpool_limits

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with Numba: cached on disk, free of the GIL, and dividing by zero as NumPy does.

    The cache lies beside the source or, where that is read-only, in the user's cache folder.

    Parameters
    ----------
    **options
        Further options of `numba.njit`.
    """

    def compile_function(function: Function) -> Function:
        compiled: Any = numba.njit(pipeline_class=_KernelCompiler, **_OPTIONS | options)(function)
        try:
            compiled._cache = _Cache(function)
        except RuntimeError:  # Numba found no folder that it may write to
            compile_notice.can_cache = False
        return cast(Function, compiled)

    return compile_function


def helper(**options: Any) -> Callable[[Function], Function]:
    """A function that only kernels can call. It is optimised as part of each of them, not alone.

    Parameters
    ----------
    **options
        Further options of `numba.njit`.
    """

    def compile_function(function: Function) -> Function:
        flags: dict[str, Any] = _OPTIONS | options | {"no_cpython_wrapper": True}
        compiled: Any = numba.njit(pipeline_class=_HelperCompiler, **flags)(function)
        compiled._insert = lambda *_: None  # there is nothing for Python to call
        # Numba would otherwise compile it again for each constant that it is passed.
        resolve = compiled.get_call_template
        compiled.get_call_template = lambda args, kws: resolve(
            tuple(map(types.unliteral, args)), kws
        )
        return cast(Function, compiled)

    return compile_function


class _CompileNotice:
    """Explains the wait, once."""

    can_cache = True
    said = False

    def say(self) -> None:
        if not self.said:
            self.said = True
            advice = "Later runs start at once."
            if not self.can_cache:
                advice = "Set NUMBA_CACHE_DIR to a writable folder to keep the result."
            logging.getLogger("oddlight").warning(
                f"Compiling for this machine, which takes up to half a minute. {advice}"
            )


compile_notice = _CompileNotice()


class _Library(codegen.JITCodeLibrary):
    """Optimises once. Numba's own does so for each function, and then twice for the module."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_Library):
    """Intermediate code to link into callers, which never becomes machine code itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        compile_notice.say()
        self.state.library = _Library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        # The compiler makes millions of objects, and searching them for garbage takes long.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()


class _HelperCompiler(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(func)._replace(entry_point=object())
        self.state.targetctx.insert_user_function(
            result.entry_point, result.fndesc, [result.library]
        )
        return result


class _Cache(caching.FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own looks at the kernel's file alone, and misses a change in a helper.
        self._cache_file._source_stamp = sorted(_sources(self._py_func, {}).values())
        # Numba's own first imports its whole compiler, which loading a result does not need.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _sources(function: Any, found: dict[str, tuple[float, int]]) -> dict[str, tuple[float, int]]:
    """The time and size of a function's file, and of those whose compiled functions it imports."""
    path = function.__code__.co_filename
    if path not in found:
        status = Path(path).stat()
        found[path] = status.st_mtime, status.st_size
        for value in list(function.__globals__.values()):
            is_ours = inspect.ismodule(value) and value.__name__.startswith("oddlight.")
            for member in list(vars(value).values()) if is_ours else [value]:
                if isinstance(member, dispatcher.Dispatcher):
                    _sources(member.py_func, found)
    return found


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
    threads, abandoned = min(thread_count(), len(starts)), _abandoned.get()

    def run(start: int, stop: int) -> Result:
        if abandoned is not None and abandoned.is_set():
            raise CancelledError
        return work(start, stop)

    if threads <= 1:
        return list(map(run, starts, stops))
    pool = ThreadPoolExecutor(threads, initializer=_thread_limit.set, initargs=(1,))
    try:
        return list(pool.map(run, starts, stops))
    finally:
        pool.shutdown(cancel_futures=True)


def two_at_a_time(tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """Run tasks in pairs, so that one's kernels fill the cores while the other is in Python.

    Results keep their order. After an error or an interrupt, a task ends at its next slice.
    """
    if thread_count() == 1 or len(tasks) < 2:
        yield from (task() for task in tasks)
        return
    abandoned, pool = Event(), ThreadPoolExecutor(2)

    def run(task: Callable[[], Result]) -> Result:
        _abandoned.set(abandoned)
        return task()

    try:
        for future in [pool.submit(copy_context().run, run, task) for task in tasks]:
            yield future.result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
