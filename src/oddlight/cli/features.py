"""`oddlight features`: the feature table alone."""

from typing import Any

from oddlight.cli import options as shared
from oddlight.cli.summary import print_losses
from oddlight.cli.terminal import exit_if_unread, out


@shared.with_shared_options
def command(
    inputs: shared.Inputs,
    output: shared.Output,
    **options: Any,
) -> None:
    """Write the feature table: object_id, then one column per feature."""
    from oddlight.api.features import features

    result = features(inputs, output, **options)
    print_losses(result.dropped, result.skipped)
    objects, measured = result.shape
    out.print(f"Wrote {measured} features of {objects:,} object{'s' * (objects != 1)} to {output}")
    exit_if_unread(result.unread)
