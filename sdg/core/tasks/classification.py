from torch import Tensor
from torch.nn import functional as F

from sdg.core.tasks.task import Task


class Classification(Task):
    criterion = "accuracy"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(outputs.float(), labels)

    def scores(self, outputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {
            "accuracy": (outputs.argmax(1) == labels) * 100.0,
            "loss": F.cross_entropy(outputs.float(), labels, reduction="none"),
        }
