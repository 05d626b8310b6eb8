"""List files, such as `photo_train_kfold.txt`, with a path and a class number on each line."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sdg.datasets.formats.split_names import split_ending, without_split
from sdg.datasets.formats.table import read_text
from sdg.datasets.prepared import Split, class_key
from sdg.datasets.sample import Sample
from sdg.display.progress import say
from sdg.errors import UserError, listed

_LINE = re.compile(r"(.+?)\s+(\d+)")


def read_list(path: Path) -> list[Sample]:
    """The images that one list names. They are all one domain, unless they lie in several domain/class folders."""
    entries = [(image, number, ["", "", *image.split("/")][-3:]) for _, image, number in _lines(path)]
    has_classes = len({label for _, _, (_, label, _) in entries}) > 1
    if has_classes:
        _check_numbers(path)
    has_domains = has_classes and len({above for _, _, (above, _, _) in entries if without_split(above)}) > 1
    only_domain = without_split(path.stem) or path.resolve().parent.name
    samples = [
        Sample(above if has_domains else only_domain, label if has_classes else number, name, image)
        for image, number, (above, label, name) in entries
    ]
    return _locate(samples, path)


def _locate(samples: list[Sample], listing: Path) -> list[Sample]:
    """Make the samples' paths start from the listing's folder or, if no image is there, from the one above."""
    if not samples:
        raise UserError(f"{listing} names no images.")
    folder = listing.absolute().parent
    for base in (folder, folder.parent):
        if any((base / str(sample.image)).is_file() for sample in samples):
            for sample in samples:
                sample.image = str(base / str(sample.image))
            return samples
    raise UserError(
        f"None of the images in {listing} exists, for example {samples[0].image}. Write paths relative to {folder}."
    )


def sample_name(image: str, label: str) -> str:
    """The name that the image has when it is read from its class folder, or else its whole path."""
    *_, folder, name = ["", *image.split("/")]
    return name if class_key(folder) == class_key(label) else image.removeprefix("./")


def lists_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*.txt")) if split_ending(path.name)]


def apply_lists(samples: list[Sample], lists: Iterable[Path]) -> list[Sample]:
    """The samples with the lists' splits. A domain that has no list keeps its own."""
    domains = {sample.domain for sample in samples}
    splits: dict[str, dict[str, Split]] = {}
    for path in lists:
        domain = without_split(path.name) or (min(domains) if len(domains) == 1 else "")
        if domain in domains and (split := split_ending(path.name)):
            _check_numbers(path)
            known = splits.setdefault(domain, {})
            for _, image, _ in _lines(path):
                key = _key(*["", *image.split("/")][-2:])
                known[key] = known[key] | split if key in known else split
    if not splits:
        raise UserError(f"There is no list such as {min(domains)}_train.txt or {min(domains)}_train_kfold.txt.")

    kept, unseen = [], {domain: set(known) for domain, known in splits.items()}
    for sample in samples:
        if sample.domain in splits:
            if (key := _key(sample.label or "", sample.name)) not in splits[sample.domain]:
                continue
            sample.splits = splits[sample.domain][key]
            unseen[sample.domain].discard(key)
        kept.append(sample)
    if missing := sorted(f"{domain}/{key}" for domain, keys in unseen.items() for key in keys):
        raise UserError(f"The lists name {len(missing):,} images that are missing: {listed(missing)}.")
    if len(kept) < len(samples):
        say(f"Left out {len(samples) - len(kept):,} images that no list names")
    return kept


def _key(label: str, name: str) -> str:
    return f"{class_key(label)}/{name}"


def _lines(path: Path) -> Iterator[tuple[int, str, str]]:
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if match := _LINE.fullmatch(line.strip()):
            yield line_number, match[1].replace("\\", "/"), match[2]
        elif line.strip():
            raise UserError(f"Line {line_number} of {path} should be a path and a class number, not {line[:100]!r}.")


def _check_numbers(path: Path) -> None:
    """The class comes from the path. The numbers may count from 0 or 1, so they are only cross-checked."""
    numbers: dict[str, str] = {}
    labels: dict[str, str] = {}
    for line_number, image, number in _lines(path):
        label = class_key(["", *image.split("/")][-2])
        if numbers.setdefault(label, number) != number:
            raise UserError(
                f"Line {line_number} of {path} numbers '{label}' {number}, but earlier ones {numbers[label]}."
            )
        if labels.setdefault(number, label) != label:
            raise UserError(f"Line {line_number} of {path} numbers '{label}' {number}, which was '{labels[number]}'.")
