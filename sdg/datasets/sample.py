import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdg.datasets.decode import Pixels
from sdg.datasets.ground_truth import DepthFile
from sdg.datasets.prepared import Split, content_key
from sdg.errors import unknown

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "crossval", "dev"), Split.VALIDATION),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}
# As in train.zip, photo_train_kfold.txt and train-00000-of-00004.parquet.
_SPLIT_ENDING = re.compile(rf"(?:^|[_-])({'|'.join(SPLIT_NAMES)})(?:_kfold|[_-]\d[\w-]*)?(?:\.[\w.]+)?$", re.IGNORECASE)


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


def split_named_in(name: str) -> Split | None:
    match = _SPLIT_ENDING.search(name)
    return SPLIT_NAMES[match[1].lower()] if match else None


def without_split(name: str) -> str:
    return _SPLIT_ENDING.sub("", name)


def parse_split(text: str, where: str) -> Split:
    if text.lower() not in SPLIT_NAMES:
        raise unknown(f"split in {where}:", text, ("train", "val", "test"))
    return SPLIT_NAMES[text.lower()]
