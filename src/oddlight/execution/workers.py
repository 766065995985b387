"""Where partitions are worked on: in this process, or on Dask."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oddlight import progress
from oddlight.errors import OddlightError
from oddlight.parallel import thread_count, two_at_a_time, use_threads

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10
_THREAD_VARIABLES = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")

Task = Callable[[], None]

log = logging.getLogger("oddlight")


class WorkersLostError(OddlightError):
    """The cluster failed, not the input: the job can be resumed."""


@dataclass(frozen=True)
class Workers:
    """Runs tasks that leave their results in files, so that running one twice does no harm."""

    client: "Client | None" = None
    threads_per_task: int = 1
    may_overlap: bool = False  # whether this process may work on two partitions at once

    @property
    def slots(self) -> int:
        """How many tasks run at once."""
        return 1 if self.client is None else max(1, sum(self.client.nthreads().values()))

    def complete(
        self,
        description: str,
        tasks: Mapping[str, Task],
        is_finished: Callable[[str], bool],
        *,
        overlap: bool = False,
    ) -> None:
        """Run the named tasks that an earlier attempt has not finished.

        `overlap` says that they are safe on threads, and small enough for two to fit in memory.
        """
        pending = [task for name, task in tasks.items() if not is_finished(name)]
        if len(tasks) == 1 and self.client is None:  # its own bars say more than "0 of 1"
            for task in pending:
                task()
            return
        with progress.task(description, len(tasks)) as advance:
            advance(len(tasks) - len(pending))
            in_pairs = overlap and self.may_overlap
            for _ in two_at_a_time(pending) if in_pairs else self._run(pending):
                advance(1)

    def _run(self, tasks: list[Task]) -> Iterator[None]:
        """Yield once for each task as it ends."""
        if self.client is None:
            yield from (task() for task in tasks)
            return

        from concurrent.futures import CancelledError

        from distributed import KilledWorker, as_completed

        futures = self.client.map(_run_task, tasks, threads=self.threads_per_task, pure=False)
        try:
            for future in as_completed(futures, loop=self.client.loop):
                if future.status != "finished":
                    future.result()
                future.release()  # or Dask would redo it if its worker died
                yield
        except KilledWorker as error:
            raise WorkersLostError(
                "one partition ended several workers in a row; they may lack memory"
            ) from error
        except CancelledError as error:
            raise WorkersLostError("the Dask scheduler was lost; run again to resume") from error
        finally:
            if self.client.status == "running":
                self.client.cancel(futures)


def _run_task(task: Task, *, threads: int) -> None:
    with use_threads(threads):
        task()


@contextmanager
def open_workers(
    scheduler: str | None, threads: int | None, *, own_code: bool = False
) -> Iterator[Workers]:
    """Limit this process to `threads`, and connect to `scheduler` if there is one.

    "local" starts one single-threaded worker process per thread. On a cluster, `threads` is
    what each task may use. The user's `own_code` need not be safe on threads, so it stays on
    the caller's.
    """
    if threads is not None and threads < 1:
        raise OddlightError(f"threads must be 1 or more, not {threads}")
    with ExitStack() as stack:
        stack.enter_context(use_threads(threads))
        if scheduler is None:
            yield Workers(may_overlap=threads is None and not own_code)
            return
        try:
            import distributed
        except ImportError:
            raise OddlightError("--scheduler needs Dask: pip install 'oddlight[dask]'") from None
        if scheduler == "local":
            scheduler, threads = stack.enter_context(_local_cluster()), 1
        try:
            client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OddlightError(f"{scheduler}: no Dask scheduler answers there") from error
        stack.enter_context(client)
        if not client.nthreads():
            log.info(f"Waiting for a worker to join {scheduler}.")
        yield Workers(client, threads or 1)


@contextmanager
def _restoring_environment() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _local_cluster() -> Iterator[str]:
    """Start worker processes on loopback, and yield their scheduler's address."""
    import dask
    import distributed

    # The libraries size their thread pools on import, before a task could limit them.
    variables: dict[str, int | None] = dict.fromkeys(_THREAD_VARIABLES, 1)
    # Dask has freed memory returned to the system at once, so every array would fault in anew.
    variables["MALLOC_TRIM_THRESHOLD_"] = None
    settings = {f"distributed.nanny.pre-spawn-environ.{k}": v for k, v in variables.items()}
    # Dask passes them on by changing this process's environment, which is put back afterwards.
    with dask.config.set(settings), _restoring_environment():
        try:
            cluster = distributed.LocalCluster(
                n_workers=thread_count(),
                threads_per_worker=1,
                memory_limit=0,
                dashboard_address=None,
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            raise OddlightError(
                "Dask's workers did not start; in a script, put the call under "
                "`if __name__ == '__main__':`"
            ) from error
        with cluster:
            yield cluster.scheduler_address
