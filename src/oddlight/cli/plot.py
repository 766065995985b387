"""`oddlight plot`: figures for a paper or a proposal."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddlight.cli.terminal import out


def command(
    run: Annotated[Path, Argument(help="A run folder.")],
    output: Annotated[Path, Option("--output", "-o", help="A PNG, PDF or SVG file.")],
    ids: Annotated[list[str] | None, Argument(help="The objects to draw.")] = None,
    top: Annotated[
        int | None, Option(min=1, help="Draw this many candidates; 8 if no id is given.")
    ] = None,
    fold: Annotated[
        bool | None,
        Option(help="Fold at the measured period. A sheet does so where that is believable."),
    ] = None,
    period: Annotated[float | None, Option(metavar="DAYS", help="Fold at this period.")] = None,
    flux: Annotated[
        bool | None,
        Option("--flux/--mag", help="The units; by default, flux for forced photometry alone."),
    ] = None,
    no_fit: Annotated[bool, Option("--no-fit", help="Leave out the fitted curves.")] = False,
) -> None:
    """Draw one object for a paper, or several as a sheet with their reasons."""
    from oddlight.api.plot import plot

    folding = fold if period is None else period
    plot(run, ids, output, top=top, fold=folding, flux=flux, fit=not no_fit)
    out.print(f"Wrote {output}")
