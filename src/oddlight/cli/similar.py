"""`oddlight similar`: more like this one."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from oddlight.cli import options as shared
from oddlight.cli.summary import print_columns
from oddlight.cli.terminal import out

_SHOWN_WITH_A_FILE = 30


def command(
    run: Annotated[Path, Argument(help="A run folder.")],
    queries: Annotated[
        list[str], Argument(help="Ids of the run's objects, or files of other light curves.")
    ],
    count: Annotated[int, Option(min=1, help="The number of matches for each query.")] = 10,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the matches as a table.")
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw each query beside its matches: PNG, PDF or SVG.")
    ] = None,
    catalog: shared.Catalog = None,
    columns: shared.Columns = None,
    bands: shared.Bands = None,
) -> None:
    """List the objects of a run that are most like each query."""
    from oddlight.api.similar import similar
    from oddlight.bands import parse_band_options

    found = similar(
        run,
        queries,
        output,
        count=count,
        plot=plot,
        catalog=catalog,
        columns=shared.column_names(columns),
        bands=parse_band_options(bands),
    )
    shown = found if output is None else found.head(_SHOWN_WITH_A_FILE)
    rows = [(*names, f"{distance:.3f}") for *names, distance in shown.rows()]
    print_columns([tuple(found.columns), *rows])
    if shown.height < found.height:
        out.print(f"  and {found.height - shown.height:,} more")
    for path in filter(None, (output, plot)):
        out.print(f"Wrote {path}")
