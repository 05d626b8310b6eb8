"""The end of a sweep: the tables of what finished, and the names of what did not."""

from collections.abc import Mapping

from sdg.artifacts.files import write_atomically
from sdg.errors import SdgError, UserError, listed
from sdg.stages import evaluate, train
from sdg.stages.evidence import SAMPLES
from sdg.stages.job import Workspace
from sdg.stages.progress import say
from sdg.stages.report import render
from sdg.stages.sweep.tasks import Results, Task, method_of

ILLUSTRATED = ("stydesty", "cyclemix", "shapemix")


class Incomplete(SdgError):
    """Some jobs failed. `tables` holds what the others gave."""

    tables = ""


def results_of(workspace: Workspace, tasks: list[Task]) -> Results:
    return {task.id: task.result(workspace) for task in tasks}


def conclude(
    workspace: Workspace, name: str, tasks: list[Task], results: Results, failures: Mapping[str, SdgError]
) -> str:
    tables = _write_tables(workspace, name, tasks, results)
    if not failures:
        return tables
    error = Incomplete(f"{describe_failures(tasks, failures)}\nThe same command tries these again, and keeps the rest.")
    error.tables = tables
    if all(isinstance(failure, UserError) for failure in failures.values()):
        error.exit_status = UserError.exit_status
    raise error


def describe_failures(tasks: list[Task], failures: Mapping[str, SdgError]) -> str:
    causes = [f"  {task.title} ({task.id}): {failures[task.id]}" for task in tasks if task.id in failures]
    return "\n".join([f"{len(causes)} of {len(tasks)} jobs failed:", *causes])


def _write_tables(workspace: Workspace, name: str, tasks: list[Task], results: Results) -> str:
    folder = workspace.root / "reports"
    folder.mkdir(exist_ok=True)
    runs = {method_of(task.run.values): run for task in tasks if task.kind == train.KIND and (run := results[task.id])}
    figures = {}
    for method in (method for method in ILLUSTRATED if method in runs):
        picture = folder / f"{name}-{method}.png"
        write_atomically(picture, runs[method].file(SAMPLES).read_bytes())
        figures[picture.name] = f"What {method} trains on"
        say(f"Picture: {picture}")
    evaluations = [found for task in tasks if task.kind == evaluate.KIND and (found := results[task.id])]
    missing = [f"{task.title} ({task.id})" for task in tasks if not results[task.id]]
    remarks = [f"Missing, because they or their inputs failed: {listed(missing, 50)}."] if missing else []
    markdown = render(evaluations, "markdown", remarks, figures=figures)
    write_atomically(folder / f"{name}.md", markdown)
    write_atomically(folder / f"{name}.csv", render(evaluations, "csv"))
    say(f"Tables: {folder / name}.md and .csv")
    return markdown
