"""`status`: every artifact under a root, and how far along it is."""

from pathlib import Path

from sdg.artifacts.draft import CHECKPOINT, is_being_written, started_recipe
from sdg.artifacts.store import Store, finished_at
from sdg.artifacts.tensors import peek_metadata
from sdg.display.text import aligned, file_size
from sdg.errors import UserError


def status(store: Store) -> str:
    rows = [(*state_of(folder), folder) for folder in store.folders()]
    if not rows:
        return f"There is nothing under {store.root} yet. Start with `sdg prepare-data`, or try `sdg sweep demo`."
    return aligned([("STATE", "DETAIL", "FOLDER"), *rows])


def state_of(folder: Path) -> tuple[str, str]:
    try:
        artifact = finished_at(folder)
    except UserError:
        return "damaged", "`sdg inspect` says how"
    if artifact:
        return "finished", file_size(sum(file["bytes"] for file in artifact.manifest.files.values()))
    try:
        state = "running" if is_being_written(folder) else "interrupted"
    except OSError:  # a reader may not try another user's lock
        state = "unfinished"
    return state, saved_step(folder)


def saved_step(folder: Path) -> str:
    if not (folder / CHECKPOINT).exists():
        return "no checkpoint"
    saved, recipe = peek_metadata(folder / CHECKPOINT), started_recipe(folder)
    if not saved or "step" not in saved:
        return "damaged checkpoint"
    return f"saved at step {saved['step']}" + (f" of {recipe.settings['steps']}" if recipe else "")
