"""Parquet files as Hugging Face writes them: `image` (bytes and path), `label`, and optionally `domain`."""

import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from sdg.errors import UserError, listed
from sdg.stages.sources.sample import Sample


def read_parquet(path: Path, scratch: Path, only_domain: str, classes: Sequence[str] = ()) -> list[Sample]:
    """Images go to files in `scratch`, so memory stays flat. `classes` names numbered labels if the file does not."""
    samples: list[Sample] = []
    try:
        file = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        schema = file.schema_arrow
        if not {"image", "label"} <= set(schema.names):
            raise UserError(f"{path} needs the columns image and label. It has: {listed(schema.names)}.")
        names = _class_names(schema) or classes
        for batch in file.iter_batches(batch_size=64):
            for row in batch.to_pylist():
                number, label = len(samples), row["label"]
                image = row["image"] if isinstance(row["image"], dict) else {"bytes": row["image"]}
                numbered = names and isinstance(label, int)
                if not image["bytes"] or label is None or (numbered and not 0 <= label < len(names)):
                    raise UserError(f"Row {number} of {path} has no image or no valid label.")
                copy = scratch / str(number)
                copy.write_bytes(image["bytes"])
                name = PurePosixPath(image.get("path") or f"row{number}").name
                domain = str(row.get("domain", only_domain))
                samples.append(Sample(domain, names[label] if numbered else str(label), name, str(copy)))
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a whole parquet file: {error}") from None
    return samples


def _class_names(schema: pa.Schema) -> list[str]:
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return described.get("info", {}).get("features", {}).get("label", {}).get("names", [])
