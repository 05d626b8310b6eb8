"""A manifest remakes its artifact only from the same images and the same starting weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sdg.artifacts.files import file_digest
from sdg.artifacts.manifest import Manifest
from sdg.errors import UserError, listed
from sdg.jobs.config import values_of
from sdg.jobs.training_data import TrainingData
from sdg.models.translator import generator_files
from sdg.models.weights import BY_CONTENT, hub_file, without_download


def check_replay(manifest: Manifest, values: Mapping[str, Any], data: TrainingData) -> None:
    """Refuses what has changed, unless `values` changes it on purpose."""
    kept = {name: value for name, value in values_of(manifest).items() if values.get(name) == value}
    if "dataset" in kept:
        _check_images(manifest, data)
    for name, value in kept.items():
        if _has_changed(manifest, name, value):
            raise UserError(
                f"{manifest.id} started from other weights than those now in {value}. Restore them, or name the "
                f"ones to use with --set {name}=PATH."
            )


def _check_images(manifest: Manifest, data: TrainingData) -> None:
    now = data.fingerprints
    if changed := [name for name, seen in manifest.recipe.data.items() if now.get(name, seen) != seen]:
        raise UserError(
            f"{manifest.id} was made from other images in {listed(changed)} than {data.dataset.name} has now, or from "
            f"ones prepared otherwise. Replay it with --dataset {manifest.record.get('dataset', 'VERSION')}, or use "
            f"its settings on the current version with --dataset {data.dataset.artifact.id}."
        )


def _has_changed(manifest: Manifest, name: str, value: Any) -> bool:
    settings, downloaded = manifest.recipe.settings, manifest.record.get("weights", {})
    if name == "generators":
        return list(map(file_digest, generator_files(Path(value), tuple(settings["source"])))) != settings["imported"]
    if name in downloaded:
        return file_digest(hub_file(value, without_download(name))) != downloaded[name]
    is_file = str(settings.get(name)).startswith(BY_CONTENT) and Path(value).is_file()
    return is_file and BY_CONTENT + file_digest(value) != settings[name]
