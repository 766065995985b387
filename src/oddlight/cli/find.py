"""`oddlight find`: the main job."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddlight.cli import options as shared
from oddlight.cli.summary import print_location, print_run
from oddlight.cli.terminal import exit_if_unread

Model = Annotated[
    str | None, Option(help="A model file from 'train', or the bundled 'ztf-transients'.")
]
Probabilities = Annotated[
    Path | None, Option(help="Class probabilities to use in place of the model's own.")
]
Where = Annotated[
    list[str] | None,
    Option(metavar="CUT", help="Keep only such candidates: 'n_points>=20', '0.2<period<1'."),
]


def command(
    inputs: shared.Inputs,
    output: shared.Output,
    labels: shared.Labels = None,
    model: Model = None,
    feature_set: shared.FeatureSet = None,
    detector: shared.Detector = None,
    catalog: shared.Catalog = None,
    probabilities: Probabilities = None,
    threshold: shared.Threshold = 0.01,
    where: Where = None,
    columns: shared.Columns = None,
    photometry: shared.Photometry = None,
    period_range: shared.PeriodRange = None,
    no_report: shared.NoReport = False,
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    scheduler: shared.Scheduler = None,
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
        feature_set=feature_set,
        detector=detector,
        catalog=catalog,
        probabilities=probabilities,
        threshold=threshold,
        where=where,
        columns=shared.column_names(columns),
        photometry=photometry,
        period_range=period_range,
        report=not no_report,
        seed=seed,
        threads=threads,
        scheduler=scheduler,
    )
    print_run(run)
    print_location(run)
    exit_if_unread(run.info["unread"])
