"""Finding the files that a table names."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from sdg.datasets.formats.folder import Files, Parts, images_in, list_files
from sdg.datasets.formats.split_names import split_and_rest
from sdg.datasets.prepared import Split
from sdg.errors import UserError, listed

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # which Label Studio puts before a file's own name


class Finder:
    """Looks among `images`. Without them, a path may lead anywhere, and a name is looked for under `folder`."""

    def __init__(self, folder: Path, images: Files | None = None) -> None:
        self.folder, self.given = folder, images

    @cached_property
    def images(self) -> Files:
        return images_in(list_files(self.folder)) if self.given is None else self.given

    def base(self, table: Path, cells: Sequence[str]) -> Path | None:
        """The table's folder or the one above, if the paths start there."""
        exists = os.path.isfile if self.given is None else lambda path: os.path.normpath(path) in self.images
        folder = table.absolute().parent
        return next((base for base in (folder, folder.parent) if any(exists(base / cell) for cell in cells)), None)

    def finds_any(self, table: Path, cells: Sequence[str]) -> bool:
        return bool(self.base(table, cells)) or any(map(self._named, cells))

    def by_name(self, table: Path, cell: str, split: Split | None, folders: Parts, where: str) -> str | None:
        """The one image of that name, with or without its suffix. `split` and `folders` may decide between several."""
        found, written = self._named(cell), _written_parts(cell)
        preferences: list[Callable[[str], int]] = [
            lambda path: _shared_ending(self.images[path][:-1], written[:-1]),
            lambda path: path.startswith(f"{table.absolute().parent}{os.sep}"),
            lambda path: any(split_and_rest(name)[0] == (split or Split.TRAIN) for name in self.images[path][:-1]),
            lambda path: len(set(folders).intersection(self.images[path][:-1])),
        ]
        for preference in preferences:
            if len(found) > 1:
                best = max(map(preference, found))
                found = [path for path in found if preference(path) == best]
        if not all(filecmp.cmp(found[0], other, shallow=False) for other in found[1:]):
            places = listed("/".join(self.images[path]) for path in found)
            raise UserError(f"'{cell}' on {where} may be any of {places}. Write its path, or move the others away.")
        return found[0] if found else None

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path, parts in self.images.items():
            name = _key(parts[-1])
            index[name].append(path)
            index[name.rpartition(".")[0]].append(path)
        return index

    def _named(self, cell: str) -> list[str]:
        name = _key(_written_parts(cell)[-1])
        spellings = (_key(cell.rpartition("/")[2]), name, _UPLOAD_PREFIX.sub("", name))
        return next((self._index[spelling] for spelling in spellings if spelling in self._index), [])


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _written_parts(cell: str) -> Parts:
    """A URL may have its path after `?d=`, or a signature after it."""
    return tuple(unquote(cell.rpartition("?d=")[2].partition("?")[0]).split("/"))


def _shared_ending(first: Parts, second: Parts) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first[::-1], second[::-1], strict=False))))
