"""Benchmark files from their makers' servers, kept in the user's cache."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from sdg.display.progress import say, track
from sdg.errors import UserError

INSTEAD = "Give a local copy with --from PATH (DATA=PATH for make)."
MEBIBYTE = 2**20


def download_all(name: str, checksums: Mapping[str, str | None]) -> Path:
    """The folder that holds the file at each URL, checked against its MD5 where one is published."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sdg" / name
    folder.mkdir(parents=True, exist_ok=True)
    for url, checksum in checksums.items():
        if not (path := folder / url.rpartition("/")[2]).exists():
            say(f"Downloading {url} to {folder}")
            _download(url, path, checksum)
    return folder


def _download(url: str, path: Path, checksum: str | None) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    partial, digest = path.with_name(f".{path.name}.{os.getpid()}"), hashlib.md5(usedforsecurity=False)
    try:
        with urlopen(url, timeout=30) as response, partial.open("wb") as file:
            with track(f"{path.name}, MiB", -(-(response.length or 1) // MEBIBYTE)) as advance:
                while chunk := response.read(MEBIBYTE):
                    file.write(chunk)
                    digest.update(chunk)
                    advance()
            if response.length:
                raise HTTPException("it was cut short")
            if response.headers.get_content_type() == "text/html":
                raise HTTPException("the server sent a web page")
        if checksum and digest.hexdigest() != checksum:
            raise HTTPException("its MD5 is not the published one")
        partial.replace(path)
    except (OSError, HTTPException) as error:
        raise UserError(f"Cannot download {url} ({error}). {INSTEAD}") from None
    finally:
        partial.unlink(missing_ok=True)
