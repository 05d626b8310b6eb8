"""Digests, and writes that either complete or leave the old file untouched."""

import errno
import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from sdg.errors import SdgError, UserError

PARTIAL = re.compile(r"\..+\.[0-9a-f]{8}\.partial")  # the name of a file while it is being written


def check_exists(path: Path, advice: str = "") -> None:
    """`Path.exists` would also say no where a folder on the way may not be read."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        raise UserError(f"{path} does not exist. {advice}".rstrip()) from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_file(path: Path) -> dict[str, Any]:
    """A file's entry in a manifest."""
    return {"bytes": path.stat().st_size, "sha256": file_digest(path)}


def value_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def write_atomically(path: Path, content: bytes | str) -> None:
    # Not the process id, which two machines or containers on one disk can share.
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise SdgError(f"Cannot write {path}: {error.strerror}. {advice_for(error)}") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def advice_for(error: OSError) -> str:
    fix = "Make room (`sdg clean` lists what can go)" if is_disk_full(error) else "Put that right"
    return f"Finished work is intact. {fix}, and run the same command again."
