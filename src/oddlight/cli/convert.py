"""`oddlight convert`: what the reader understood."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from oddlight.cli.options import Columns, Inputs, Output, column_names
from oddlight.cli.summary import print_losses, printable
from oddlight.cli.terminal import exit_if_unread, out

if TYPE_CHECKING:
    from oddlight.curves import LightCurves

Schemas = Annotated[
    str | None, Option(help="Folder or registry address with the schemas of Kafka wire messages.")
]


def command(
    inputs: Inputs, output: Output, columns: Columns = None, schemas: Schemas = None
) -> None:
    """Write what the reader understood: one row per de-duplicated point."""
    from oddlight.io import check_output, expand, read, write_table
    from oddlight.outputs import refuse_inputs

    sources = expand(inputs)
    refuse_inputs([check_output(output)], [source.path for source in sources if source.path])
    curves = read(sources, columns=column_names(columns), schemas=schemas)
    write_table(curves.to_table(), output)
    summarise(curves)
    out.print(f"Wrote {output}")
    exit_if_unread(curves.unread)


def summarise(curves: "LightCurves") -> None:
    points = curves.points
    kinds = points["kind"].value_counts().sort("kind").iter_rows()
    out.print(
        f"{len(curves):,} object(s), {points.height:,} points "
        f"({', '.join(f'{count:,} {kind}' for kind, count in kinds)}); "
        f"{(~points['good']).sum():,} fail the quality cuts"
    )
    out.print(f"Bands: {printable(', '.join(curves.bands))}")
    for title, name in (("Times", "time_system"), ("Photometry", "photometry")):
        if name in curves.objects.columns and curves.objects[name].count():
            out.print(f"{title}: {', '.join(curves.objects[name].drop_nulls().unique().sort())}")
    print_losses(curves.dropped, {})
    for object_id, reason in curves.skipped.head(10).iter_rows():
        out.print(f"Skipped {printable(object_id)}: {reason}")
    if curves.skipped.height > 10:
        out.print(f"Skipped {curves.skipped.height - 10:,} more object(s)")
