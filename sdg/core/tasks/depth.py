"""Metric depth from one image. Truths are (B, 1, H, W) metres, and 0 where nothing was measured."""

from torch import Tensor
from torch.nn import functional as F

from sdg.core.engine import processes
from sdg.core.tasks.task import Task

PIXELS = (1, 2, 3)


class Depth(Task):
    criterion = "delta1"

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The L1 distance of log depths over the measured pixels, summed over the estimates in `outputs`."""
        truth = _resized(labels, outputs)
        return _log_errors(outputs, truth).sum() / processes.mean((truth > 0).sum()).clamp_min(1)

    def scores(self, outputs: Tensor, labels: Tensor) -> dict[str, Tensor]:
        truth = _resized(labels, outputs)
        counts = (truth > 0).sum(PIXELS)
        metrics = depth_metrics(outputs, truth)
        loss = (_log_errors(outputs, truth).sum(PIXELS) / counts)[counts > 0]
        return {"delta1": metrics["delta1"], "abs_rel": metrics["abs_rel"], "loss": loss}


def depth_metrics(predicted: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """The seven metrics of Eigen et al. (2014), for each image that has a measured pixel."""
    measured = truth > 0
    counts = measured.sum(PIXELS)
    truth = truth.where(measured, 1)

    def mean(values: Tensor) -> Tensor:
        return (values.where(measured, 0).sum(PIXELS) / counts)[counts > 0]

    error, ratio = predicted - truth, (predicted / truth).maximum(truth / predicted)
    return {
        **{f"delta{power}": mean((ratio < 1.25**power).float()) for power in (1, 2, 3)},
        "abs_rel": mean(error.abs() / truth),
        "sq_rel": mean(error.square() / truth),
        "rmse": mean(error.square()).sqrt(),
        "rmse_log": mean(ratio.log().square()).sqrt(),
    }


def _resized(labels: Tensor, outputs: Tensor) -> Tensor:
    """By the nearest pixel, so that a missing measurement is never blended into a real one."""
    return F.interpolate(labels.float(), outputs.shape[2:], mode="nearest-exact")


def _log_errors(outputs: Tensor, truth: Tensor) -> Tensor:
    measured = truth > 0
    return (outputs.float().log() - truth.where(measured, 1).log()).abs() * measured
