"""The unlabelled images that a student is given, as they are kept under the root."""

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import UNLABELLED_IMAGES
from sdg.artifacts.store import Store
from sdg.datasets.prepared import Dataset
from sdg.datasets.rescaled import in_range
from sdg.datasets.value_range import Range

DOMAIN = "unlabelled"  # their only one


def find_unlabelled(store: Store, artifact_id: str) -> Artifact | None:
    return next((each for each in store.finished(UNLABELLED_IMAGES.name) if each.id == artifact_id), None)


def open_unlabelled(artifact: Artifact, value_range: Range | None) -> Dataset:
    """As a model with this range sees them."""
    return in_range(Dataset.of(artifact), [DOMAIN], value_range)
