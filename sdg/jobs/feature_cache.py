"""Features of a frozen backbone, kept by the key of each image or text so that none is computed twice.

The cache only grows. What is new is computed in parts, each an artifact, so an interrupted run loses little.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.kinds import CACHED_FEATURES, FEATURES, NoSummary
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.tensors import map_tensors, write_tensors
from sdg.core.data.bank import Rows
from sdg.display.progress import track
from sdg.errors import Paused
from sdg.jobs.job import Workspace

REVISION = 1
PART = 1024  # keys in one artifact

Keys = NDArray[np.int64]
# From positions among the keys that were asked for, to their features, a batch at a time.
Compute = Callable[[Rows], Iterator[Tensor]]


class FeatureCache:
    """`encoder` is all that decides a feature besides its input: the `backbone`, `weights`, `size` and `precision`."""

    def __init__(self, workspace: Workspace, encoder: Mapping[str, str], view: str) -> None:
        self.workspace, self.settings = workspace, {**encoder, "view": view}
        self.location = encoder["backbone"], view
        self._files: list[Path] = []
        self._keys = np.empty(0, np.int64)  # in rising order
        self._places = np.empty((0, 2), np.int64)  # of each key: its file's number, and its row there
        for part in reversed(workspace.finished(CACHED_FEATURES.name, *self.location)):
            if part.recipe.revision == REVISION and part.settings == self.settings:
                self._index(part)

    def fill(self, keys: Keys, compute: Compute, title: str) -> None:
        """Compute the features that are not there yet."""
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        missing = firsts[~np.isin(keys[firsts], self._keys)]
        with track(title, len(missing)) as advance:
            for start in range(0, len(missing), PART):
                if start and self.workspace.is_out_of_time:
                    raise Paused(f"{title}: saved {start:,} of {len(missing):,}. Run the same command to go on.")
                positions = missing[start : start + PART]
                digest = hashlib.sha256(keys[positions].data).hexdigest()
                recipe = Recipe(CACHED_FEATURES.name, REVISION, self.settings, {"keys": digest})
                folder = self.workspace.folder(recipe, *self.location, "part")
                make = partial(_write, keys[positions], compute(positions), advance)
                self._index(self.workspace.build(recipe, folder, make, wait=True))

    def take(self, keys: Keys) -> Tensor:
        """The features of keys that have been filled. No file stays mapped, so memory does not grow with the cache."""
        files, rows = self._places[np.searchsorted(self._keys, keys)].T
        parts = [map_tensors(self._files[file])["features"][rows[files == file]] for file in np.unique(files)]
        return torch.from_numpy(np.concatenate(parts)[files.argsort(kind="stable").argsort()])

    def _index(self, part: Artifact) -> None:
        keys = map_tensors(file := part.file(FEATURES))["keys"]
        places = np.stack([np.full(len(keys), len(self._files)), np.arange(len(keys))], 1)
        self._files.append(file)
        self._keys, firsts = np.unique(np.concatenate([self._keys, keys]), return_index=True)
        self._places = np.concatenate([self._places, places])[firsts]


def _write(keys: Keys, batches: Iterator[Tensor], advance: Callable[[int], None], draft: Draft) -> NoSummary:
    parts = []
    for features in batches:
        parts.append(features.float().cpu().numpy())
        advance(len(features))
    write_tensors(draft.folder / FEATURES, {"keys": keys, "features": np.concatenate(parts)})
    return {}
