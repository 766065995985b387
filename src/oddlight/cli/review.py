"""`oddlight review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddlight.cli.terminal import out


def command(
    run: Annotated[Path, Argument(help="A folder written by find, demo or stream.")],
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="By default 8765, or a free one if that is taken."),
    ] = None,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="ODDLIGHT_TOKEN", help="Require this token; made when needed.")
    ] = None,
    who: Annotated[
        str | None,
        Option(help="The name to suggest in the browser, and for carried verdicts that have none."),
    ] = None,
    carry_over: Annotated[
        list[Path] | None, Option(help="First add the verdicts of an earlier run, log or CSV.")
    ] = None,
    export: Annotated[Path | None, Option(help="Write the verdicts as CSV, and stop.")] = None,
) -> None:
    """Inspect a run in the browser, give verdicts, and let them re-rank the rest."""
    from oddlight.api.review import review
    from oddlight.outputs import refuse_inputs

    session = review(run, who=who)
    if export:
        refuse_inputs([export], carry_over or ())
        session.run.verdicts.check_export(export)
    for source in carry_over or ():
        out.print(f"Carried over {session.carry_over(source):,} verdicts from {source}")
    if export:
        session.export(export)
        out.print(f"Wrote {len(session.run.verdicts):,} verdicts to {export}")
        return

    from oddlight.reviewing.server import serve

    def announce(address: str) -> None:
        out.print(f"Reviewing {run} at {address}\nEach verdict is saved at once. Ctrl-C stops.")

    serve(session.run, host=host, port=port, token=token, who=who, on_ready=announce)
