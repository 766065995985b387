"""`stream`: setting up, the loop, and stopping cleanly."""

import hashlib
import logging
import signal
import sqlite3
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from oddlight import __version__, io, progress
from oddlight.errors import OddlightError
from oddlight.execution.session import work_folder
from oddlight.io.cleaning.raw import concat
from oddlight.model import Model, load_model
from oddlight.papers.results import refuse_other_results
from oddlight.parallel import use_threads
from oddlight.runs import Run
from oddlight.streaming.feeds import PUBLISHED_FILE, Feed, FileOutlet, Outlet, Replay
from oddlight.streaming.growing import GrowingRun
from oddlight.streaming.monitor import Monitor
from oddlight.streaming.scorer import Scorer
from oddlight.streaming.settings import Settings
from oddlight.streaming.state import STATE_FILE, State

log = logging.getLogger("oddlight")


def stream(
    model: Model | str | Path,
    output: str | Path,
    *,
    replay: Any = None,
    kafka: str | None = None,
    topics: str | Sequence[str] = (),
    group: str | None = None,
    settings: str | Path | None = None,
    schemas: str | Path | None = None,
    prime: Any = None,
    catalog: Any = None,
    threshold: float = 0.01,
    output_topic: str | None = None,
    budget: int | None = None,
    metrics: tuple[str, int] | None = None,
    idle_exit: float | None = None,
    report: bool = True,
    threads: int | None = None,
    stop: threading.Event | None = None,
) -> Run | None:
    """Score alerts as they arrive, keeping each object's history and a growing run in `output`.

    Running it again on the same folder carries on. Whatever the order of the alerts, and however
    often it was interrupted, the scores end equal to those of `find` with the same model.

    Parameters
    ----------
    replay
        Files, folders or archives of alerts. The stream ends with them.
    kafka, topics, group
        The brokers as "host:port"; names, globs or regular expressions that start with ``^``; and
        the consumer group, which by default belongs to this folder alone.
    settings
        A file of librdkafka properties, as for SASL and TLS. It is never copied or logged.
    schemas
        A folder or registry address with the schemas of wire messages, which Rubin sends.
    prime
        Past light curves, in any form that `read` takes, to start the histories with.
    output_topic, budget
        Where to publish candidates, in place of ``published.jsonl``, and at most how many a night.
    metrics
        The host and port at which to offer Prometheus metrics.
    idle_exit
        End after this many seconds without a message.
    stop
        Set it to end the stream cleanly, as SIGTERM and SIGINT do.

    Returns
    -------
    Run or None
        None if the stream was stopped before it had a run to publish.
    """
    topics = [topics] if isinstance(topics, str) else list(topics)
    _check_options(replay, kafka, topics, output_topic, threshold, budget)
    folder, stop = Path(output), stop or threading.Event()
    refuse_other_results(folder, "run.json")
    trained = model if isinstance(model, Model) else load_model(model)
    extra = None if catalog is None else io.read_catalog(catalog)
    _check_model(trained, extra)
    properties, decoder = Settings.load(settings), io.AlertDecoder(schemas=schemas)
    files = None if replay is None else Replay(_apart_from(io.expand(replay), folder), schemas)
    past = [] if prime is None else _apart_from(io.expand(prime), folder)
    options = {
        "model": "a model in memory" if isinstance(model, Model) else str(model),
        "detector": trained.detector,
        "feature_set": trained.feature_set,
        "threshold": threshold,
        "budget": budget,
        "output_topic": output_topic,
    }
    inputs = [f"Kafka topic {topic}" for topic in topics] or _names(replay)
    with ExitStack() as stack:
        for context in (_stopping(stop), use_threads(threads), _without_bars()):
            stack.enter_context(context)
        monitor = stack.enter_context(closing(Monitor(metrics)))
        outlet: Outlet = FileOutlet(folder / PUBLISHED_FILE)
        if output_topic is not None:
            from oddlight.streaming.kafka import KafkaOutlet

            outlet = KafkaOutlet(kafka, output_topic, settings=properties, stop=stop)
        run = stack.enter_context(closing(GrowingRun(folder, key=_key(trained, extra, threshold))))
        state = stack.enter_context(_open_state(folder, run))
        run.save_model(trained)
        scorer = Scorer(
            state, run, trained,
            catalog=extra, threshold=threshold, budget=budget,
            info={"inputs": inputs, "options": options},
        )  # fmt: skip
        unread = _prime(scorer, past, schemas, stop)
        if files is None:
            from oddlight.streaming.kafka import KafkaFeed

            feed = KafkaFeed(
                str(kafka), topics,
                group=group, settings=properties, decoder=decoder, state=state, stop=stop,
                idle_exit=idle_exit,
            )  # fmt: skip
            with closing(feed):
                _loop(feed, outlet, scorer, monitor, stop)
        else:
            _loop(files, outlet, scorer, monitor, stop)
            unread |= files.unread
        result = scorer.finish(unread)
        if result is not None and report:
            from oddlight.report import write_report

            write_report(result)
    return result


def _loop(
    feed: Feed, outlet: Outlet, scorer: Scorer, monitor: Monitor, stop: threading.Event
) -> None:
    """Store, then deliver, then acknowledge: a crash between any two steps repeats, never loses."""
    state = scorer.state

    def delivered() -> bool:
        if messages := state.outbox():
            if not outlet.deliver(messages):
                return False
            state.empty_outbox()
        return True

    if not delivered():
        return
    for counts in scorer.catch_up():
        monitor.record(counts, (), 0)
        if not delivered() or stop.is_set():
            return
    for batch in feed.batches():
        counts = scorer.take(batch)
        if not delivered():
            return
        feed.acknowledge(batch)
        monitor.record(counts, batch.sent, batch.lag)
        scorer.save()
        if stop.is_set():
            return


def _prime(
    scorer: Scorer, sources: list[io.Source], schemas: str | Path | None, stop: threading.Event
) -> dict[str, str]:
    """Take in past light curves, unless these very files were taken in before."""
    paths = [source.path.resolve() for source in sources if source.path]
    stamp = hashlib.sha256(
        repr([(p, p.stat().st_size, p.stat().st_mtime_ns) for p in paths]).encode()
    )
    if not sources or (
        len(paths) == len(sources) and scorer.state.note("primed") == stamp.hexdigest()
    ):
        return {}
    unread: dict[str, str] = {}
    count = 0
    for rows in io.raw_batches(sources, unread=unread, schemas=schemas):
        if stop.is_set():
            return unread
        scorer.prime(rows)
        count += rows.height
    io.require_objects(count, unread=unread, dropped={}, name=sources[0].name)
    log.info("Primed the histories with %s rows.", f"{count:,}")
    if not unread:
        scorer.state.set_note("primed", stamp.hexdigest())
    return unread


def _check_options(
    replay: Any,
    kafka: str | None,
    topics: list[str],
    output_topic: str | None,
    threshold: float,
    budget: int | None,
) -> None:
    if (replay is None) == (not topics) or (topics and not kafka):
        raise OddlightError("give either --kafka HOST:PORT with --topic, or --replay PATH")
    if kafka and not topics and output_topic is None:
        raise OddlightError("--kafka goes with --topic, or with --replay and --output-topic")
    if output_topic in topics:
        raise OddlightError("--output-topic must differ from --topic")
    if not 0 <= threshold <= 1 or (budget is not None and budget < 0):
        raise OddlightError("the threshold must be between 0 and 1, and the budget 0 or more")
    if (topics or output_topic) and find_spec("confluent_kafka") is None:
        raise OddlightError("Kafka needs its extra: pip install 'oddlight[kafka]'")


def _check_model(model: Model, catalog: pl.DataFrame | None) -> None:
    """Refuse at the start a model that could score no alert."""
    model.check_census(Counter())
    assert model.recipe is not None
    supplied = model.recipe.extract(io.clean(concat([])), catalog=catalog).table.columns
    if absent := sorted(set(model.columns).difference(supplied)):
        raise OddlightError(f"the model needs a --catalog with {', '.join(absent)}")


def _apart_from(sources: list[io.Source], folder: Path) -> list[io.Source]:
    """Leave out the run's own files, if it lies in a folder being read. Rejects may be replayed."""
    home = folder.resolve()
    if not (home / STATE_FILE).exists():
        return sources
    return [
        source
        for source in sources
        if source.path is None
        or source.path.suffix == ".avro"
        or not source.path.resolve().is_relative_to(home)
    ]


def _names(inputs: Any) -> list[str]:
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    return [str(each) if isinstance(each, str | Path) else "a table" for each in given[:20]]


def _key(model: Model, catalog: pl.DataFrame | None, threshold: float) -> str:
    """A name for everything besides the histories that the scores depend on."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        digest = hashlib.sha256(Path(folder, "model").read_bytes())
    digest.update(f"{__version__} {threshold}".encode())
    if catalog is not None:
        digest.update(repr(catalog.columns).encode() + catalog.hash_rows().to_numpy().tobytes())
    return f"stream-{digest.hexdigest()[:16]}"


@contextmanager
def _open_state(folder: Path, run: GrowingRun) -> Iterator[State]:
    """The folder's state, held by this process alone. Failures of storage end in one line."""
    path = folder / STATE_FILE
    with work_folder(folder, is_run=True):
        is_new = not path.exists()
        try:
            with closing(State(path)) as state:
                try:
                    yield state
                except OddlightError:
                    run.close()
                    if is_new and state.is_empty():  # a refusal leaves nothing behind
                        state.close()
                        path.unlink()
                        run.discard()
                    raise
                finally:
                    run.close()
        except sqlite3.Error as error:
            raise OddlightError(f"{path}: {_storage_cause(error)}") from error
        except (OSError, pl.exceptions.ComputeError) as error:
            raise OddlightError(f"{folder}: {_storage_cause(error)}") from error


def _storage_cause(error: Exception) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return "another process has this state open"
    if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
        return f"not a stream's state, or a damaged one ({error})"
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return f"cannot be written ({cause}). No alert is lost: make room, and start the stream again"


@contextmanager
def _stopping(stop: threading.Event) -> Iterator[None]:
    """Let the first SIGTERM or SIGINT end the stream after its batch. A second acts as usual."""
    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if on_main else ()
    usual = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask_to_stop(*_: object) -> None:
        restore()
        threading.Thread(target=stop.set).start()  # this thread may hold the event's lock

    for number in numbers:
        signal.signal(number, ask_to_stop)
    try:
        yield
    finally:
        restore()


@contextmanager
def _without_bars() -> Iterator[None]:
    """A stream has a log instead."""
    token = progress.display.set(None)
    try:
        yield
    finally:
        progress.display.reset(token)
