"""Scoring a model file that comes without its run. Its training images are unknown, so no report lists the result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.files import file_digest
from sdg.artifacts.kinds import FILE_EVALUATION, Scores
from sdg.artifacts.manifest import Recipe
from sdg.core.engine.device import describe_device
from sdg.jobs.job import Job, Workspace
from sdg.models.file import inferring
from sdg.models.predictor import Model
from sdg.stages.evaluate.scorers import Scorer
from sdg.stages.evaluate.targets import Target


def keep_all(summary: Scores, targets: Sequence[Target]) -> Sequence[Target]:
    summary["notes"].append(
        "A model file does not say which source images it was trained on, so those were not left out. Any of them "
        "flatter these scores, and no report lists them. Evaluate its run to have that checked."
    )
    return targets


def score_file(
    workspace: Workspace, file: Path, revision: int, settings: dict[str, Any], data: dict[str, str], score: Scorer
) -> Artifact:
    def make(draft: Draft) -> Scores:
        model = Model(file, workspace.device).fused()
        draft.record |= {"device": describe_device(model.device), "model": str(file.resolve())}
        summary: Scores = {"irregularities": [], "notes": [], "scores": [], "findings": {}}
        with inferring():
            score(draft, model, summary)
        return summary

    recipe = Recipe(FILE_EVALUATION.name, revision, settings | {"model": file_digest(file)}, data)
    return Job(workspace, recipe, (settings["dataset"], file.stem), make).run()
