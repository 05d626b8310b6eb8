"""Where an export goes, and which files it may replace."""

from pathlib import Path

from sdg.artifacts.files import file_digest
from sdg.artifacts.kinds import MODEL
from sdg.artifacts.output import OutputKind, opens_with
from sdg.artifacts.store import is_artifact


def default_name(file: Path) -> str:
    """A run's name holds its id. Any other name gets the file's digest, so that no two models share one."""
    folder = file.resolve().parent
    if file.name == MODEL and is_artifact(folder):
        return folder.name
    return f"{folder.name if file.name == MODEL else file.stem}-{file_digest(file)[:10]}"


def _is_export(path: Path) -> bool:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        proto = onnx.load(path, "protobuf", load_external_data=False)
    except DecodeError:
        return False
    # Tools that rework a graph, such as a quantizer, keep its metadata and name themselves as the producer.
    return proto.producer_name == "pytorch" and {"classes", "fit"} <= {entry.key for entry in proto.metadata_props}


EXPORT = OutputKind("an ONNX file", _is_export)
METADATA = OutputKind("an export's metadata", opens_with(r'\{\s*"size": "[\dx]+",\s*"prepared_size": '))
