"""Accuracy by domain and by class, and every prediction."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from sdg.artifacts.draft import Draft
from sdg.core.networks.network import Network
from sdg.errors import UserError, listed
from sdg.stages.banks import load_bank
from sdg.stages.datasets import Dataset, class_key, scored_rows
from sdg.stages.progress import track
from sdg.stages.spreadsheet import to_csv


def score_classifier(draft: Draft, network: Network, dataset: Dataset, targets: Sequence[str]) -> list[dict[str, Any]]:
    truths = {domain: _true_labels(network, dataset, domain) for domain in targets}
    with track("scoring", sum(map(len, truths.values()))) as advance:
        frame = pd.concat(_predict(network, dataset, domain, truths[domain], advance) for domain in targets)
    draft.write("predictions.csv", to_csv(frame))

    hits = frame.assign(hit=100.0 * (frame["label"] == frame["predicted"]))
    by_class = hits.groupby(["domain", "label"])["hit"].agg(accuracy="mean", n="size")
    draft.write("classes.csv", to_csv(by_class.reset_index()))
    return [
        {"target": domain, "metric": "accuracy", "value": float(part.mean()), "n": len(part)}
        for domain, part in hits.groupby("domain", sort=False)["hit"]
    ]


def _true_labels(network: Network, dataset: Dataset, domain: str) -> list[str]:
    """Each scored image's class in the model's own spelling. Classes are matched by name, never by number."""
    index = dataset.index(domain)
    labels = index["labels"][scored_rows(index["splits"])]
    known = {class_key(name): name for name in network.blueprint.classes}
    names = {label: dataset.classes[label] for label in np.unique(labels).tolist()}
    if strangers := [name for name in names.values() if class_key(name) not in known]:
        raise UserError(f"The domain '{domain}' has classes that the model was not trained on: {listed(strangers)}.")
    spelt = {label: known[class_key(name)] for label, name in names.items()}
    return [spelt[label] for label in labels.tolist()]


@torch.inference_mode()
def _predict(
    network: Network, dataset: Dataset, domain: str, labels: list[str], advance: Callable[[int], None]
) -> pd.DataFrame:
    bank = load_bank(dataset, [domain], network.blueprint.size, network.mean.device)
    rows, best = scored_rows(dataset.index(domain)["splits"]), []
    for batch in bank.batches(rows):
        best.append(network(batch.images).softmax(1).max(1))
        advance(len(batch))
    confidence, predicted = (torch.cat(column).tolist() for column in zip(*best, strict=True))
    names = dataset.file_names(domain)
    return pd.DataFrame(
        {
            "domain": domain,
            "file": [names[row] for row in rows],
            "label": labels,
            "predicted": [network.blueprint.classes[number] for number in predicted],
            "confidence": np.round(confidence, 6),
        }
    )
