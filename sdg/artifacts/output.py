"""The one way to write a file that is not part of an artifact, such as a report or an export."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sdg.artifacts.files import write_atomically
from sdg.artifacts.store import is_artifact
from sdg.errors import UserError

OPENING_LENGTH = 4096


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that a command writes, and so may replace."""

    name: str  # as in "a CSV report"
    recognises: Callable[[Path], bool]  # by its content, and also as earlier versions wrote it

    def check(self, path: Path) -> None:
        """Refuses a path that `write` would refuse, so that a command can do so before its work."""
        check_outside_artifacts(path)
        if path.is_file():
            if path.stat().st_size and not self.recognises(path):
                raise UserError(f"{path} exists, and is not {self.name} that sdg wrote. Move it, or use another name.")
        elif path.exists() or _target(path).is_symlink():
            what = "a folder" if path.is_dir() else "a device, a pipe or a loop of links"
            raise UserError(f"{path} is {what}, where a file is to be written. Use another name.")

    def write(self, path: Path, content: bytes | str) -> None:
        self.check(path)
        target = _target(path)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot create the folder {target.parent}: {error.strerror}. Use another name.") from None
        write_atomically(target, content)


def opens_with(pattern: str) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        with path.open(encoding="utf-8", errors="replace") as file:
            return bool(re.match(pattern, file.read(OPENING_LENGTH)))

    return recognises


def check_outside_artifacts(path: Path) -> None:
    target = _target(path)
    if folder := next(filter(is_artifact, (target, *target.parents)), None):
        raise UserError(f"{path} leads into the artifact {folder}, which must stay as it is. Write somewhere else.")


def _target(path: Path) -> Path:
    """Where the links lead. `Path.resolve` would raise on a loop."""
    return Path(os.path.realpath(path))
