"""Reading whatever `--from` names: find the label tables, find their files, and set unlabelled images aside."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from sdg.datasets.formats.archive import is_archive, unpack
from sdg.datasets.formats.columns import Columns, settle_labels
from sdg.datasets.formats.depth_folder import holds_depth, read_depth_folder
from sdg.datasets.formats.folder import Files, Parts, as_text, images_in, is_image, list_files
from sdg.datasets.formats.label_tables import ARROW_TABLES, TEXT_TABLES, Tables, holds_images, is_table, may_give_labels
from sdg.datasets.formats.labels import (
    Entry,
    first_conflict,
    from_tables,
    label_by_name,
    merged,
    name_numbers,
    over_folders,
    read_entries,
)
from sdg.datasets.formats.levels import read_levels
from sdg.datasets.formats.lists import read_list
from sdg.datasets.formats.split_names import plain_split, split_and_rest, split_ending, without_split
from sdg.datasets.ground_truth import KITTI_PER_METRE
from sdg.datasets.prepared import Split, class_key
from sdg.datasets.sample import Sample
from sdg.datasets.settings import DataSettings
from sdg.display.progress import say
from sdg.errors import UserError, listed

BY_FOLDERS = "To go by the folders alone, prepare with --set table=off."


def read_files(
    path: Path, scratch: Path, classes: Sequence[str] = (), settings: DataSettings | None = None
) -> list[Sample]:
    """Says how they were read. `classes` names numbered labels."""
    reader = _Reader(scratch, settings, classes)
    samples = reader.read(path)
    for note in dict.fromkeys(reader.notes):
        say(note)
    return samples


def listed_images(path: Path, settings: DataSettings) -> list[str]:
    """The files that a table or a list names, if it is one."""
    if not is_table(path.name) or holds_images(str(path)):
        return []
    return [str(sample.image) for sample in _Reader(path.parent, settings).read(path)]


def is_data_file(name: str) -> bool:
    """Whether a file in a folder can be part of its data set."""
    return is_image(name) or is_archive(name) or may_give_labels(name) or name.lower().endswith(".npy")


class _Reader:
    def __init__(self, scratch: Path, settings: DataSettings | None, classes: Sequence[str] = ()) -> None:
        self.settings, self.takes_settings = settings or DataSettings.parse({}), settings is not None
        self.scratch, self.tables = scratch, Tables(scratch, self.settings, classes)
        self.notes: list[str] = []

    def read(self, path: Path) -> list[Sample]:
        if path.is_dir():
            samples = self._read_folder(list_files(path), path)
        elif is_archive(path.name):
            samples = self._read_folder(self._unpacked(path), path)
        elif path.suffix.lower() == ".txt":
            samples = read_list(path)
        elif is_table(path.name):
            domain = _domain_name(path if holds_images(str(path)) else path.absolute().parent)
            settle_labels([columns := self.tables.alone(path)])
            samples = self._read_table(columns, path.name, domain, Split.TRAIN)
        else:
            kinds = ", ".join([*TEXT_TABLES, *ARROW_TABLES])
            raise UserError(f"--from takes a folder, a zip or tar archive, or a table ({kinds}), not {path}.")
        self.tables.check_settings()
        if self.settings.file_names:
            label_by_name(samples, self.settings.file_names)
        return self._set_unlabelled_aside(samples)

    def _read_folder(self, files: Files, path: Path) -> list[Sample]:
        """Archives and tables of images stay closed where their images may already lie beside them."""
        domain, images = _domain_name(path), images_in(files)
        archives = {file: parts for file, parts in files.items() if is_archive(file) and not images}
        are_few = len({parts[:-1] for parts in images.values()}) < 2  # as is a README's illustration
        packs = archives | {file: parts for file, parts in files.items() if are_few and holds_images(file)}
        others = {file: parts for file, parts in files.items() if file not in packs}
        if not packs:
            return self._read_images(files, path, domain, Split.TRAIN)
        if packs == archives and (self.settings.folders or self.tables.among(others)):
            for archive, parts in archives.items():
                others |= self._unpacked(Path(archive), (*parts[:-1], _stem(parts[-1])))
            return self._read_images(others, path, domain, Split.TRAIN)
        self._note_unused(others)
        return self._read_packs(packs, domain)

    def _read_packs(self, packs: Files, only_domain: str) -> list[Sample]:
        """Each is read on its own, with the domain and the split that it is named after."""
        owners = {pack: _owner(parts) or only_domain for pack, parts in packs.items()}
        has_domains = len(set(owners.values())) > 1
        tables = {pack: self.tables.alone(Path(pack)) for pack in packs if not is_archive(pack)}
        settle_labels(list(tables.values()))
        samples = []
        for pack, parts in packs.items():
            domain, split = owners[pack] if has_domains else only_domain, _pack_split(parts)
            if columns := tables.get(pack):
                samples += self._read_table(columns, f"*{Path(pack).suffix}", domain, split)
            else:
                samples += self._read_images(self._unpacked(Path(pack)), Path(pack), domain, split)
        return samples

    def _read_table(self, columns: Columns, title: str, domain: str, split: Split) -> list[Sample]:
        self.notes.append(f"Read {title}: {columns.describe()}.")
        return from_tables(merged(read_entries(columns, None)), domain, split)

    def _read_images(self, files: Files, path: Path, domain: str, split: Split) -> list[Sample]:
        if not self.settings.folders and holds_depth(files):
            samples = read_depth_folder(files, domain, self.settings.depth_scale or KITTI_PER_METRE)
            used = {file for sample in samples if sample.depth for file in (sample.image, sample.depth.path)}
            if others := ["/".join(parts) for file, parts in files.items() if file not in used]:
                self.notes.append(f"Left out {len(others)} files that are not an image with its map: {listed(others)}")
            return samples
        if not (images := images_in(files)):
            raise UserError(
                f"There are no images under {path}. Found: {listed(map('/'.join, files.values()))}. "
                "Arrange them as class/image or domain/class/image, or give --from a table of their labels."
            )
        # Folders that make no sense are no fault if tables give the labels.
        try:
            samples, note = read_levels(images, self.settings.folder_roles, domain, split)
        except UserError:
            samples, entries = [], self._entries(files, images, [])
            if self.settings.folders or not any(entry.label for entry in entries):
                raise
        else:
            entries = self._entries(files, images, samples)
            if self._folders_hold(entries, samples):
                self.notes.append(f"{note} --set folders= changes that." if self.takes_settings else note)
                return over_folders(entries, samples) if entries else samples
        if _classes(samples) and not self.settings.domain_column:
            self.notes.append(f"The folders' names were not used: --set folders= can make them domains. {BY_FOLDERS}")
        named = {entry.image for entry in entries}
        unnamed = [
            Sample("", None, as_text("/".join(parts)), file) for file, parts in images.items() if file not in named
        ]
        return from_tables(entries, domain, split) + unnamed

    def _folders_hold(self, entries: list[Entry], samples: list[Sample]) -> bool:
        """Whether the tables only add to what the folders say. If not, the folders mean nothing."""
        name_numbers(entries, samples)
        labels = {class_key(entry.label) for entry in entries if entry.label}
        if self.settings.folders or not labels:
            return True
        if labels.isdisjoint(_classes(samples)):
            return False
        conflict = first_conflict(entries, samples)
        if conflict and not self.settings.table:
            raise UserError(f"{conflict}. To go by the table, prepare with --set table=NAME. {BY_FOLDERS}")
        return not conflict

    def _entries(self, files: Files, images: Files, samples: list[Sample]) -> list[Entry]:
        """What the tables among the files say of the images."""
        entries, readings, unused = [], dict[str, list[str]](), {f: files[f] for f in files if f not in images}
        try:
            for columns in self.tables.beside(files, images, _classes(samples)):
                parts = unused.pop(str(columns.table.path))
                readings.setdefault(columns.describe(), []).append("/".join(parts))
                split = split_and_rest(Path(parts[-1]).stem)[0] or split_and_rest("".join(parts[-2:-1]))[0]
                entries += read_entries(columns, split, None if self.settings.domain_column else _owner(parts))
            entries = merged(entries)
        except UserError as error:
            raise UserError(f"{error} {BY_FOLDERS}") from None
        self.notes += [f"Read {listed(names)}: {reading}." for reading, names in readings.items()]
        self._note_unused(unused)
        return entries

    def _unpacked(self, archive: Path, above: Parts = ()) -> Files:
        self.scratch.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        unpack(archive, folder)
        return list_files(folder, above)

    def _note_unused(self, files: Files) -> None:
        if others := [as_text("/".join(parts)) for parts in files.values()]:
            others.sort(key=lambda name: not name.lower().endswith((".csv", ".tsv", ".json", ".jsonl", ".xlsx")))
            self.notes.append(f"Left out {len(others)} files that are not images: {listed(others)}")

    def _set_unlabelled_aside(self, samples: list[Sample]) -> list[Sample]:
        """A domain keeps its unlabelled images only if it has no others."""
        labelled = {sample.domain for sample in samples if sample.label is not None}
        kept, aside = list[Sample](), list[Sample]()
        for sample in samples:
            (aside if sample.label is None and (sample.domain in labelled or not sample.domain) else kept).append(
                sample
            )
        if aside:
            examples = listed((sample.name for sample in aside), 3)
            self.notes.append(f"Left out {len(aside):,} unlabelled images: {examples}")
        if kept and not labelled:
            self.notes.append("No image has a label. If the files' names hold one, prepare with --set file_names=.")
        return kept


def _classes(samples: list[Sample]) -> set[str]:
    """The keys of the folders that may be classes. A single one is just where the images are."""
    classes = {class_key(sample.label) for sample in samples if sample.label}
    return classes if len(classes) > 1 else set()


def _pack_split(parts: Parts) -> Split:
    names = [_stem(parts[-1]), *parts[-2:-1]]
    named = [split_ending(name) or plain_split(name) for name in names]
    # A table's name is its split's, as in test_blurred-00000, where an archive's may be a domain's.
    return next(filter(None, named), None if is_archive(parts[-1]) else split_and_rest(names[0])[0]) or Split.TRAIN


def _owner(parts: Parts) -> str | None:
    """The domain of one of several files: `real` for both real.zip and real/train-00001.parquet."""
    names = [*parts[:-1], _stem(parts[-1])] if is_archive(parts[-1]) else parts[:-1]
    return next((name for name in map(without_split, reversed(names)) if name and not plain_split(name)), None)


def _stem(name: str) -> str:
    return name.partition(".")[0].replace(",", "")


def _domain_name(path: Path) -> str:
    name = path.resolve().name
    return (name.strip(".").replace(",", "") if path.is_dir() else _stem(name)) or "images"
