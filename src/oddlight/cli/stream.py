"""`oddlight stream`: score alerts as they arrive."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddlight.bands import parse_band_options
from oddlight.cli import options as shared
from oddlight.cli.convert import Schemas
from oddlight.cli.fetch import ZtfApi
from oddlight.cli.summary import print_location, print_run
from oddlight.cli.terminal import exit_if_unread, out

_TOTALS = {
    "alerts": "alerts",
    "rejected": "rejected messages or files",
    "published": "published messages",
    "withheld": "withheld by the budget",
    "completed": "completed histories",
    "forgotten": "forgotten objects",
}


def command(
    model: Annotated[str, Option(help="A model file, or the name of a bundled model.")],
    output: shared.Output,
    kafka: Annotated[str | None, Option(metavar="HOST:PORT", help="The Kafka brokers.")] = None,
    topic: Annotated[
        list[str] | None, Option(help="A topic, a glob, or a regular expression starting with ^.")
    ] = None,
    replay: Annotated[
        list[str] | None, Option(metavar="PATH", help="Alert files, folders or archives instead.")
    ] = None,
    settings: Annotated[
        Path | None, Option(help="A file of librdkafka properties, as for SASL and TLS.")
    ] = None,
    group: Annotated[str | None, Option(help="Consumer group; by default the run's own.")] = None,
    schemas: Schemas = None,
    prime: Annotated[
        list[str] | None, Option(metavar="PATH", help="Past light curves to start histories with.")
    ] = None,
    complete_history: Annotated[
        bool,
        Option("--complete-history", help="Ask ALeRCE for each ZTF candidate's whole light curve."),
    ] = False,
    ztf_api: ZtfApi = None,
    retain: Annotated[
        float | None,
        Option(metavar="DAYS", help="Forget an ordinary object this long after its last point."),
    ] = None,
    catalog: shared.Catalog = None,
    known: shared.Known = None,
    radius: shared.Radius = None,
    bands: shared.Bands = None,
    columns: shared.Columns = None,
    threshold: shared.Threshold = 0.01,
    where: shared.Where = None,
    output_topic: Annotated[str | None, Option(help="Publish candidates to this topic.")] = None,
    budget: Annotated[int | None, Option(min=0, help="Publish at most this many a night.")] = None,
    metrics_port: Annotated[
        int | None, Option(min=1, max=65535, help="Offer Prometheus metrics on this port.")
    ] = None,
    metrics_host: Annotated[str, Option(help="The address to offer them at.")] = "127.0.0.1",
    idle_exit: Annotated[
        float | None, Option(min=0, help="End after this many seconds without a message.")
    ] = None,
    no_report: shared.NoReport = False,
    threads: shared.Threads = None,
) -> None:
    """Score ZTF or Rubin alerts as they arrive, from Kafka or from files.

    It reads the surveys' own topics, and those of Fink, Lasair and Babamul.
    Run it again with the same output to carry on.
    """
    from oddlight.api.stream import stream

    run = stream(
        model,
        output,
        replay=replay or None,
        kafka=kafka,
        topics=topic or (),
        group=group,
        settings=settings,
        schemas=schemas,
        prime=prime or None,
        complete_history=complete_history,
        ztf_api=ztf_api,
        retain=retain,
        catalog=catalog,
        known=known,
        radius=radius,
        bands=parse_band_options(bands),
        columns=shared.column_names(columns),
        threshold=threshold,
        where=where,
        output_topic=output_topic,
        budget=budget,
        metrics=(metrics_host, metrics_port) if metrics_port else None,
        idle_exit=idle_exit,
        report=not no_report,
        threads=threads,
    )
    if run is None:
        out.print("Stopped before there was anything new to rank.")
        return
    totals = run.info["stream"]
    if counts := [f"{text} {totals[name]:,}" for name, text in _TOTALS.items() if totals.get(name)]:
        out.print(f"In this folder so far: {', '.join(counts)}.")
    print_run(run)
    print_location(run)
    exit_if_unread(run.info["unread"])
