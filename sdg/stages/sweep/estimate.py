"""How long a sweep will take, from a few steps of each job on the device that will run it."""

import heapq
import json
from contextlib import suppress

from sdg.artifacts.files import write_atomically
from sdg.core.engine.device import describe_device, select_device
from sdg.errors import Paused
from sdg.stages.job import Workspace
from sdg.stages.progress import say
from sdg.stages.sweep.notes import timings_file
from sdg.stages.sweep.tasks import Task
from sdg.stages.sweep.tuning import Choice


def time_tasks(workspace: Workspace, tasks: list[Task], remember: bool) -> tuple[str, dict[str, float]]:
    """The device's name, and each task's seconds on it. A sweep that is started again does not measure again."""
    device, path = describe_device(select_device(workspace.device)), timings_file(workspace)
    known: dict[str, dict[str, float]] = {}
    with suppress(OSError, ValueError):
        known = json.loads(path.read_bytes())
    seconds = known.setdefault(device, {})
    if untimed := [task for task in tasks if task.id not in seconds]:
        say(f"Timing a few steps on {device}")
        # Each trial is taken to cost as much a step as the first, since there can be thousands.
        first = {need: task.trials[0] for task in tasks if isinstance(task, Choice) for need in task.needs}
        for task in untimed:
            try:
                seconds[task.id] = _seconds(workspace, task, first.get(task.id, task))
            except Paused:
                raise
            except Exception as error:  # the job itself will fail, without holding up the others
                say(f"{task.title}: cannot be timed. {error}")
        if remember:
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, json.dumps(known))
    return device, {task.id: seconds[task.id] for task in tasks if task.id in seconds}


def _seconds(workspace: Workspace, task: Task, like: Task) -> float:
    if isinstance(task, Choice):
        return task.trials[0].run.jobs(workspace)[-1].estimate()
    job, timed = task.job(workspace), like.job(workspace)
    return timed.estimate() * job.recipe.settings.get("steps", 1) / timed.recipe.settings.get("steps", 1)


def time_to_finish(tasks: list[Task], seconds: dict[str, float], parallelism: int) -> float:
    """Plays the schedule through: a free slot takes the first task whose inputs are finished."""
    waiting, unfinished = list(tasks), {task.id for task in tasks}
    running: list[tuple[float, str]] = []
    now = 0.0
    while unfinished:
        ready = next((number for number, task in enumerate(waiting) if unfinished.isdisjoint(task.needs)), None)
        if ready is not None and len(running) < parallelism:
            task = waiting.pop(ready)
            heapq.heappush(running, (now + seconds.get(task.id, 0), task.id))
        else:
            now, name = heapq.heappop(running)
            unfinished.remove(name)
    return now
