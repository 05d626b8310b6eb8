"""Words for a table's columns: what tells them apart, and how each was run."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sdg.settings import as_written

SELECTION_RULES = {
    "last": "the last step",
    "validation": "the step that scored best on source validation",
    "average": "the mean over the second half of training",
    "swad": "the SWAD mean, chosen by source validation loss",
}


def column_labels(configurations: Mapping[str, Mapping[str, Any]], departures: Mapping[str, Any]) -> dict[str, str]:
    """For each variant, its method and the settings in which it differs from other columns of that method."""
    labels = {}
    for variant, own in configurations.items():
        siblings = [other for other in configurations.values() if other["method"] == own["method"]]
        differing = [name for name, value in own.items() if any(other.get(name, value) != value for other in siblings)]
        # A setting at its default goes without saying, since the other columns name theirs.
        named = [name for name in differing if name in departures[variant] or not _is_setting(name, own[name])]
        details = ", ".join(f"{name}={as_written(own[name])}" for name in named)
        labels[variant] = f"{own['method']} ({details})" if details else own["method"]
    clashes = [label for label in labels.values() if list(labels.values()).count(label) > 1]
    return {variant: f"{label} [{variant}]" if label in clashes else label for variant, label in labels.items()}


def _is_setting(name: str, value: Any) -> bool:
    return name != "revision" and "." not in name and value != "searched"


def describe_column(label: str, scores: pd.DataFrame) -> str:
    configuration, departures = scores.iloc[0]["configuration"], scores.iloc[0]["departures"]
    stated = ("steps", "batch_size", "size", "selection", "cut", "seed", "backbone")
    parts = ["{steps} steps of {batch_size} at {size} px".format_map(configuration)]
    parts += [f"{name}={as_written(value)}" for name, value in departures.items() if name not in stated]
    cuts = scores.drop_duplicates(["source", "cut"])
    if configuration["cut"] == "searched":
        parts.append("searched cut " + ", ".join(cuts["cut"] + " for " + cuts["source"]))
    elif configuration["cut"]:
        parts.append(f"cut {configuration['cut']}")
    parts.append("seeds " + ", ".join(map(str, sorted(scores["seed"].unique()))))
    return f"{label}: {'; '.join(parts)}. Weights from {SELECTION_RULES[configuration['selection']]}."
