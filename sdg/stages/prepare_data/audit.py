"""What a user should know about the data before trusting a score on it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sdg.datasets.prepared import Split, class_key
from sdg.datasets.sample import Sample
from sdg.errors import listed
from sdg.stages.prepare_data.shards import DomainWriter

TINY = 5  # a class with fewer images than this in a domain is named
NAMED = 3  # examples in a printed line; the file has all of them

Audit = dict[str, Any]
Writers = Mapping[str, DomainWriter]

_DUPLICATES = {
    "within_a_domain": "Images that occur more than once in a domain",
    "across_domains": "Images that occur in several domains",
    "with_two_labels": "Images that have two labels",
    "across_splits": "Images that the given splits both train and score on",
}


def audit(writers: Writers, classes: Sequence[str]) -> Audit:
    counts = {
        domain: dict(zip(classes, np.bincount(writer.index["labels"], minlength=len(classes)).tolist(), strict=False))
        for domain, writer in writers.items()
    }
    cells = [(f"{domain}/{label}", count) for domain, row in counts.items() for label, count in row.items()]
    return {
        "counts": counts,
        "class_holes": [cell for cell, count in cells if not count],
        "tiny_classes": {cell: count for cell, count in cells if 0 < count < TINY},
        "duplicates": _duplicates(writers),
        "unreadable": [problem for writer in writers.values() for problem in writer.unreadable],
    }


def findings(report: Audit) -> list[str]:
    """One line for each kind of trouble that was found."""
    kinds = {
        "Classes missing from a domain": report["class_holes"],
        f"Classes with fewer than {TINY} images": [f"{cell} ({n})" for cell, n in report["tiny_classes"].items()],
        **{
            heading: [" = ".join(copies[:2]) for copies in report["duplicates"][kind]]
            for kind, heading in _DUPLICATES.items()
        },
        "Unreadable files, skipped": report["unreadable"],
    }
    return [f"{heading} ({len(found):,}): {listed(found, NAMED)}" for heading, found in kinds.items() if found]


def _duplicates(writers: Writers) -> dict[str, list[list[str]]]:
    found: dict[str, list[list[str]]] = {kind: [] for kind in _DUPLICATES}
    for copies in _copies(writers):
        domains = {sample.domain for sample in copies}
        trained = {sample.domain for sample in copies if Split.TRAIN in sample.splits}
        holds = {
            "within_a_domain": len(domains) < len(copies),
            "across_domains": len(domains) > 1,
            "with_two_labels": len({class_key(sample.label) for sample in copies}) > 1,
            "across_splits": any(sample.domain in trained and Split.TRAIN not in sample.splits for sample in copies),
        }
        for kind in filter(holds.get, found):
            found[kind].append([sample.title for sample in copies])
    return found


def _copies(writers: Writers) -> Iterable[list[Sample]]:
    """Each set of samples whose prepared pixels are equal."""
    keys = np.sort(np.concatenate([writer.index["keys"] for writer in writers.values()]))
    repeated = keys[1:][keys[1:] == keys[:-1]]
    sets: dict[int, list[Sample]] = {}
    for writer in writers.values():
        for row in np.flatnonzero(np.isin(writer.index["keys"], repeated)):
            sets.setdefault(writer.keys[row], []).append(writer.kept[row])
    return sets.values()
