"""The files behind the scores. A run's whole folder may have been deleted since."""

import json
from functools import cached_property
from pathlib import Path

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import INVERSION, LOG, RUN, SEARCH, search_suits
from sdg.artifacts.store import Store, was_finished
from sdg.errors import UserError
from sdg.stages.report.scores import Score

Series = dict[str, tuple[list[float], list[float]]]  # by name, the x and the y of each point


class RunFiles:
    """Without a store, it finds nothing."""

    def __init__(self, store: Store | None) -> None:
        self._store = store

    @cached_property
    def _run_folders(self) -> dict[str, Path]:
        folders = self._store.folders(RUN.name) if self._store else ()
        return {id_of(folder): folder for folder in folders if was_finished(folder)}

    @cached_property
    def _searches(self) -> list[Artifact]:
        return self._store.finished(SEARCH.name) if self._store else []

    @cached_property
    def _inversions(self) -> list[Artifact]:
        return self._store.finished(INVERSION.name) if self._store else []

    def inversions(self, score: Score) -> list[Artifact]:
        return [inversion for inversion in self._inversions if inversion.recipe.inputs["run"] == score.run]

    def has_run(self, score: Score) -> bool:
        return score.run in self._run_folders

    def run(self, score: Score) -> Artifact | None:
        return Artifact(self._run_folders[score.run]) if self.has_run(score) else None

    def search_behind(self, score: Score) -> Artifact | None:
        run = self.run(score)
        return next((search for search in self._searches if run and search.id == run.recipe.inputs.get("search")), None)

    def search_like(self, score: Score) -> Artifact | None:
        """The newest search on the run's images and network, which `train` would take if no cut were named."""
        run = score.trained
        return next((search for search in self._searches if search_suits(search, run["settings"], run["data"])), None)


def id_of(folder: Path) -> str:
    return folder.name.rpartition("-")[2]


def file_of(artifact: Artifact | None, name: str) -> Path | None:
    return artifact.file(name) if artifact and name in artifact.manifest.files else None


def read_log(path: Path) -> list[dict[str, float]]:
    try:
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    except ValueError:  # an unfinished run's log has no digest
        raise UserError(f"{path} is damaged. Resume its run, which writes it again.") from None


def logged(artifact: Artifact | None) -> Series:
    """Each logged value against the step."""
    path, series = file_of(artifact, LOG), Series()
    for row in read_log(path) if path else ():
        step = row.pop("step")
        for name, value in row.items():
            steps, values = series.setdefault(name, ([], []))
            steps.append(step)
            values.append(value)
    return series
