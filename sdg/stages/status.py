"""`status`: every artifact under a root, and how far along it is."""

import json
from pathlib import Path

from sdg.artifacts.draft import CHECKPOINT, LOG, is_being_written
from sdg.artifacts.store import Store, finished_at
from sdg.errors import UserError
from sdg.stages.columns import columns


def status(store: Store) -> str:
    rows = [(*state_of(folder), folder) for folder in store.folders()]
    if not rows:
        return f"There is nothing under {store.root} yet. Start with `sdg prepare-data`, or try `sdg sweep demo`."
    return columns([("STATE", "DETAIL", "FOLDER"), *rows])


def state_of(folder: Path) -> tuple[str, str]:
    try:
        artifact = finished_at(folder)
    except UserError:
        return "damaged", "`sdg inspect` says how"
    if artifact:
        return "finished", f"{sum(file['bytes'] for file in artifact.manifest.files.values()) / 1e6:,.1f} MB"
    return "running" if is_being_written(folder) else "interrupted", _saved_step(folder)


def _saved_step(folder: Path) -> str:
    if not (folder / CHECKPOINT).exists():
        return "no checkpoint"
    rows = (folder / LOG).read_text().splitlines() if (folder / LOG).exists() else []
    return f"saved past step {json.loads(rows[-1])['step']}" if rows else "saved"
