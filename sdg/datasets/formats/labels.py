"""Samples from label tables, and how those go together with the folders that the images are in."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from sdg.datasets.formats.columns import Columns
from sdg.datasets.formats.folder import as_text
from sdg.datasets.formats.lists import sample_name
from sdg.datasets.formats.split_names import splits_among
from sdg.datasets.prepared import Split, class_key
from sdg.datasets.sample import Sample
from sdg.errors import UserError

HIDDEN = "-1"  # no label, where a whole split has it
MISSING = re.compile(r"nan|n/?a|null|#.+", re.IGNORECASE)  # no label, where the others are numbers
NUMBER = re.compile(r"-?\d+(\.0)?")
MOSTLY = 0.9  # of a table's numbers follow the folders, if they stand for them


@dataclass(slots=True)
class Entry:
    """What tables say of one image."""

    image: str  # the file's path
    name: str  # as it is written, or as it was found
    where: str
    label: str | None
    domain: str | None
    group: str | None
    splits: Split | None
    owner: str | None = None  # the domain that the table's own place suggests

    def sample(self, domain: str, split: Split) -> Sample:
        name = sample_name(self.name, self.label or "")
        return Sample(self.domain or domain, self.label, name, self.image, self.splits or split, self.group)


def read_entries(columns: Columns, split: Split | None, owner: str | None = None) -> list[Entry]:
    """`split` is the one that the table is named after. A missing file keeps its entry, so that decoding names it."""
    table, finder = columns.table, columns.finder
    names = {row: columns.path(row) for row in table.rows}
    base = None if table.copies else finder.base(table.path, list(names.values()))
    entries, written = [], dict[str, str]()
    for row, name in names.items():
        where, label, splits = table.where(row), columns.label(row), columns.split(row) or split
        domain, group = columns.cell("domain", row), columns.cell("group", row)
        if table.copies:
            image = table.copies[row]
        elif base:
            image = str(base / name) if finder.given is None else os.path.normpath(base / name)
        else:
            found = finder.by_name(table.path, name, splits, (domain, label or ""), where)
            image = found or str(table.path.absolute().parent / name)
            if written.setdefault(image, name) != name:
                raise UserError(f"'{name}' on {where} and '{written[image]}' both lead to {image}. Write their paths.")
        if not table.copies:
            group = class_key(group)
            if (finder.given or not base) and image in finder.images:
                name = as_text("/".join(finder.images[image]))
        entries.append(Entry(image, name, where, label, domain or None, group or None, splits, owner))
    _drop_placeholders(entries)
    return entries


def _drop_placeholders(entries: Sequence[Entry]) -> None:
    words = {label for label in {entry.label for entry in entries} if label and not NUMBER.fullmatch(label)}
    missing = words if all(map(MISSING.fullmatch, words)) else set()
    labelled = {entry.splits for entry in entries if entry.label != HIDDEN}
    for entry in entries:
        if entry.label in missing or entry.splits not in labelled:
            entry.label = None


def _check_spellings(entries: Iterable[Entry]) -> None:
    """A slip of the hand, or a spreadsheet's 1.0 for 1, would make a class of its own."""
    seen: dict[str, tuple[str, str]] = {}
    for label, where in {class_key(entry.label): entry.where for entry in entries if entry.label}.items():
        plain = unicodedata.normalize("NFKC", label).removesuffix(".0").removesuffix(".")
        other, other_where = seen.setdefault(plain, (label, where))
        if other != label:
            raise UserError(f"'{other}' on {other_where} and '{label}' on {where} seem one class. Spell them alike.")


def merged(entries: Iterable[Entry]) -> list[Entry]:
    """One for each image, since tables may overlap, or give its label and its group apart."""
    images: dict[tuple[str, str | None], Entry] = {}
    spellings: dict[str, str] = {}
    for entry in entries:
        if entry.domain:
            entry.domain = spellings.setdefault(class_key(entry.domain), entry.domain)
        first = images.setdefault((entry.image, entry.domain), entry)
        if first.label and entry.label and class_key(first.label) != class_key(entry.label):
            raise UserError(
                f"{entry.name} is '{first.label}' on {first.where} and '{entry.label}' on {entry.where}. Keep one."
            )
        first.label, first.group = first.label or entry.label, first.group or entry.group
        first.splits = first.splits | entry.splits if first.splits and entry.splits else first.splits or entry.splits
    _check_spellings(images.values())
    return list(images.values())


def from_tables(entries: Sequence[Entry], domain: str, split: Split) -> list[Sample]:
    """The folders give at most the splits."""
    folders = [
        [name for name in entry.name.split("/")[:-1] if name not in (entry.label, entry.domain)] for entry in entries
    ]
    splits = splits_among({name for names in folders for name in names})
    by_folder = [next(filter(None, map(splits.get, reversed(names))), None) for names in folders]
    are_splits = len(set(by_folder)) > 1 and all(found or e.splits for found, e in zip(by_folder, entries, strict=True))
    has_owners = len({entry.owner for entry in entries if entry.label}) > 1
    return [
        entry.sample((has_owners and entry.owner) or domain, (are_splits and found) or split)
        for entry, found in zip(entries, by_folder, strict=True)
    ]


def name_numbers(entries: Sequence[Entry], samples: Sequence[Sample]) -> None:
    """Where the tables only number the class folders, give the entries the folders' names."""
    folders = {sample.image: class_key(sample.label) for sample in samples if sample.label}
    spellings = {class_key(sample.label): sample.label for sample in samples if sample.label}
    pairs = Counter((entry.label, folders[entry.image]) for entry in entries if entry.label and entry.image in folders)
    names = dict(pair for pair, _ in reversed(pairs.most_common()))
    is_one_to_one = len(set(names.values())) == len(names) > 1
    agreeing = sum(pairs[pair] for pair in names.items())
    if is_one_to_one and all(map(str.isdecimal, names)) and agreeing >= MOSTLY * pairs.total():
        for entry in entries:
            entry.label = spellings[names[entry.label]] if entry.label in names else entry.label


def first_conflict(entries: Sequence[Entry], samples: Sequence[Sample]) -> str | None:
    folders = {sample.image: sample.label for sample in samples}
    for entry in entries:
        if entry.label and (folder := folders.get(entry.image)) and class_key(folder) != class_key(entry.label):
            return f"{entry.name} is in the folder '{folder}', and is '{entry.label}' on {entry.where}"
    return None


def over_folders(entries: Sequence[Entry], samples: Sequence[Sample]) -> list[Sample]:
    """The folders' samples, with what the tables add. Where those list a training split, it holds no other image."""
    placed = {sample.image: sample for sample in samples}
    result, domain = [], next((sample.domain for sample in samples if sample.label), samples[0].domain)
    for entry in entries:
        if found := placed.get(entry.image):
            sample = entry.sample(domain := found.domain or domain, found.splits)
            sample.name, sample.group = found.name, sample.group or found.group
            if not entry.label or class_key(entry.label) == class_key(found.label or ""):
                sample.label = found.label
            result.append(sample)
        else:
            result.append(entry.sample(domain, Split.TRAIN))
    listed = {entry.image for entry in entries}
    trained = zip(result, entries, strict=True)
    closed = {sample.domain for sample, entry in trained if entry.splits and Split.TRAIN in entry.splits}
    return result + [
        replace(sample, label=None) if sample.domain in closed and Split.TRAIN in sample.splits else sample
        for sample in samples
        if sample.image not in listed
    ]


def label_by_name(samples: Iterable[Sample], pattern: str) -> None:
    """The label is what `{class}` stands for in the file's name, without its suffix."""
    expression = re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\{class\}", "(.+)"))
    for sample in samples:
        match = expression.fullmatch(PurePosixPath(sample.name).stem)
        sample.label = match[1] if match else None
