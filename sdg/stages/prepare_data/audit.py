"""What a user should know about the data before trusting a score on it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sdg.datasets.copies import ImageSet, connect, copy_links
from sdg.datasets.prepared import UNLABELLED, Split, class_key, rows_in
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
    "across_splits": "Images that are both trained on and held out",
}


def audit(writers: Writers, classes: Sequence[str]) -> Audit:
    counts = {
        domain: dict(zip(classes, np.bincount(writer.index["labels"], minlength=len(classes)).tolist(), strict=False))
        for domain, writer in writers.items()
        if writer.kept[0].label
    }
    cells = [(f"{domain}/{label}", count) for domain, row in counts.items() for label, count in row.items()]
    return {
        "counts": counts,
        "class_holes": [cell for cell, count in cells if not count],
        "tiny_classes": {cell: count for cell, count in cells if 0 < count < TINY},
        "never_held_out": [
            f"{domain}/{classes[label]}" if classes and label != UNLABELLED else domain
            for domain, writer in writers.items()
            for label in _never_held_out(writer)
        ],
        "duplicates": _duplicates(writers),
        "unreadable": [problem for writer in writers.values() for problem in writer.unreadable],
    }


def findings(report: Audit) -> list[str]:
    """One line for each kind of trouble that was found."""
    kinds = {
        "Classes missing from a domain": report["class_holes"],
        f"Classes with fewer than {TINY} images": [f"{cell} ({n})" for cell, n in report["tiny_classes"].items()],
        "Not held out at all, as their groups are too large or the given split lacks them": report["never_held_out"],
        **{
            heading: [" = ".join(copies[:2]) for copies in report["duplicates"][kind]]
            for kind, heading in _DUPLICATES.items()
        },
        "Unreadable files, skipped": report["unreadable"],
    }
    return [f"{heading} ({len(found):,}): {listed(found, NAMED)}" for heading, found in kinds.items() if found]


def _never_held_out(writer: DomainWriter) -> list[int]:
    """The classes that validation lacks, though it was asked for and they are not tiny."""
    labels, splits = writer.index["labels"], writer.index["splits"]
    trained, counts = np.unique(labels[rows_in(splits, Split.TRAIN)], return_counts=True)
    lacking = np.setdiff1d(trained[counts >= TINY], labels[rows_in(splits, Split.VALIDATION)])
    return lacking.tolist() if writer.settings.validation else []


def _duplicates(writers: Writers) -> dict[str, list[list[str]]]:
    samples = [sample for writer in writers.values() for sample in writer.kept]
    is_trained = np.concatenate([writer.index["splits"] for writer in writers.values()]) & np.uint8(Split.TRAIN)
    found: dict[str, list[list[str]]] = {kind: [] for kind in _DUPLICATES}
    for rows in _copies(writers):
        copies = [samples[row] for row in rows]
        domains = {sample.domain for sample in copies}
        trained = {samples[row].domain for row in rows if is_trained[row]}
        holds = {
            "within_a_domain": len(domains) < len(copies),
            "across_domains": len(domains) > 1,
            "with_two_labels": len({class_key(sample.label) for sample in copies if sample.label}) > 1,
            "across_splits": any(samples[row].domain in trained and not is_trained[row] for row in rows),
        }
        for kind in filter(holds.get, found):
            found[kind].append([sample.title for sample in copies])
    return found


def _copies(writers: Writers) -> Iterable[list[int]]:
    """Each set of copies, as rows among the samples of all domains."""
    images = ImageSet.join([writer.stored for writer in writers.values()])
    domains = np.repeat(np.arange(len(writers)), [len(writer.kept) for writer in writers.values()])
    links = [copy_links(images, domains), *(writer.links for writer in writers.values())]
    _, numbers, counts = np.unique(connect(images.keys, np.concatenate(links)), return_inverse=True, return_counts=True)
    sets: dict[int, list[int]] = {}
    for row in np.flatnonzero(counts[numbers] > 1).tolist():
        sets.setdefault(numbers[row], []).append(row)
    return sets.values()
