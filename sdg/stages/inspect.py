"""`inspect`: one artifact's settings, lineage and tensors, after checking every digest."""

from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.manifest import MANIFEST, dump_yaml
from sdg.artifacts.store import Store, StrPath
from sdg.artifacts.tensors import read_header


def inspect(store: Store, reference: StrPath) -> str:
    """The description, as YAML."""
    artifact = store.open(reference)
    artifact.verify()
    recipe, manifest = artifact.recipe, artifact.manifest
    return dump_yaml(
        {
            "folder": str(artifact.folder),
            "kind": recipe.kind,
            "id": artifact.id,
            "revision": recipe.revision,
            "settings": recipe.settings,
            "data": recipe.data,
            "lineage": _lineage(store, artifact),
            "summary": manifest.summary,
            "record": manifest.record,
            "files": {name: _describe_file(artifact, name) for name in manifest.files},
        }
    )


def _lineage(store: Store, artifact: Artifact) -> dict[str, Any]:
    dataset = artifact.manifest.record.get("dataset")
    lineage: dict[str, Any] = {}
    for role, parent_id in (artifact.recipe.inputs | ({"dataset": dataset} if dataset else {})).items():
        folder = store.locate(parent_id)
        if folder is None or not (folder / MANIFEST).exists():
            lineage[role] = f"{parent_id} (not under {store.root})"
        else:
            parents = _lineage(store, Artifact(folder))
            lineage[role] = {"folder": str(folder), **parents} if parents else str(folder)
    return lineage


def _describe_file(artifact: Artifact, name: str) -> dict[str, Any]:
    description = {"bytes": artifact.manifest.files[name]["bytes"], "sha256": "checked"}
    if name.endswith(".safetensors"):
        _, entries = read_header(artifact.folder / name)
        description["tensors"] = {key: f"{entry['dtype']} {entry['shape']}" for key, entry in sorted(entries.items())}
    return description
