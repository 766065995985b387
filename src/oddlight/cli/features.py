"""`oddlight features`: the feature table alone."""

from oddlight.cli import options as shared
from oddlight.cli.summary import print_losses
from oddlight.cli.terminal import exit_if_unread, out


def command(
    inputs: shared.Inputs,
    output: shared.Output,
    feature_set: shared.FeatureSet = "default",
    catalog: shared.Catalog = None,
    columns: shared.Columns = None,
    photometry: shared.Photometry = None,
    period_range: shared.PeriodRange = None,
    threads: shared.Threads = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Write the feature table: object_id, then one column per feature."""
    from oddlight.api.features import features

    result = features(
        inputs,
        output,
        feature_set=feature_set or "default",
        catalog=catalog,
        columns=shared.column_names(columns),
        photometry=photometry,
        period_range=period_range,
        threads=threads,
        scheduler=scheduler,
    )
    print_losses(result.dropped, result.skipped)
    objects, measured = result.shape
    out.print(f"Wrote {measured} features of {objects:,} object{'s' * (objects != 1)} to {output}")
    exit_if_unread(result.unread)
