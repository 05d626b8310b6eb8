"""What a classifier's held-out source images give it: its calibration and its review."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sdg.artifacts.draft import Draft
from sdg.core.data.bank import Rows
from sdg.core.data.sources import Sources
from sdg.core.method import Method
from sdg.core.networks.familiarity import Familiarity, junk_images
from sdg.core.networks.network import Network
from sdg.datasets.decode import Pixels
from sdg.datasets.prepared import Dataset
from sdg.display.review import write_review
from sdg.display.text import printable
from sdg.models.calibration import fit_temperature
from sdg.models.file import inferring

CALIBRATION_IMAGES = 5000  # plenty for one number
FEWEST_OF_A_KIND = 16  # images for the mean of a class in a domain, if it has that many
# A fine-tuned network is mostly wrong far from its sources, so only an image as near as theirs is wholly familiar.
REACH = 1.0


@inferring()
def calibrate_and_review(
    draft: Draft, method: Method, sources: Sources, dataset: Dataset, has_features: bool, findings: Sequence[str]
) -> float:
    """Gives the temperature of a fine-tuned model, and its familiarity if it has features. In evaluation mode."""
    model, rows = method.scored_model, sources.validation
    if not sources.classes:
        return 1.0
    features, logits = _outputs(method, rows, has_features)
    temperature, stride = 1.0, max(1, math.ceil(len(rows) / CALIBRATION_IMAGES))
    if len(rows):
        temperature = fit_temperature(logits[::stride], torch.from_numpy(_labels(sources, rows[::stride])))
    logits = logits / temperature
    if has_features and isinstance(model, Network):
        trained, _ = typical_rows(sources, sources.train, most=0)
        typical = torch.cat([_outputs(method, trained, True)[0], features[::stride]])
        kinds = _kinds(sources, np.concatenate([trained, rows[::stride]]))
        junk = model.features(junk_images(model.blueprint.size).to(sources.bank.device)).cpu()
        model.familiarity = Familiarity.fit(typical, torch.from_numpy(kinds), junk, REACH, learnt=len(trained))
        logits = model.familiarity(logits, features) if len(rows) else logits
    is_labelled = sources.is_labelled(rows)
    held_out = [(rows[is_labelled], logits[torch.from_numpy(is_labelled)])] if is_labelled.any() else []
    review(draft, sources, dataset, held_out, "held-out source images", findings)
    return temperature


def typical_rows(sources: Sources, rows: Rows, most: int) -> tuple[Rows, Tensor]:
    """About `most` of the rows, but some of each class in each domain, and a number for each one's class and domain."""
    rows = np.random.default_rng(0).permutation(rows)
    rank_in_kind = pd.Series(rows).groupby(_kinds(sources, rows)).cumcount().to_numpy()
    rows = np.sort(rows[(rank_in_kind < FEWEST_OF_A_KIND) | (np.arange(len(rows)) < most)])
    return rows, torch.from_numpy(_kinds(sources, rows))


def review(
    draft: Draft,
    sources: Sources,
    dataset: Dataset,
    held_out: Iterable[tuple[Rows, Tensor]],
    how: str,
    findings: Sequence[str] = (),
) -> None:
    """From rows of the bank with their calibrated logits, a part at a time."""
    bank, classes = sources.bank, np.array(sources.classes, object)
    files = [name for domain in sources.names for name in dataset.file_names(domain)]
    parts = []
    for rows, logits in held_out:
        probabilities, labels = logits.float().softmax(1).numpy(), _labels(sources, rows)
        part = {
            "domain": [sources.names[number] for number in bank.domains[rows]],
            "file": [printable(files[row]) for row in rows],
            "label": classes[labels],
            "predicted": classes[probabilities.argmax(1)],
            "confidence": probabilities.max(1),
            "label_confidence": probabilities[np.arange(len(rows)), labels],
        }
        parts.append(pd.DataFrame(part, index=rows))
    if not parts:
        return
    predictions = pd.concat(parts).sort_index()

    def pixels_at(position: int) -> Pixels:
        return bank.gather(predictions.index.to_numpy()[[position]]).images[0].cpu().numpy()

    write_review(draft, predictions, pixels_at, how, findings)


def _outputs(method: Method, rows: Rows, has_features: bool) -> tuple[Tensor, Tensor]:
    """Features and logits, on the CPU."""
    model, features, logits = method.scored_model, [], []
    for batch in method.sources.bank.batches(rows, model):
        if has_features and isinstance(model, Network):
            features.append(model.features(batch.images))
            logits.append(model.decide(batch.images, features[-1]))
        else:
            logits.append(model(batch.images))
    return torch.cat(features or [torch.empty(0)]).cpu(), torch.cat(logits or [torch.empty(0)]).cpu()


def _labels(sources: Sources, rows: Rows) -> Rows:
    return sources.bank.labels.take(rows, sources.bank.device).cpu().numpy()


def _kinds(sources: Sources, rows: Rows) -> Rows:
    return _labels(sources, rows) * (sources.bank.domains.max() + 1) + sources.bank.domains[rows]
