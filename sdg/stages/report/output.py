"""The files and folders that --output names."""

from pathlib import Path

from sdg.artifacts.files import write_atomically
from sdg.errors import UserError


def write_output(path: Path, content: bytes | str) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. --output takes the name of a file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create the folder {path.parent}: {error.strerror}. Choose another --output.") from None
    write_atomically(path, content)
