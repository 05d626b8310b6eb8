"""Choosing among a row's trials on source validation. Only the winner is scored on a target."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.files import value_digest
from sdg.artifacts.kinds import RUN
from sdg.core.tasks import TASKS
from sdg.errors import UserError
from sdg.jobs.config import Values
from sdg.jobs.job import Job, Workspace
from sdg.stages.sweep.draws import Range
from sdg.stages.sweep.preset import combinations
from sdg.stages.sweep.work_items import Results, Run, WorkItem


class Space:
    """What a row leaves open: the tuned settings that its method has, and that `--set` has not fixed."""

    def __init__(self, row: Run) -> None:
        self.row, experiment = row, row.experiment
        free = set(row.fields) - set(row.overrides) if experiment.choose or experiment.random else ()
        self.grid = {name: experiment.grid[name] for name in experiment.choose if name in free}
        self.random = {name: values for name, values in experiment.random.items() if name in free}
        self.names = [*self.grid, *self.random]
        if self.names and not any(row.dataset.domains[name].validation for name in row.sources):
            raise UserError("Tuning needs held-out source images, and there are none. Prepare the data with some.")

    def __str__(self) -> str:
        parts = [f"{name} {Range.parse({'choices': values})}" for name, values in self.grid.items()]
        draws = ", ".join(f"{name} {values}" for name, values in self.random.items())
        if draws:
            parts.append(f"{self.row.experiment.trials} draws of {draws}")
        return ", ".join(parts)

    def trials(self) -> list[Run]:
        """A draw depends on the seed, its number and the setting's name, so more trials keep the earlier ones."""
        row = self.row
        draws = [
            {
                name: values.draw(f"{row.values['seed']} {trial} {name}", self._is_whole(name))
                for name, values in self.random.items()
            }
            for trial in range(row.experiment.trials if self.random else 1)
        ]
        return [replace(row, values=row.values | point | draw) for point in combinations(self.grid) for draw in draws]

    def _is_whole(self, name: str) -> bool:
        annotation = self.row.fields[name].annotation
        return int in (annotation, *get_args(annotation))


@dataclass
class Choice(WorkItem):
    """The evaluation of whichever trial wins. A trial that failed, as when it diverged, cannot win."""

    trials: list[WorkItem]

    @classmethod
    def among(cls, trials: list[WorkItem], evaluation: Job, row: Run) -> "Choice":
        """`evaluation` is that of any of the trials."""
        needs = tuple(trial.id for trial in trials)
        name = value_digest([evaluation.id, needs, str(Space(row))])[:10]
        title = f"{evaluation.title}, best of {len(trials)}"
        return cls(name, evaluation.recipe.kind, title, needs, row, evaluation.folder, trials)

    def job(self, workspace: Workspace) -> Job:
        finished = [(trial, run) for trial in self.trials if (run := trial.result(workspace))]
        criterion, space = TASKS[self.run.dataset.task].criterion, Space(self.run)
        winner, _ = max(finished, key=lambda pair: _rank(pair[1], criterion))
        evaluation = winner.run.jobs(workspace)[-1]
        tuning: Values = {"names": space.names, "space": str(space), "criterion": criterion}
        tuning |= {"runs": [trial.id for trial, _ in finished], "failed": len(self.trials) - len(finished)}
        recipe = replace(evaluation.recipe, settings=evaluation.recipe.settings | {"tuning": tuning})
        return replace(evaluation, recipe=recipe)

    def folder(self, workspace: Workspace) -> Path | None:
        return self.job(workspace).folder if any(trial.result(workspace) for trial in self.trials) else None

    def is_settled(self, results: Results) -> bool:
        """A choice that was made without some trial is open until that trial has been tried again."""
        return all(results[name] for name in (self.id, *self.needs))

    def can_do_without(self, failed: set[str]) -> bool:
        return not failed.issuperset(self.needs)


def _rank(run: Artifact, criterion: str) -> list[float]:
    """A small validation set gives many ties, which the loss settles."""
    if not (scores := RUN.summary(run)["validation"]):
        raise UserError("Tuning needs held-out source images, and every one repeats a training image. Add others.")
    if not scores:
        raise UserError(f"{run.folder} has no score on held-out source images, so there is nothing to choose by.")
    return [-math.inf if math.isnan(value) else value for value in (scores[criterion], -scores["loss"])]
