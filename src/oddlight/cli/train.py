"""`oddlight train`: fit a model and save it."""

from typing import Any

from oddlight.cli import options as shared
from oddlight.cli.summary import print_losses, printable
from oddlight.cli.terminal import exit_if_unread, out


@shared.with_shared_options
def command(
    inputs: shared.Inputs,
    output: shared.Output,
    labels: shared.Labels = None,
    detector: shared.Detector = "default",
    seed: shared.Seed = 0,
    **options: Any,
) -> None:
    """Learn what is normal, and save the model as one file.

    With --labels it learns from the labelled objects only.
    """
    from oddlight.api.train import train

    model = train(
        inputs, output, labels=labels, detector=detector or "default", seed=seed, **options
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
