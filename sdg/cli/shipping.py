from typing import Annotated

from typer import Option, Typer

from sdg.cli import options as o

commands = Typer()


@commands.command()
def evaluate(
    run: o.Run,
    dataset: Annotated[str | None, Option(metavar="NAME", help="Other prepared data to score.")] = None,
    device: o.Device = None,
    root: o.Root = None,
) -> None:
    """Score a run on every domain that it was not trained on."""
    from sdg.stages.evaluate import evaluate
    from sdg.stages.job import Workspace

    print(evaluate(Workspace(root, device), run, dataset).folder)
