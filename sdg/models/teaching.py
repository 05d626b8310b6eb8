"""What a model owes to teachers and to unlabelled images. Every model that is made from it inherits this."""

from collections.abc import Iterable
from pathlib import Path

from sdg.artifacts.kinds import Teaching
from sdg.artifacts.tensors import peek_metadata

TEACHING = "teaching"  # its key in a model file's metadata


def teaching_in(file: Path) -> Teaching | None:
    return (peek_metadata(file) or {}).get(TEACHING)


def combined(parts: Iterable[Teaching | None]) -> Teaching | None:
    if not (given := [part for part in parts if part]):
        return None
    return {
        "teachers": list(dict.fromkeys(name for part in given for name in part["teachers"])),
        "unlabelled": {artifact_id: count for part in given for artifact_id, count in part["unlabelled"].items()},
    }


def caveats(teaching: Teaching | None) -> list[str]:
    """What a reader of the model's scores must know."""
    if not teaching:
        return []
    lines = [f"Taught by {' and '.join(teaching['teachers'])}, so it knows more than its own backbone and data."]
    if count := sum(teaching["unlabelled"].values()):
        lines.append(f"Adapted to {count:,} unlabelled images, so these scores are of adaptation, not generalization.")
    return lines
