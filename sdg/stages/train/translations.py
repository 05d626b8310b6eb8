"""Giving a bank its translations: from a cache that each translator fills once, or computed live."""

import math
from collections.abc import Sequence

import torch

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.kinds import TRANSLATIONS, NoSummary
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.tensors import map_tensors, write_tensors
from sdg.core.data.bank import ShardedArray
from sdg.core.data.batching import inference_batch_size
from sdg.core.data.sources import Sources
from sdg.core.precision import autocast
from sdg.core.translation.translator import LiveTranslation, targets_of
from sdg.datasets.prepared import Dataset, shard_name
from sdg.datasets.rescaled import for_training
from sdg.display.progress import track
from sdg.jobs.job import Job
from sdg.jobs.training_data import TrainingData
from sdg.models.translator import load_translator, warn_of_flags

REVISION = 1


def attach_translations(sources: Sources, data: TrainingData, translators: Sequence[Artifact], live: bool) -> None:
    """Translation n of an image is into the n-th of the other sources."""
    bank, domains, numbers = sources.bank, data.domains, range(len(data.domains) - 1)
    for translator in translators:
        warn_of_flags(translator)
    if live:
        loaded = [load_translator(translator, bank.device) for translator in translators]
        routes = {direction: translator for translator in loaded for direction in translator.directions}
        bank.translations = [LiveTranslation(number, bank, domains, routes) for number in numbers]
        return
    shards = {}
    for translator in translators:
        # Other folds and seeds may be filling the same cache right now.
        cache = _plan_cache(data, translator, bank.device).run(wait=True)
        covered = tuple(translator.settings["source"])
        for source in covered:
            for target in targets_of(source, covered):
                paths = cache.files(_shard_names(data.dataset, covered, source, target))
                shards[source, target] = [map_tensors(path)["images"] for path in paths]
    bank.translations = [
        ShardedArray([shard for source in domains for shard in shards[source, targets_of(source, domains)[number]]])
        for number in numbers
    ]


def _shard_names(dataset: Dataset, covered: tuple[str, ...], source: str, target: str) -> list[str]:
    stem = f"from{covered.index(source)}-to{covered.index(target)}"
    return [shard_name(stem, number) for number in range(dataset.domains[source].shards)]


def _plan_cache(data: TrainingData, artifact: Artifact, device: torch.device) -> Job:
    dataset, covered = data.dataset, tuple(artifact.settings["source"])

    def make(draft: Draft) -> NoSummary:
        translator, seen = load_translator(artifact, device), for_training(dataset, covered)
        # The generators work at the size that they were trained at, which may be the larger.
        size = max(dataset.size, translator.blueprint.size, key=math.prod)
        chunk = inference_batch_size(size, device, translator, covered[0])
        total = sum(dataset.domains[source].images for source, _ in translator.directions)
        with track("translating", total) as advance, autocast("auto", device):
            for source, target in translator.directions:
                for name, shard in zip(
                    _shard_names(dataset, covered, source, target), seen.shards(source), strict=True
                ):
                    parts = torch.from_numpy(shard["images"]).split(chunk)
                    redrawn = torch.cat([translator.redraw(part.to(device), target).cpu() for part in parts])
                    write_tensors(draft.folder / name, {"images": redrawn.numpy()})
                    advance(len(redrawn))
        return {}

    settings = {"dataset": dataset.name, "source": list(covered)}
    recipe = Recipe(TRANSLATIONS.name, REVISION, settings, artifact.recipe.data, {"translator": artifact.id})
    return Job(data.workspace, recipe, (dataset.name, "+".join(covered), artifact.settings["translator"]), make)
