from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from sdg.cli import options as o
from sdg.display.terminal import show
from sdg.stages.report.formats import DEFAULT_FORMAT, format_names

commands = Typer()


@commands.command()
def report(
    format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"One of {', '.join(format_names())}. [default: from the output's suffix, else {DEFAULT_FORMAT}]",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(metavar="PATH", help="A file to write instead of stdout, or a folder if the format needs one."),
    ] = None,
    dataset: Annotated[str | None, Option(metavar="NAME", help="Only the scores on this data set.")] = None,
    root: o.Root = None,
) -> None:
    """Tabulate every evaluation, beside the published figures."""
    from sdg.artifacts.store import Store
    from sdg.stages.report.command import report

    text = report(Store(root), format, output, dataset)
    show(f"{output}\n" if output else text, end="")


@commands.command()
def invert_features(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Trained runs: their folders or ids.")],
    cut: Annotated[
        str | None, Option(metavar="NAME", help="Where to take the features. [default: each run's own cut]")
    ] = None,
    device: o.Device = None,
    root: o.Root = None,
) -> None:
    """Draw features as images, before and after destylization."""
    from sdg.jobs.job import Workspace
    from sdg.stages.invert_features import invert_features

    for run in runs:
        show(invert_features(Workspace(root, device), run, cut).folder)
