"""`oddlight train`: fit a model and save it."""

from oddlight.cli import options as shared
from oddlight.cli.summary import print_losses, printable
from oddlight.cli.terminal import exit_if_unread, out


def command(
    inputs: shared.Inputs,
    output: shared.Output,
    labels: shared.Labels = None,
    feature_set: shared.FeatureSet = "default",
    detector: shared.Detector = "default",
    catalog: shared.Catalog = None,
    columns: shared.Columns = None,
    photometry: shared.Photometry = None,
    period_range: shared.PeriodRange = None,
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Learn what is normal, and save the model as one file.

    With --labels it learns from the labelled objects only.
    """
    from oddlight.api.train import train

    model = train(
        inputs,
        output,
        labels=labels,
        feature_set=feature_set or "default",
        detector=detector or "default",
        catalog=catalog,
        columns=shared.column_names(columns),
        photometry=photometry,
        period_range=period_range,
        seed=seed,
        threads=threads,
        scheduler=scheduler,
    )
    print_losses(model.dropped, model.skipped)
    out.print(
        f"Learned {len(model.columns)} features from {len(model.training_ids):,} "
        f"of {model.objects:,} objects."
    )
    if labels is not None:
        out.print(f"Classes: {printable(', '.join(model.classes))}")
    out.print(f"Model: {output}")
    exit_if_unread(model.unread)
