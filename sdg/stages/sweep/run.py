"""Running a sweep's jobs in order."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.files import write_atomically
from sdg.artifacts.store import StrPath, slug
from sdg.core.engine.device import describe_device, select_device
from sdg.errors import Paused
from sdg.stages import evaluate, train
from sdg.stages.columns import columns
from sdg.stages.evidence import SAMPLES
from sdg.stages.job import Job, Workspace
from sdg.stages.progress import duration, say
from sdg.stages.report import render
from sdg.stages.sweep.data import data_for
from sdg.stages.sweep.plan import plan
from sdg.stages.sweep.preset import Narrowing, load_preset

ILLUSTRATED = ("stydesty", "cyclemix")


def sweep(
    workspace: Workspace,
    reference: StrPath,
    path: StrPath | None = None,
    lists: StrPath | None = None,
    narrowing: Narrowing | None = None,
    overrides: Mapping[str, Any] | None = None,
    dry_run: bool = False,
) -> str:
    """The sweep's tables as Markdown or, for a dry run, its list of jobs."""
    preset, device = load_preset(reference), describe_device(select_device(workspace.device))
    dataset = data_for(workspace, preset, path, lists, dry_run)
    jobs = plan(workspace, preset, dataset, narrowing or Narrowing(), overrides or {})
    waiting = [job for job in jobs if not job.is_finished]
    if waiting:
        say(f"Timing a few steps on {device}")
    seconds = {job.id: job.estimate() for job in waiting}
    say(f"{len(waiting)} of {len(jobs)} jobs to run: about {duration(sum(seconds.values()))} on {device}")
    if dry_run:
        rows = [(duration(seconds[job.id]) if job.id in seconds else "finished", job.title, job.id) for job in jobs]
        return columns([("TIME", "JOB", "ID"), *rows]) + "\n"

    for number, job in enumerate(waiting):
        if number and workspace.is_out_of_time:
            raise Paused(f"Out of time with {len(waiting) - number} jobs left. Run the same command to go on.")
        job.run()
    return _report(workspace, slug(Path(reference).stem), jobs)


def _report(workspace: Workspace, name: str, jobs: list[Job]) -> str:
    folder = workspace.root / "reports"
    folder.mkdir(exist_ok=True)
    runs = {job.recipe.settings["method"]: job for job in jobs if job.recipe.kind == train.KIND}
    figures = {}
    for method in (method for method in ILLUSTRATED if method in runs):
        picture = folder / f"{name}-{method}.png"
        write_atomically(picture, Artifact(runs[method].folder).file(SAMPLES).read_bytes())
        figures[picture.name] = f"What {method} trains on"
        say(f"Picture: {picture}")
    evaluations = [Artifact(job.folder) for job in jobs if job.recipe.kind == evaluate.KIND]
    markdown = render(evaluations, "markdown", figures=figures)
    write_atomically(folder / f"{name}.md", markdown)
    write_atomically(folder / f"{name}.csv", render(evaluations, "csv"))
    say(f"Tables: {folder / name}.md and .csv")
    return markdown
