"""`oddlight study`: which populations are flagged, and why."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from oddlight.cli import options as shared
from oddlight.cli.summary import print_columns, print_losses
from oddlight.cli.terminal import exit_if_unread, out

Labels = Annotated[Path, Option(help="An id column and 'label'; an object may have several rows.")]
Groups = Annotated[list[str] | None, Option(help="A label to examine closely; repeat it.")]
Features = Annotated[list[str] | None, Option(help="Use only this feature; repeat it.")]
Exclude = Annotated[list[str] | None, Option(help="Leave out this feature; repeat it.")]
FeatureInfo = Annotated[
    Path | None, Option(help="A table of 'feature' with its 'unit', 'category' or 'description'.")
]
Curves = Annotated[
    list[str] | None, Option(help="Light curves to plot, when the input is a feature table.")
]
MinPoints = Annotated[int, Option(min=0, help="Leave out light curves with fewer points.")]
Match = Annotated[
    list[str] | None,
    Option(help="Match controls in this column, not in magnitude and number of points; repeat it."),
]
Seeds = Annotated[int, Option(min=1, help="Fits of the detector, to find each flag's stability.")]
Published = Annotated[
    bool, Option("--published", help="Train with the paper's batch size and rate; far slower.")
]
Figures = Annotated[str, Option(metavar="FORMAT", help="Save the figures as png, pdf or svg.")]


@shared.with_shared_options
def command(
    inputs: shared.Inputs,
    labels: Labels,
    output: shared.Output,
    group: Groups = None,
    detector: shared.Detector = "agn-ae",
    feature: Features = None,
    exclude: Exclude = None,
    match: Match = None,
    feature_info: FeatureInfo = None,
    curves: Curves = None,
    min_points: MinPoints = 27,
    threshold: shared.Threshold = 0.05,
    seeds: Seeds = 5,
    published: Published = False,
    figures: Figures = "png",
    no_report: shared.NoReport = False,
    seed: shared.Seed = 0,
    **options: Any,
) -> None:
    """Learn from the unlabelled objects, and study which labels are flagged and why.

    This is the method of the AGN paper (De Bonis et al.). Light curves are measured with the agn
    set, unless --set names another.
    """
    from oddlight.api.study import study

    result = study(
        inputs,
        output,
        labels=labels,
        groups=group or (),
        detector=detector or "agn-ae",
        features=feature or (),
        exclude=exclude or (),
        match=match or (),
        feature_info=feature_info,
        curves=curves or None,
        min_points=min_points,
        threshold=threshold,
        seeds=seeds,
        published=published,
        figure_format=figures,
        report=not no_report,
        seed=seed,
        **options,
    )
    print_losses({}, result.skipped)
    controls = result.tables.get("matched_control")
    control = {} if controls is None else dict(controls["label", "control"].rows())
    rates = [
        (
            label,
            f"{total:,}",
            f"{flagged:,}",
            _percent(share),
            _percent(low, high),
            _percent(control.get(label)),
        )
        for label, total, flagged, share, low, high in result.flag_rates.iter_rows()
    ]
    header = ("label", "total", "flagged", "fraction", "95% interval", "matched control")
    print_columns([row[: None if control else -1] for row in (header, *rates)])
    out.print(f"Results: {result.report_path or output}")
    exit_if_unread(result.unread)


def _percent(*shares: float | None) -> str:
    return " to ".join(f"{share:.1%}" for share in shares if share is not None)
