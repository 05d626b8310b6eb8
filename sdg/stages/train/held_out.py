"""One pass over a fine-tuned classifier's held-out source images, which calibrates it and makes its review."""

import math

import numpy as np
import pandas as pd
import torch

from sdg.artifacts.draft import Draft
from sdg.core.method import Method
from sdg.datasets.decode import Pixels
from sdg.datasets.prepared import Dataset
from sdg.display.review import write_review
from sdg.display.text import printable
from sdg.models.calibration import fit_temperature
from sdg.models.file import inferring

CALIBRATION_IMAGES = 5000  # plenty for one number


@inferring()
def calibrate_and_review(draft: Draft, method: Method, dataset: Dataset) -> float:
    """Gives the temperature. Called in evaluation mode."""
    sources, network = method.sources, method.scored_model
    bank, rows = sources.bank, sources.validation
    if not sources.classes or not len(rows):
        return 1.0
    parts = [(network(batch.images), batch.labels) for batch in bank.batches(rows, network)]
    logits, labels = (torch.cat(tensors).cpu() for tensors in zip(*parts, strict=True))
    stride = math.ceil(len(rows) / CALIBRATION_IMAGES)
    temperature = fit_temperature(logits[::stride], labels[::stride])

    def pixels_at(position: int) -> Pixels:
        return bank.gather(rows[[position]]).images[0].cpu().numpy()

    probabilities = (logits.float() / temperature).softmax(1).numpy()
    files = [name for domain in sources.names for name in dataset.file_names(domain)]
    predictions = {
        "domain": [sources.names[number] for number in bank.domains[rows]],
        "file": [printable(files[row]) for row in rows],
        "label": [sources.classes[number] for number in labels.tolist()],
        "predicted": [sources.classes[number] for number in probabilities.argmax(1)],
        "confidence": probabilities.max(1),
        "label_confidence": probabilities[np.arange(len(rows)), labels.numpy()],
    }
    write_review(draft, pd.DataFrame(predictions), pixels_at, "held-out source images")
    return temperature
