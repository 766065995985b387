"""`oddlight evaluate`: the leave-one-class-out test."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from oddlight.cli import options
from oddlight.cli.summary import print_columns, print_losses
from oddlight.cli.terminal import exit_if_unread, out

Labels = Annotated[Path, Option(help="The objects' classes: an id column and 'label'.")]
Detectors = Annotated[
    list[str] | None,
    Option(help=f"One of {options.DETECTORS}; repeat it. By default, ours and the paper's six."),
]
Folds = Annotated[int, Option(min=2, max=20, help="Fits for each removed class.")]


def command(
    inputs: options.Inputs,
    labels: Labels,
    output: options.Output,
    detector: Detectors = None,
    feature_set: options.FeatureSet = "default",
    catalog: options.Catalog = None,
    columns: options.Columns = None,
    folds: Folds = 5,
    no_report: options.NoReport = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Test how well detectors find a class that they were not trained on."""
    from oddlight.api.evaluate import evaluate

    chosen: dict[str, Any] = {"detectors": detector} if detector else {}
    result = evaluate(
        inputs,
        output,
        labels=labels,
        feature_set=feature_set or "default",
        catalog=catalog,
        columns=options.column_names(columns),
        folds=folds,
        report=not no_report,
        seed=seed,
        threads=threads,
        **chosen,
    )
    print_losses({}, result.skipped)
    ranked = result.summary.sort("branch", "auroc", descending=[False, True])
    means = [(branch, name, f"{mean:.3f} ± {std:.3f}") for name, branch, mean, std in ranked.rows()]
    print_columns([("branch", "detector", "mean AUROC"), *means])
    out.print(f"Results: {result.report_path or output}")
    exit_if_unread(result.unread)
