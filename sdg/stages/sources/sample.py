from dataclasses import dataclass

from sdg.stages.datasets import Split
from sdg.stages.decode import Pixels

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "crossval", "dev"), Split.VALIDATION),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}


@dataclass(slots=True)
class Sample:
    """One labelled picture, not yet decoded."""

    domain: str
    label: str
    name: str  # what tells it from the others of its domain and class, usually the file's name
    image: str | Pixels  # a file's path, or pixels as (H, W) or (H, W, 3)
    splits: Split = Split.TRAIN
    group: str | None = None  # pictures of one group stay on one side of the validation split
    digest: bytes = b""  # of the file or the pixels; filled in by `prepare-data`

    @property
    def title(self) -> str:
        return f"{self.domain}/{self.label}/{self.name}"
