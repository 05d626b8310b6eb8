"""Digests, and writes that either complete or leave the old file untouched."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from sdg.errors import SdgError

PARTIAL_SUFFIX = ".partial"


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def write_atomically(path: Path, content: bytes | str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise SdgError(f"Cannot write {path}: {error.strerror}. Finished work is intact.") from None
    finally:
        partial.unlink(missing_ok=True)
