"""Choosing the reader for whatever `--from` names."""

from collections.abc import Sequence
from pathlib import Path

from sdg.errors import UserError
from sdg.stages.sources.archive import ARCHIVE_SUFFIXES, unpack
from sdg.stages.sources.folder import read_folder
from sdg.stages.sources.sample import Sample


def read_files(path: Path, scratch: Path, classes: Sequence[str] = ()) -> list[Sample]:
    only_domain = path.resolve().name.partition(".")[0] or "images"
    if path.is_dir():
        return read_folder(path, only_domain)
    if path.suffix.lower() == ".parquet":
        from sdg.stages.sources.parquet import read_parquet

        return read_parquet(path, scratch, only_domain, classes)
    if path.name.lower().endswith(ARCHIVE_SUFFIXES):
        unpack(path, scratch)
        return read_folder(scratch, only_domain)
    raise UserError(f"--from takes a folder, a zip or tar archive, or a parquet file. {path} is none of these.")
