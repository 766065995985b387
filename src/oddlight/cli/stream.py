"""`oddlight stream`: score alerts as they arrive."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddlight.cli import options as shared
from oddlight.cli.convert import Schemas
from oddlight.cli.summary import print_location, print_run
from oddlight.cli.terminal import exit_if_unread, out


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
    catalog: shared.Catalog = None,
    threshold: shared.Threshold = 0.01,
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
        catalog=catalog,
        threshold=threshold,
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
    print_run(run)
    print_location(run)
    exit_if_unread(run.info["unread"])
