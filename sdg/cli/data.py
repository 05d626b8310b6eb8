from typing import Annotated

from typer import Argument, Option, Typer

from sdg.cli import options as o
from sdg.display.terminal import show

commands = Typer()


@commands.command()
def prepare_data(
    name: Annotated[str, Argument(help="One of `sdg list datasets`, or any name for your own data.")],
    path: o.From = None,
    size: Annotated[str | None, Option(metavar="PX", help="Stored size: PX or WIDTHxHEIGHT.")] = None,
    lists: o.Lists = None,
    assignments: o.Assignments = None,
    root: o.Root = None,
) -> None:
    """Decode, split and audit a data set, once."""
    from sdg.jobs.config import gather
    from sdg.jobs.job import Workspace
    from sdg.stages.prepare_data.command import prepare_data

    show(prepare_data(Workspace(root), name, path, gather(None, assignments or (), size=size), lists).folder)
