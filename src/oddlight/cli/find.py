"""`oddlight find`: the main job."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from oddlight.cli import options as shared
from oddlight.cli.summary import print_location, print_run
from oddlight.cli.terminal import exit_if_unread

Model = Annotated[
    str | None, Option(help="A model file from 'train', or the bundled 'ztf' or 'ztf-transients'.")
]
Probabilities = Annotated[
    Path | None, Option(help="Class probabilities to use in place of the model's own.")
]


@shared.with_shared_options
def command(
    inputs: shared.Inputs,
    output: shared.Output,
    labels: shared.Labels = None,
    model: Model = None,
    detector: shared.Detector = None,
    probabilities: Probabilities = None,
    known: shared.Known = None,
    radius: shared.Radius = None,
    threshold: shared.Threshold = 0.01,
    where: shared.Where = None,
    no_report: shared.NoReport = False,
    seed: shared.Seed = 0,
    **options: Any,
) -> None:
    """Rank light curves from the strangest down, and say why.

    With neither --labels nor --model, what is normal is learned from the input itself.
    """
    from oddlight.api.find import find

    run = find(
        inputs,
        output,
        labels=labels,
        model=model,
        detector=detector,
        probabilities=probabilities,
        known=known,
        radius=radius,
        threshold=threshold,
        where=where,
        report=not no_report,
        seed=seed,
        **options,
    )
    print_run(run)
    print_location(run)
    exit_if_unread(run.info["unread"])
