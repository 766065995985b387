"""`oddlight evaluate`: the leave-one-class-out test."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from oddlight.cli import options as shared
from oddlight.cli.summary import print_columns, print_losses
from oddlight.cli.terminal import exit_if_unread, out

Labels = Annotated[Path, Option(help="The objects' classes: an id column and 'label'.")]
Detectors = Annotated[
    list[str] | None,
    Option(help=f"One of {shared.DETECTORS}; repeat it. By default, ours and the paper's six."),
]
Folds = Annotated[int, Option(min=2, max=20, help="Fits for each removed class.")]
Published = Annotated[
    bool,
    Option("--published", help="Use the classes, cuts, features and test objects of Table 1."),
]
Patience = Annotated[
    int | None,
    Option(
        min=1,
        metavar="EPOCHS",
        help="Train networks until this many epochs bring no gain. The paper's 100 is very slow.",
    ),
]


@shared.with_shared_options
def command(
    inputs: shared.Inputs,
    labels: Labels,
    output: shared.Output,
    detector: Detectors = None,
    folds: Folds = 5,
    published: Published = False,
    patience: Patience = None,
    no_report: shared.NoReport = False,
    seed: shared.Seed = 0,
    **options: Any,
) -> None:
    """Test how well detectors find a class that they were not trained on.

    This is the test of the ALeRCE anomaly detector's paper (Pérez-Carrasco et al. 2023).
    """
    from oddlight.api.evaluate import evaluate

    result = evaluate(
        inputs,
        output,
        labels=labels,
        detectors=detector or None,
        folds=folds,
        published=published,
        patience=patience,
        report=not no_report,
        seed=seed,
        **options,
    )
    print_losses({}, result.skipped)
    ranked = result.summary.sort("branch", "auroc", descending=[False, True])
    means = [(branch, name, f"{mean:.3f} ± {std:.3f}") for name, branch, mean, std in ranked.rows()]
    print_columns([("branch", "detector", "mean AUROC"), *means])
    out.print(f"Results: {result.report_path or output}")
    exit_if_unread(result.unread)
