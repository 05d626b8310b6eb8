"""`evaluate`: score a trained model on the domains that it has not seen."""

import time
from functools import cache

import torch

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.store import StrPath
from sdg.core.data.bank import inference_batch_size
from sdg.core.engine.device import describe_device, select_device, synchronize
from sdg.core.engine.loop import place
from sdg.core.networks.network import Blueprint, Network
from sdg.errors import UserError
from sdg.stages.datasets import Dataset, find_dataset, versions
from sdg.stages.evaluate.classification import score_classifier
from sdg.stages.job import Input, Job, Workspace
from sdg.stages.models import MODEL, load_model
from sdg.stages.progress import say
from sdg.stages.train import KIND as TRAIN

KIND = "evaluate"
REVISION = 1
SCORERS = {"classification": score_classifier}


def evaluate(workspace: Workspace, run: StrPath, dataset: StrPath | None = None) -> Artifact:
    trained = workspace.open(run, TRAIN)
    trained.file(MODEL)
    data = find_dataset(workspace, dataset) if dataset else _training_data(workspace, trained)
    artifact = plan_evaluation(workspace, trained, data).run()
    for score in artifact.summary["scores"]:
        say(f"  {score['target']}: {score['metric']} {score['value']:.2f} (n = {score['n']:,})")
    return artifact


def plan_evaluation(workspace: Workspace, run: Input, dataset: Dataset) -> Job:
    settings, seen = run.recipe.settings, run.recipe.data
    targets = [
        name
        for name, domain in dataset.domains.items()
        if domain.fingerprint not in seen.values() and not (dataset.name == settings["dataset"] and name in seen)
    ]
    if not targets:
        raise UserError(f"The run was trained on every domain of {dataset.name}. Name other data with --dataset.")

    def make(draft: Draft) -> None:
        trained, device = Artifact(run.folder), select_device(workspace.device)
        network, _ = load_model(trained.file(MODEL), device)
        if network.backbone.task != dataset.task:
            raise UserError(f"The model is for {network.backbone.task}, and {dataset.name} is {dataset.task} data.")
        draft.record |= {"device": describe_device(device), "dataset": dataset.artifact.id}
        draft.summary |= {
            "scores": SCORERS[dataset.task](draft, network, dataset, targets),
            "irregularities": list(dataset.irregularities),
            # A copy, so that a report needs only the evaluations.
            "run": {"revision": run.recipe.revision, "settings": settings, "data": seen, **trained.summary},
        }

    def estimate() -> float:
        images = sum(dataset.domains[name].scored for name in targets)
        return images * _seconds_per_image(settings["backbone"], settings["size"], workspace.device)

    fingerprints = dataset.fingerprints(targets)
    recipe = Recipe(KIND, REVISION, {"dataset": dataset.name}, fingerprints, {"run": run.id})
    place = (dataset.name, "+".join(seen), settings["backbone"], settings["method"], f"seed{settings['seed']}")
    return Job(workspace, recipe, place, make, estimate)


def _training_data(workspace: Workspace, run: Artifact) -> Dataset:
    """The latest version of the run's data set that still has the very images it was trained on."""
    name = run.settings["dataset"]
    for dataset in versions(workspace, name):
        if run.recipe.data.items() <= dataset.fingerprints(dataset.domains).items():
            return dataset
    raise UserError(
        f"The version of {name} that this run was trained on is not under {workspace.root}. "
        "Prepare it again, pass the run's --root, or name other data with --dataset."
    )


@cache
@torch.inference_mode()
def _seconds_per_image(backbone: str, size: str, device_name: str | None) -> float:
    device = select_device(device_name)
    blueprint = Blueprint.parse({"backbone": backbone, "size": size, "classes": ("a", "b")})
    network = place(Network(blueprint), device).eval()
    images = torch.rand(inference_batch_size(blueprint.size, device), 3, *blueprint.size, device=device)
    for _ in range(2):  # the first pass warms up
        started = time.perf_counter()
        network(images)
        synchronize(device)
    return (time.perf_counter() - started) / len(images)
