from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sdg.stages.sources.sample import Sample


@dataclass(frozen=True)
class Benchmark:
    """A data set that sdg knows by name."""

    description: str
    # From `--from` (None to download) and an empty scratch folder that lasts until the data is prepared.
    read: Callable[[Path | None, Path], list[Sample]]
    size: tuple[int, int]
    counts: Mapping[str, int]  # the images that each domain is scored on, when it is complete
    task: str = "classification"
    defaults: Mapping[str, Any] = field(default_factory=dict)  # training settings that suit the data
