"""`evaluate`: score a trained model on the domains that it has not seen, or on a proxy for them."""

import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.store import StrPath
from sdg.core.data.batching import inference_batch_size
from sdg.core.data.shifts import SHIFTS
from sdg.core.engine.device import describe_device, select_device, synchronize
from sdg.core.engine.loop import place
from sdg.core.networks.architectures import build_network
from sdg.core.networks.fusion import fuse
from sdg.core.networks.network import Blueprint
from sdg.errors import UserError
from sdg.settings import format_size
from sdg.stages.datasets import Dataset, find_dataset, versions
from sdg.stages.evaluate.classification import MISTAKES, Score, score_classifier, score_targets, targets_in
from sdg.stages.evaluate.depth import score_depth
from sdg.stages.evaluate.folder import decode_targets
from sdg.stages.evaluate.overlap import unseen_parts
from sdg.stages.evaluate.proxy import MOST_IMAGES, score_proxy
from sdg.stages.evaluate.targets import Target
from sdg.stages.job import Input, Job, Workspace
from sdg.stages.models import MODEL, inferring
from sdg.stages.predictor import Decoding, Model
from sdg.stages.prepare.fingerprint import by_domain, fingerprint
from sdg.stages.progress import say
from sdg.stages.sources.files import read_files
from sdg.stages.text import printable
from sdg.stages.train import KIND as TRAIN

KIND = "evaluate"
REVISION, PROXY_REVISION = 2, 3
SCORERS = {"classification": score_classifier, "depth": score_depth}


def evaluate(
    workspace: Workspace,
    run: StrPath,
    dataset: StrPath | None = None,
    path: StrPath | None = None,
    proxy: bool = False,
) -> Artifact:
    if (dataset is not None) + (path is not None) + proxy > 1:
        raise UserError("Give only one of --dataset, --from and --proxy.")
    trained = workspace.open(run, TRAIN)
    trained.file(MODEL)
    if path is not None:
        artifact = _evaluate_folder(workspace, trained, Path(path).expanduser())
    elif data := find_dataset(workspace, dataset) if dataset else training_data(workspace, trained):
        artifact = plan_evaluation(workspace, trained, data, proxy).run()
    else:
        raise UserError(
            f"The version of {trained.settings['dataset']} that this run was trained on is not under {workspace.root}. "
            "Prepare it again, pass the run's --root, or name other data with --dataset or --from."
        )
    _summarise(artifact)
    return artifact


def plan_evaluation(workspace: Workspace, run: Input, dataset: Dataset, proxy: bool = False) -> Job:
    settings, seen = run.recipe.settings, run.recipe.data
    is_own = _has_sources_of(run, dataset)
    targets = [
        name
        for name, domain in dataset.domains.items()
        if domain.fingerprint not in seen.values() and not (dataset.name == settings["dataset"] and name in seen)
    ]
    if proxy or not targets:
        if not is_own or dataset.task != "classification":
            cause = "--proxy is for classifiers" if proxy else f"The run was trained on every domain of {dataset.name}"
            raise UserError(f"{cause}. Name other data with --dataset.")
        return _plan_proxy(workspace, run, dataset)

    def score(draft: Draft, model: Model) -> list[Score]:
        if model.task != dataset.task:
            raise UserError(f"The model is for {model.task}, and {dataset.name} is {dataset.task} data.")
        draft.record["dataset"] = dataset.artifact.id
        draft.summary["irregularities"] += dataset.irregularities
        draft.summary["notes"] += _check_decoding(model.decoding, dataset)
        if is_own:
            return SCORERS[dataset.task](draft, model.network, dataset, targets)
        unseen = _unseen(workspace, run, draft, targets_in(dataset, targets, model.network))
        if dataset.task == "depth":
            return score_depth(draft, model.network, dataset, [target.name for target in unseen])
        return score_targets(draft, model.network, unseen)

    images = sum(dataset.domains[name].scored for name in targets)
    return _job(workspace, run, {"dataset": dataset.name}, dataset.fingerprints(targets), score, images)


def _plan_proxy(workspace: Workspace, run: Input, dataset: Dataset) -> Job:
    def score(draft: Draft, model: Model) -> list[Score]:
        draft.record["dataset"] = dataset.artifact.id
        return score_proxy(draft, model.network, dataset, run.recipe.settings)

    sources = run.recipe.data
    held_out = sum(dataset.domains[name].images - dataset.domains[name].train for name in sources)
    images = min(held_out, MOST_IMAGES) * (1 + len(SHIFTS))
    return _job(workspace, run, {"dataset": dataset.name, "proxy": True}, sources, score, images)


def _evaluate_folder(workspace: Workspace, run: Artifact, path: Path) -> Artifact:
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    with tempfile.TemporaryDirectory(prefix="sdg-") as unpacked, tempfile.TemporaryDirectory(prefix="sdg-") as decoded:
        domains = by_domain(read_files(path, Path(unpacked)))

        def score(draft: Draft, model: Model) -> list[Score]:
            if model.task != "classification":
                raise UserError("--from scores classifiers. Prepare depth data first, and name it with --dataset.")
            draft.record["from"] = str(path.resolve())
            targets = decode_targets(model, domains, Path(decoded))
            return score_targets(draft, model.network, _unseen(workspace, run, draft, targets))

        # Named apart from every prepared data set, so that it shares no table with one.
        settings = {"dataset": f"folder {path.resolve().name}"}
        fingerprints = {name: fingerprint(samples, "") for name, samples in domains.items()}
        return _job(workspace, run, settings, fingerprints, score, sum(map(len, domains.values()))).run()


def _job(
    workspace: Workspace,
    run: Input,
    settings: dict[str, Any],
    fingerprints: dict[str, str],
    score: Callable[[Draft, Model], list[Score]],
    images: int,
) -> Job:
    trained_with, seen = run.recipe.settings, run.recipe.data

    def make(draft: Draft) -> None:
        trained = Artifact(run.folder)
        model = Model(trained.file(MODEL), workspace.device).fused()
        draft.record["device"] = describe_device(model.device)
        draft.summary |= {"irregularities": [], "notes": []}
        with inferring():
            draft.summary["scores"] = score(draft, model)
        # A copy, so that a report needs only the evaluations.
        draft.summary["run"] = {"revision": run.recipe.revision, "settings": trained_with, "data": seen}
        draft.summary["run"] |= trained.summary

    def estimate() -> float:
        return images * _seconds_per_image(trained_with["backbone"], trained_with["size"], workspace.device)

    recipe = Recipe(
        KIND, PROXY_REVISION if settings.get("proxy") else REVISION, settings, fingerprints, {"run": run.id}
    )
    label = f"seed{trained_with['seed']}" + ("-proxy" if settings.get("proxy") else "")
    place = (settings["dataset"], "+".join(seen), trained_with["backbone"], trained_with["method"], label)
    return Job(workspace, recipe, place, make, estimate)


def _unseen(workspace: Workspace, run: Input, draft: Draft, targets: Sequence[Target]) -> Sequence[Target]:
    if training := training_data(workspace, run):
        targets, notes = unseen_parts(targets, training, list(run.recipe.data))
    else:
        notes = [f"The run's data is not under {workspace.root}, so these pictures were not checked for copies of it."]
    draft.summary["notes"] += notes
    return targets


def _check_decoding(decoding: Decoding, dataset: Dataset) -> list[str]:
    """Refuses data that shows the model another part of each picture than `predict` would."""
    fit, (height, width), size = dataset.fit, dataset.size, format_size(decoding.size)
    fix = f"Prepare it with --size {size} --set fit={decoding.fit}, or score its files with --from."
    same_shape = height * decoding.size[1] == width * decoding.size[0]
    stored = f"{dataset.name} was prepared at {format_size(dataset.size)} px with fit={fit}"
    if fit != decoding.fit or (fit != "stretch" and not same_shape):
        raise UserError(f"{stored}, and the model's pictures at {size} px with fit={decoding.fit}. {fix}")
    if (height, width) != decoding.size:
        return [f"{stored}, so its pictures were resized again, and `predict` may answer differently. {fix}"]
    return []


def _has_sources_of(run: Input, dataset: Dataset) -> bool:
    return run.recipe.data.items() <= dataset.fingerprints(dataset.domains).items()


def training_data(workspace: Workspace, run: Input) -> Dataset | None:
    """The latest version of the run's data set that still has the very images it was trained on."""
    candidates = versions(workspace, run.recipe.settings["dataset"])
    return next((dataset for dataset in candidates if _has_sources_of(run, dataset)), None)


def _summarise(evaluation: Artifact) -> None:
    if evaluation.settings.get("proxy"):
        say("A proxy, not a target domain: held-out source images under made-up shifts. Score real ones with --from.")
    for target, group in groupby(evaluation.summary["scores"], itemgetter("target")):
        scores = list(group)
        values = ", ".join(f"{s['metric']} {s['value']:.{2 if s['value'] >= 1 else 3}f}" for s in scores)
        say(printable(f"  {target}: {values} (n = {scores[0]['n']:,})"))
    for note in evaluation.summary["notes"]:
        say(printable(note))
    if MISTAKES in evaluation.manifest.files:
        say(f"Worst mistakes: {evaluation.folder / MISTAKES}")


@cache
@torch.inference_mode()
def _seconds_per_image(backbone: str, size: str, device_name: str | None) -> float:
    device = select_device(device_name)
    blueprint = Blueprint.parse({"backbone": backbone, "size": size, "classes": ("a", "b")})
    network = build_network(blueprint)
    place(network, device).eval()
    fuse(network)
    images = torch.rand(inference_batch_size(blueprint.size, device, network), 3, *blueprint.size, device=device)
    for _ in range(2):  # the first pass warms up
        started = time.perf_counter()
        network(images)
        synchronize(device)
    return (time.perf_counter() - started) / len(images)
