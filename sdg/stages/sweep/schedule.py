"""Handing tasks to the workers of one machine, each once its inputs are finished."""

import time
from collections.abc import Callable
from multiprocessing.connection import wait

from sdg.artifacts.draft import is_being_written
from sdg.errors import Paused, SdgError
from sdg.stages.job import Workspace
from sdg.stages.progress import say
from sdg.stages.sweep.runner import Held, Runner
from sdg.stages.sweep.tasks import Task
from sdg.stages.sweep.worker import Worker

POLL_SECONDS = 0.5


class Schedule:
    def __init__(self, workspace: Workspace, tasks: list[Task], workers: list[Worker]) -> None:
        self.workspace, self.workers = workspace, workers
        self.tasks = {task.id: task for task in tasks}
        self.left = dict(self.tasks)  # neither finished nor given up
        self.running: dict[Worker, Task] = {}
        self.failures: dict[str, SdgError] = {}
        self.skipped: set[str] = set()  # for want of an input
        self._awaited: set[str] = set()
        self._is_stopping = False

    def run(self, show: Callable[[], None]) -> None:
        """Until every task is settled, or until time is up or a signal comes, and the workers have saved."""
        try:
            self._hand_out()  # even with no time to spare, so that each call makes some progress
            while self.running or (self.left and not self.workspace.is_out_of_time):
                show()
                self._listen()
                if not self.workspace.is_out_of_time:
                    self._hand_out()
        except (Paused, KeyboardInterrupt):
            say("Saving. Interrupt again to stop at once.")
            self._is_stopping = True
            for worker in self.workers:
                worker.stop()
            while self.running:
                self._listen()

    def _hand_out(self) -> None:
        idle = [worker for worker in self.workers if worker not in self.running]
        if not idle:
            return
        taken, held = {task.id for task in self.running.values()}, []
        for task in list(self.left.values()):
            if not idle:
                return
            if task.id in taken or any(need in self.left for need in task.needs):
                continue
            if not task.can_do_without(self.skipped.union(self.failures)):
                self.skipped.add(self.left.pop(task.id).id)
            elif task.result(self.workspace):
                del self.left[task.id]
            elif (folder := task.folder(self.workspace)) and is_being_written(folder):
                held.append(task)
            else:
                self.running[worker := idle.pop(0)] = task
                worker.ask(Runner.run, task)
        for task in () if self.running else held:
            if task.id not in self._awaited:
                self._awaited.add(task.id)
                say(f"{task.title}: waiting for the process that is making it")

    def _listen(self) -> None:
        if not self.running:
            time.sleep(POLL_SECONDS)
            return
        by_number = {worker.fileno(): worker for worker in self.running}
        ready = wait(list(by_number), POLL_SECONDS)
        for worker in (worker for number, worker in by_number.items() if number in ready):
            if worker.listen():
                self._settle(self.running.pop(worker), worker)

    def _settle(self, task: Task, worker: Worker) -> None:
        error = worker.answer
        if error is None:
            del self.left[task.id]
        elif isinstance(error, Paused) and (self._is_stopping or self.workspace.is_out_of_time):
            say(str(error))
        elif not isinstance(error, Held) and not self._is_stopping:
            del self.left[task.id]
            self.failures[task.id] = error
            say(f"{task.title}: failed. {error}")
            worker.end()  # a failure can leave its GPU context unusable
