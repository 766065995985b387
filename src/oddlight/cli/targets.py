"""`oddlight targets`: a list for follow-up."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddlight.cli.terminal import out


def command(
    run: Annotated[Path, Argument(help="A run folder.")],
    output: Annotated[Path, Option("--output", "-o", help="A CSV file.")],
    ids: Annotated[list[str] | None, Argument(help="The objects to list.")] = None,
    top: Annotated[
        int | None, Option(min=1, help="List this many candidates; all if no id is given.")
    ] = None,
) -> None:
    """Write candidates as a target list that the TOM Toolkit imports."""
    from oddlight.api.targets import targets

    out.print(f"Wrote {targets(run, ids, output, top=top).height:,} target(s) to {output}")
