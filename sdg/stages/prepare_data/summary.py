"""What `prepare-data` shows of its result."""

import json
from collections.abc import Mapping

from sdg.artifacts.kinds import AUDIT, CONTACT_SHEET, DATA
from sdg.datasets.prepared import Dataset
from sdg.datasets.value_range import describe
from sdg.display.progress import say
from sdg.display.text import printable
from sdg.errors import listed
from sdg.settings import as_written

CLASSES_NAMED = 12
IMBALANCED = 3  # from this ratio of the largest class to the smallest, the cure is named


def summarise(dataset: Dataset) -> None:
    summary, settings, folder = DATA.summary(dataset.artifact), dataset.artifact.settings, dataset.artifact.folder
    counts = json.loads(dataset.artifact.file(AUDIT).read_bytes())["counts"]
    if dataset.depth:
        say(f"{dataset.name}: depth, scored up to {dataset.depth['cap']:g} m (crop: {dataset.depth['crop']})")
    elif dataset.classes:
        say(f"{dataset.name}: {len(dataset.classes)} classes ({listed(dataset.classes)})")
    else:
        say(f"{dataset.name}: no labels, so only train-cyclegan can train on it")
    for name, domain in dataset.domains.items():
        kind = "images" if domain.is_labelled else "unlabelled images"
        line = f"  {name}: {domain.images:,} {kind}, {domain.train:,} to train on and {domain.validation:,} held out"
        if domain.train and domain.scored < domain.images:
            line += f", {domain.scored:,} to score" if domain.is_labelled else f", {domain.scored:,} in its test split"
        if dataset.depth:
            nearest, farthest = summary["depth_ranges"][name]
            line += f"; depths from {nearest:.3g} to {farthest:.3g} m ({dataset.depth['ground_truth'][name]})"
        if (scale := dataset.scales.get(name)) and scale.range:
            line += f"; black to white is {describe(scale.range)}"
        say(line)
        if counts.get(name):
            say(f"    {_describe_classes(counts[name])}")
    if settings["depth_scale"] and "maps" in dataset.depth.get("ground_truth", {}).values():
        say(f"In 16-bit maps, {settings['depth_scale']:g} was read as one metre. --set depth_scale=N changes that.")
    if dataset.defaults:
        say(f"Training defaults: {' '.join(f'{name}={as_written(value)}' for name, value in dataset.defaults.items())}")
    for finding in summary["findings"]:
        say(finding)
    if dataset.irregularities:
        say(f"This is not the standard {dataset.name}: {'; '.join(dataset.irregularities)}. Tables will say so.")
    say(f"Audit: {folder / AUDIT}")
    say(f"Contact sheet: {folder / CONTACT_SHEET}")


def _describe_classes(counts: Mapping[str, int]) -> str:
    """The largest first. Of many, those at both ends."""
    ranked = sorted(((name, count) for name, count in counts.items() if count), key=lambda pair: -pair[1])
    parts = [f"{printable(name)} {count:,}" for name, count in ranked]
    if len(parts) > CLASSES_NAMED:
        parts[CLASSES_NAMED // 2 : -CLASSES_NAMED // 2] = [f"({len(parts) - CLASSES_NAMED:,} more)"]
    ratio = ranked[0][1] / ranked[-1][1]
    cure = ", which `train --set balance=classes` evens out" if ratio >= IMBALANCED else ""
    return f"{', '.join(parts)}; imbalance {ratio:,.1f} to 1{cure}"
