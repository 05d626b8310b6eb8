"""A sweep as Slurm jobs: an array for each stage, and a last job that writes the tables. Nothing waits for them."""

import shutil
from collections.abc import Callable, Iterable
from functools import partial

from filelock import FileLock

from sdg.artifacts.files import value_digest
from sdg.errors import UserError
from sdg.stages.job import Workspace
from sdg.stages.progress import say
from sdg.stages.sweep.ending import results_of
from sdg.stages.sweep.notes import Ledger, command
from sdg.stages.sweep.slurm.node import report, run_task
from sdg.stages.sweep.slurm.settings import SlurmSettings
from sdg.stages.sweep.tasks import Task

__all__ = ["SlurmSettings", "submit"]

LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize allows no more
REPORT_MINUTES = 15


def submit(workspace: Workspace, name: str, tasks: list[Task], settings: SlurmSettings) -> None:
    """Submits the tasks that are neither finished nor in the queue."""
    if not shutil.which("sbatch"):
        raise UserError("--slurm needs Slurm's commands, and sbatch is not on the PATH. Run it on a login node.")
    workspace, ledger = Workspace(workspace.root), Ledger(workspace)  # without this command's deadline
    by_id, ending = {task.id: task for task in tasks}, value_digest([name, *(task.id for task in tasks)])[:10]
    with FileLock(ledger.lock):
        queue = _Queue(ledger)
        # A job leaves the queue only after its result is written, so this look at the results must come second.
        results = results_of(workspace, tasks)
        waiting = [task for task in tasks if not task.is_settled(results)]
        for stage in _stages(waiting):
            fresh = [task for task in stage if queue.lacks(task.id, task.needs)]
            for part in (fresh[start : start + LARGEST_ARRAY] for start in range(0, len(fresh), LARGEST_ARRAY)):
                work: dict[str, Callable[[], None]] = {
                    task.id: partial(run_task, workspace, task, [by_id[need] for need in task.needs], settings)
                    for task in part
                }
                queue.add(f"{name}-{part[0].kind}", work, {need for task in part for need in task.needs}, settings)
        if queue.lacks(ending, by_id):
            small = SlurmSettings.parse(settings.dump() | {"gpus": 0, "cpus": 1, "minutes": REPORT_MINUTES})
            queue.add(f"{name}-report", {ending: partial(report, workspace, name, tasks)}, by_id, small)
    if kept := sum(task.id in queue.jobs and task.id not in queue.added for task in waiting):
        say(f"{kept} jobs were already in the queue")
    say(f"Logs: {ledger.folder}")
    say(f"Slurm job {queue.jobs[ending]} will write {workspace.root / 'reports' / name}.md. You can log out.")


def _stages(tasks: list[Task]) -> list[list[Task]]:
    """Tasks of one kind that wait for the same stages, so that ERM does not wait for a search. Inputs come first."""
    keys: dict[str, tuple[object, ...]] = {}
    stages: dict[tuple[object, ...], list[Task]] = {}
    for task in tasks:
        keys[task.id] = (task.kind, frozenset(keys[need] for need in task.needs if need in keys))
        stages.setdefault(keys[task.id], []).append(task)
    return list(stages.values())


class _Queue:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.jobs = ledger, ledger.queued()
        self.added: set[str] = set()

    def lacks(self, task: str, needs: Iterable[str]) -> bool:
        """A queued job does not count if an input was just submitted anew, since it would not wait for that."""
        return task not in self.jobs or not self.added.isdisjoint(needs)

    def add(
        self, name: str, work: dict[str, Callable[[], None]], needs: Iterable[str], settings: SlurmSettings
    ) -> None:
        from submitit import SlurmExecutor
        from submitit.core.utils import FailedJobError

        if replaced := [self.jobs[task] for task in work if task in self.jobs]:
            command("scancel", *replaced)
        # `afterok` would hold up a whole array for one failure. Each job looks for its own inputs instead.
        arrays = sorted({self.jobs[need].partition("_")[0] for need in needs if need in self.jobs})
        executor = SlurmExecutor(self.ledger.folder.absolute())
        dependency = ":".join(["afterany", *arrays]) if arrays else None
        executor.update_parameters(job_name=f"sdg-{name}", dependency=dependency, **settings.parameters())
        try:
            submitted = executor.submit_array(list(work.values()))
        except FailedJobError as error:
            raise UserError(
                f"Slurm refused {name}: {str(error).strip()}\nChange what it asks for with --set slurm.NAME=VALUE."
            ) from None
        jobs = {task: job.job_id for task, job in zip(work, submitted, strict=True)}
        self.ledger.add(jobs)
        self.jobs |= jobs
        self.added |= set(jobs)
        say(f"Submitted {name}: {len(jobs)} as Slurm job {submitted[0].job_id.partition('_')[0]}")
