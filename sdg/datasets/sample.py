from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdg.datasets.decode import Pixels
from sdg.datasets.ground_truth import DepthFile
from sdg.datasets.prepared import Split, content_key

NO_SPLIT = Split(0)  # of an image that is trained on only if no split holds it too
UNLABELLED = ("unlabeled", "unlabelled")  # as a folder or a column, it is no class


@dataclass(slots=True)
class Sample:
    """One image, not yet decoded. The images of a domain all have a label, or none has."""

    domain: str
    label: str | None  # None for an unlabelled image, and empty for depth
    name: str  # what tells it from the others of its domain and class, usually the file's name
    image: str | Pixels  # a file's path, or pixels as (H, W) or (H, W, 3)
    splits: Split = Split.TRAIN
    group: str | None = None  # images of one group stay on one side of the validation split
    depth: DepthFile | None = None
    digest: bytes = b""  # of the files or the pixels; filled in by `prepare-data`

    @property
    def file_name(self) -> str:
        return f"{self.label}/{self.name}" if self.label else self.name

    @property
    def title(self) -> str:
        return f"{self.domain}/{self.file_name}"


def group_keys(samples: Sequence[Sample]) -> NDArray[np.int64]:
    """Equal for the samples of one group, and 0 for those of none."""
    return np.fromiter((content_key(sample.group.encode()) if sample.group else 0 for sample in samples), np.int64)
