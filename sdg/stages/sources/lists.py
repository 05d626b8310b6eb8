"""Published splits, as `<domain>_<split>[_kfold].txt` files with a path and a class number on each line."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from sdg.errors import UserError, listed
from sdg.stages.datasets import Split, class_key
from sdg.stages.progress import say
from sdg.stages.sources.sample import SPLIT_NAMES, Sample

_LIST_NAME = re.compile(rf"(?P<domain>.+)_(?P<split>{'|'.join(SPLIT_NAMES)})(_kfold)?\.txt")


def apply_lists(samples: list[Sample], folder: Path) -> list[Sample]:
    """The samples with the lists' splits. A domain that has no list keeps its own."""
    domains = {sample.domain for sample in samples}
    splits: dict[tuple[str, str, str], Split] = {}
    for path in sorted(folder.glob("*.txt")):
        if (match := _LIST_NAME.fullmatch(path.name)) and match["domain"] in domains:
            for label, name in _entries(path):
                key = (match["domain"], label, name)
                splits[key] = splits.get(key, Split(0)) | SPLIT_NAMES[match["split"]]
    if not splits:
        raise UserError(f"{folder} holds no list such as {min(domains)}_train.txt or {min(domains)}_train_kfold.txt.")

    covered, kept = {domain for domain, _, _ in splits}, []
    unseen = set(splits)
    for sample in samples:
        key = (sample.domain, class_key(sample.label), sample.name)
        unseen.discard(key)
        if key in splits or sample.domain not in covered:
            sample.splits = splits.get(key, sample.splits)
            kept.append(sample)
    if unseen:
        raise UserError(f"The lists in {folder} name images that are missing: {listed(map('/'.join, sorted(unseen)))}.")
    if len(kept) < len(samples):
        say(f"Left out {len(samples) - len(kept)} images that no list names")
    return kept


def _entries(path: Path) -> Iterator[tuple[str, str]]:
    """The class comes from the path. The numbers may count from 0 or 1, so they are only cross-checked."""
    numbers: dict[str, str] = {}
    for place, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        if not line.strip():
            continue
        if not (match := re.fullmatch(r"(.+?)\s+(\d+)", line.strip())):
            raise UserError(f"Line {place} of {path} should be a path and a class number, not '{line}'.")
        image = PureWindowsPath(match[1])  # which splits at both kinds of slash
        label = class_key(image.parent.name)
        if numbers.setdefault(label, match[2]) != match[2]:
            raise UserError(f"Line {place} of {path} numbers '{label}' {match[2]}, but earlier ones {numbers[label]}.")
        yield label, image.name
