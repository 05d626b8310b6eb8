"""Parquet and Arrow tables as Hugging Face writes them, which may hold the images themselves."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sdg.datasets.formats.headings import LABEL, PATH, heading_key
from sdg.datasets.formats.table import Table, as_cell
from sdg.errors import UserError, listed


def has_image_column(path: Path) -> bool:
    with _opened(path) as (schema, _):
        return any(_is_bytes(field.type) for field in schema)


def read_parquet(path: Path, scratch: Path, image_heading: str | None, classes: Sequence[str] = ()) -> Table:
    """Images go to files in `scratch`, so memory stays flat. `classes` names numbered labels if the file does not."""
    with _opened(path) as (schema, batches):
        names = {name: classes for name in schema.names if name in LABEL[0]} | _value_names(schema)
        packed = [field.name for field in schema if _is_bytes(field.type)]
        image = _image_heading(path, packed, image_heading)
        headings = [name for name in schema.names if name == image or name not in packed]
        table = Table(path, headings, {}, "row", headings.index(image) if image else None)
        folder = Path(tempfile.mkdtemp(dir=scratch)) if image else scratch
        for number, row in enumerate(row for batch in batches for row in batch.select(headings).to_pylist()):
            if image:
                stored = row[image] if isinstance(row[image], dict) else {"bytes": row[image]}
                if not isinstance(stored.get("bytes"), bytes):
                    raise UserError(f"There are no image bytes in {table.where(number)}. For paths, use a CSV.")
                (folder / str(number)).write_bytes(stored["bytes"])
                table.copies[number] = str(folder / str(number))
                row[image] = PurePosixPath(stored.get("path") or f"row{number}").name
            table.rows[number] = [_cell(row[name], names.get(name, ()), name, table, number) for name in headings]
    return table


@contextmanager
def _opened(path: Path) -> Iterator[tuple[pa.Schema, Iterable[pa.RecordBatch]]]:
    try:
        if path.suffix.lower() == ".arrow":
            with pa.OSFile(str(path)) as file, pa.ipc.open_stream(file) as stream:
                yield stream.schema, stream
        else:
            with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
                yield file.schema_arrow, file.iter_batches(batch_size=64)
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a whole {path.suffix[1:].lower()} file: {error}") from None


def _is_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _image_heading(path: Path, packed: list[str], given: str | None) -> str | None:
    wanted = {heading_key(given)} if given else set.union(*PATH)
    named = [name for name in packed if heading_key(name) in wanted] or packed
    if len(named) > 1:
        raise UserError(f"Several columns of {path} hold images: {listed(named)}. Prepare with --set path_column=NAME.")
    return named[0] if named else None


def _cell(value: Any, names: Sequence[str], heading: str, table: Table, row: int) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not names or not isinstance(value, int):
        return as_cell(value)
    if not -1 <= value < len(names):
        raise UserError(f"There is no valid {heading} in {table.where(row)}: it holds {value!r}.")
    return "" if value == -1 else names[value]


def _value_names(schema: pa.Schema) -> dict[str, Sequence[str]]:
    """The names of the numbers in each column that has them."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    features = {name: found.get("feature", found) for name, found in features.items() if isinstance(found, dict)}
    return {name: feature["names"] for name, feature in features.items() if "names" in feature}
