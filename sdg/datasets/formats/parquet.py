"""Parquet files as Hugging Face writes them: `image` and `label`, and optionally `domain`, `group` and `split`."""

import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sdg.datasets.prepared import Split
from sdg.datasets.sample import Sample, parse_split
from sdg.errors import UserError, listed

_TEXT = {"label", "domain", "split"}


def read_parquet(
    path: Path, scratch: Path, only_domain: str, classes: Sequence[str] = (), split: Split = Split.TRAIN
) -> list[Sample]:
    """Images go to files in `scratch`, so memory stays flat. `classes` names numbered labels if the file does not."""
    samples: list[Sample] = []
    try:
        file = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        schema = file.schema_arrow
        column = "img" if "img" in schema.names else "image"
        if not {column, "label"} <= set(schema.names):
            raise UserError(f"{path} needs the columns image and label. It has: {listed(schema.names)}.")
        names = {"label": classes} | _value_names(schema)
        for batch in file.iter_batches(batch_size=64):
            for row in batch.to_pylist():
                where = f"row {len(samples)} of {path}"
                image = row[column] if isinstance(row[column], dict) else {"bytes": row[column]}
                if not isinstance(image.get("bytes"), bytes):
                    raise UserError(f"There are no image bytes in {where}. For paths to images, use a CSV.")
                copy = scratch / str(len(samples))
                copy.write_bytes(image["bytes"])
                text = {key: _text(row[key], names.get(key, ()), key, where) for key in row.keys() & _TEXT}
                sample = Sample(text.get("domain", only_domain), text["label"], f"row{len(samples)}", str(copy))
                sample.name = PurePosixPath(image.get("path") or sample.name).name
                sample.splits = parse_split(text["split"], where) if "split" in text else split
                sample.group = None if row.get("group") in (None, "") else str(row["group"])
                samples.append(sample)
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a whole parquet file: {error}") from None
    return samples


def _text(value: Any, names: Sequence[str], column: str, where: str) -> str:
    if names and isinstance(value, int):
        if 0 <= value < len(names):
            return names[value]
    elif isinstance(value, str | int | float) and value != "":
        return str(value)
    raise UserError(f"There is no valid {column} in {where}: it holds {value!r}.")


def _value_names(schema: pa.Schema) -> dict[str, Sequence[str]]:
    """The names of the numbers in each column that has them."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return {column: feature["names"] for column, feature in features.items() if "names" in feature}
