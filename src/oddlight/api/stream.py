"""`oddlight stream`: score alerts as they arrive."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from oddlight import io, progress
from oddlight.context.catalog import load_catalog
from oddlight.context.known import KnownObjects
from oddlight.errors import OddlightError
from oddlight.execution.options import Options
from oddlight.io.fetch import ztf_address
from oddlight.model import Model, load_model
from oddlight.outputs import paths_among
from oddlight.parallel import use_threads
from oddlight.runs import Cuts, Run
from oddlight.streaming.completion import HistoryCompleter
from oddlight.streaming.feeds import PUBLISHED_FILE, FileFeed, FileOutlet, Outlet
from oddlight.streaming.growing import GrowingRun
from oddlight.streaming.kafka.settings import KafkaSettings
from oddlight.streaming.monitor import Monitor
from oddlight.streaming.processor import AlertProcessor
from oddlight.streaming.scoring import ScoringPlan
from oddlight.streaming.service import StreamService, check_folder, open_state, stopping_on_signals

_INPUTS_LISTED = 20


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
    complete_history: bool = False,
    ztf_api: str | None = None,
    retain: float | None = None,
    catalog: Any = None,
    known: Any = None,
    radius: float | None = None,
    bands: Mapping[str, str | float] | None = None,
    columns: Mapping[str, str] | None = None,
    extra_features: Sequence[Any] = (),
    threshold: float = 0.01,
    where: str | Iterable[str] | None = None,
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
    model : Model, path or str
        A model, its file, or the name of a bundled one, such as "ztf".
    output : path
        The run folder, which also holds the stream's state.
    replay : path, table or list of these, optional
        Files, folders or archives of alerts, in place of Kafka. The stream ends with them.
    kafka : str, optional
        The servers, as "host:port".
    topics : str or list of str, optional
        Names, globs, or regular expressions that start with ``^``. They may be ZTF's, Rubin's,
        Fink's, Lasair's or Babamul's.
    group : str, optional
        The consumer group. By default it belongs to this folder alone.
    settings : path, optional
        A file of librdkafka properties, as for SASL and TLS. It is never copied or logged.
    schemas : path or str, optional
        A folder or registry address with the schemas of wire messages, which Rubin sends.
    prime : path, table or list of these, optional
        Past light curves, in any form that `read` takes, to start the histories with.
    complete_history : bool, default False
        Whether to ask ALeRCE, in the background, for each ZTF candidate's whole light curve.
    ztf_api : str, optional
        Another address for ALeRCE's ZTF API. The default is `ODDLIGHT_ZTF_API`, if that is set.
    retain : float, optional
        Forget an object this many days after its latest point, unless it is flagged, was ever
        published or has a verdict. By default nothing is forgotten.
    catalog : path or table, optional
        Per-object values: `redshift`, `ebv`, the model's further features, and columns to carry.
    known : path, table, str or list of these, optional
        Tables of known objects, to match by position. "simbad" and "vizier:TABLE" send the
        candidates' positions to the CDS XMatch service.
    radius : float, optional
        The largest separation of a match, in arcseconds. The default is 2.
    bands : mapping, optional
        For a band of the input, the model's band to take it as, or its wavelength in angstrom.
    columns : mapping, optional
        Column names by role, for tables in `replay` and `prime`.
    extra_features : sequence, optional
        The features of your own that the model was trained with.
    threshold : float, default 0.01
        The p-value below which an object is flagged.
    where : str or list of str, optional
        Cuts on the candidates that are listed and published, such as "dec > -20".
    output_topic : str, optional
        The topic to publish candidates to, in place of ``published.jsonl``.
    budget : int, optional
        The most candidate messages in a night.
    metrics : (str, int), optional
        The host and port at which to offer Prometheus metrics.
    idle_exit : float, optional
        End after this many seconds without a message.
    report : bool, default True
        Whether to write `report.html` at the end.
    threads : int, optional
        Threads to use; all cores by default.
    stop : threading.Event, optional
        Set it to end the stream cleanly, as SIGTERM and SIGINT do.

    Returns
    -------
    Run or None
        None if the stream was stopped before it had a run to publish.

    Raises
    ------
    OddlightError
        If an option cannot be used, writing to `output` would destroy something, a server
        refuses, the disk is full, or every message was rejected.
    """
    topics = [topics] if isinstance(topics, str) else list(topics)
    _check_options(replay, kafka, topics, output_topic, threshold, budget, retain)
    folder, stop = Path(output), stop or threading.Event()
    files, past = (
        None if given is None else FileFeed(io.expand(given), schemas, columns)
        for given in (replay, prime)
    )
    read = [source.path for feed in (files, past) if feed for source in feed.sources if source.path]
    check_folder(folder, read + paths_among(model, catalog, known, settings))
    trained = model if isinstance(model, Model) else load_model(model)
    trained = Options(bands=bands, extra_features=extra_features).applied_to(trained)
    table = None if catalog is None else load_catalog(catalog, learned=trained.columns)
    tables = KnownObjects.given(known, radius)
    plan = ScoringPlan(trained, table, tables, threshold, Cuts.parse(where))
    plan.check()
    properties, decoder = KafkaSettings.load(settings), io.AlertDecoder(schemas=schemas)
    api = ztf_address(ztf_api) if complete_history else None
    options = {
        "model": "a model in memory" if isinstance(model, Model) else str(model),
        "detector": trained.detector,
        "feature_set": trained.feature_set,
        "known": tables and tables.names,
        "radius": tables and tables.radius,
        "threshold": threshold,
        "budget": budget,
        "output_topic": output_topic,
        "retain": retain,
        "complete_history": complete_history,
    }
    info = {"inputs": [f"Kafka topic {t}" for t in topics] or _names(replay), "options": options}

    with ExitStack() as stack:
        stack.enter_context(stopping_on_signals(stop))
        stack.enter_context(use_threads(threads))
        stack.callback(progress.display.reset, progress.display.set(None))  # it has a log instead
        monitor = stack.enter_context(closing(Monitor(metrics)))
        outlet: Outlet = FileOutlet(folder / PUBLISHED_FILE)
        if output_topic is not None:
            from oddlight.streaming.kafka.outlet import KafkaOutlet

            outlet = KafkaOutlet(kafka, output_topic, settings=properties, stop=stop)
        run = stack.enter_context(closing(GrowingRun(folder, plan)))
        state = stack.enter_context(open_state(run))
        run.save_model(trained)
        processor = AlertProcessor(
            state, run, plan, budget=budget, retain=retain, completes=complete_history, info=info
        )
        completer = stack.enter_context(closing(HistoryCompleter(state, api))) if api else None
        service = StreamService(processor, outlet, monitor, completer, stop)
        if past is not None:
            service.prime(past)
        if files is not None:
            service.run(files)
        else:
            from oddlight.streaming.kafka.feed import KafkaFeed

            feed = KafkaFeed(
                str(kafka), topics,
                group=group, settings=properties, decoder=decoder, state=state, stop=stop,
                idle_exit=idle_exit,
            )  # fmt: skip
            with closing(feed):
                service.run(feed)
        result = processor.finish({k: v for f in (past, files) if f for k, v in f.unread.items()})
        if result is not None and report:
            from oddlight.report import write_report

            write_report(result)
        if files is None:
            feed.require_alerts()
    return result


def _check_options(
    replay: Any,
    kafka: str | None,
    topics: list[str],
    output_topic: str | None,
    threshold: float,
    budget: int | None,
    retain: float | None,
) -> None:
    if (replay is None) == (not topics) or (topics and not kafka):
        raise OddlightError("give either --kafka HOST:PORT with --topic, or --replay PATH")
    if kafka and not topics and output_topic is None:
        raise OddlightError("--kafka goes with --topic, or with --replay and --output-topic")
    if output_topic in topics:
        raise OddlightError("--output-topic must differ from --topic")
    if not 0 <= threshold <= 1 or (budget is not None and budget < 0):
        raise OddlightError("the threshold must be between 0 and 1, and the budget 0 or more")
    if retain is not None and not retain >= 1:
        raise OddlightError(f"--retain is a number of days, 1 or more, not {retain:g}")
    if (topics or output_topic) and find_spec("confluent_kafka") is None:
        raise OddlightError("Kafka needs its extra: pip install 'oddlight[kafka]'")


def _names(inputs: Any) -> list[str]:
    given = inputs[:_INPUTS_LISTED] if isinstance(inputs, list | tuple) else [inputs]
    return [str(each) if isinstance(each, str | Path) else "a table" for each in given]
