"""The seven depth metrics by domain and by image, and a sheet of predicted maps."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from sdg.artifacts.draft import Draft
from sdg.artifacts.kinds import DEPTH_MAPS, IMAGE_SCORES, Measurement
from sdg.core.data.bank import to_pixels
from sdg.core.networks.network import Network
from sdg.core.tasks.depth import depth_metrics
from sdg.datasets.decode import Pixels
from sdg.datasets.prepared import Dataset
from sdg.display.progress import track
from sdg.display.sheets import sheet
from sdg.display.spreadsheet import to_csv
from sdg.errors import UserError
from sdg.stages.evaluate.targets import Target

NEAREST = 0.001  # metres
# Top, bottom, left and right, as shares of the truth's height and width.
CROPS = {"eigen": (0.40810811, 0.99189189, 0.03594771, 0.96405229), "none": (0, 1, 0, 1)}
DRAWN = 4  # images of each domain in the sheet


@torch.inference_mode()
def score_depth(draft: Draft, network: Network, dataset: Dataset, targets: Sequence[Target]) -> list[Measurement]:
    crop, cap = dataset.depth["crop"], dataset.depth["cap"]
    scores: list[Measurement] = []
    tables, images = [], []
    with track("scoring", sum(len(target.rows) for target in targets)) as advance:
        for target in targets:
            domain, rows, names = target.name, target.rows, target.files
            drawn, by_file = rows[:: max(1, len(rows) // DRAWN)][:DRAWN], []
            for row, image, predicted in _predict(network, target):
                truth = torch.tensor(dataset.ground_truth(domain, row), device=predicted.device)
                if metrics := score_map(predicted, truth, crop, cap):
                    by_file.append({"domain": domain, "file": names[row], **metrics})
                if row in drawn:
                    images.append((domain, [to_pixels(image), *_colour(predicted, truth, cap)]))
                advance(1)
            if not by_file:
                raise UserError(
                    f"The domain '{domain}' has no measured depth between {NEAREST} and {cap:g} m. "
                    "Check the unit that its depth maps were prepared with."
                )
            table = pd.DataFrame(by_file)
            tables.append(table)
            means = table.mean(numeric_only=True).items()
            scores += [
                {"target": domain, "metric": str(name), "value": value, "n": len(table)} for name, value in means
            ]

    draft.write(IMAGE_SCORES, to_csv(pd.concat(tables)))
    draft.write(DEPTH_MAPS, sheet(images, ("image", "predicted", "truth")))
    return scores


def scoring_protocol(dataset: Dataset, targets: Sequence[str]) -> dict[str, Any]:
    return {
        "crop": dataset.depth["crop"],
        "caps": [NEAREST, dataset.depth["cap"]],
        "scaling": "none",
        "ground_truth": {domain: dataset.depth["ground_truth"][domain] for domain in targets},
    }


def score_map(predicted: Tensor, truth: Tensor, crop: str, cap: float) -> dict[str, float]:
    """One (H, W) prediction against a truth of any size. Empty if none of the truth's pixels counts."""
    height, width = truth.shape
    top, bottom, left, right = CROPS[crop]
    box = (..., slice(int(top * height), int(bottom * height)), slice(int(left * width), int(right * width)))
    resized = F.interpolate(predicted[None, None], (height, width), mode="bilinear").clamp(NEAREST, cap)
    counted = truth.where((truth > NEAREST) & (truth < cap), 0)[None, None]
    return {name: value.item() for name, value in depth_metrics(resized[box], counted[box]).items() if len(value)}


def _predict(network: Network, target: Target) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Each row with its image and its (H, W) metres."""
    for batch in target.bank.batches(target.rows, network):
        yield from zip(batch.rows.tolist(), batch.images, network(batch.images)[:, 0], strict=True)


def _colour(predicted: Tensor, truth: Tensor, cap: float) -> list[Pixels]:
    """Both maps on one logarithmic scale: near is bright, and what was not measured is grey."""
    from matplotlib import colormaps

    # Shrunk by keeping the nearest point of each cell, so that sparse LiDAR stays visible.
    shrunk = 1 / F.adaptive_max_pool2d((1 / truth).where(truth > 0, 0)[None], list(predicted.shape))[0]
    maps = torch.stack([predicted, shrunk]).cpu().numpy()
    known, logs = np.isfinite(maps), np.log(maps.clip(NEAREST, cap))
    near, far = logs[known].min(), logs[known].max()
    colours = colormaps["magma"]((far - logs) / max(far - near, 1e-6), bytes=True)[..., :3]
    return list(np.where(known[..., None], colours, np.uint8(96)))
