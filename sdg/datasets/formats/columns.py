"""Which columns of a table give the path, the label, the domain, the group and the split."""

import re
from collections.abc import Collection, Iterable, Sequence

from sdg.datasets.formats import headings
from sdg.datasets.formats.finder import Finder
from sdg.datasets.formats.folder import is_image
from sdg.datasets.formats.headings import heading_key
from sdg.datasets.formats.split_names import plain_split
from sdg.datasets.formats.table import Table
from sdg.datasets.prepared import Split, class_key
from sdg.datasets.sample import UNLABELLED
from sdg.datasets.settings import OFF, DataSettings
from sdg.errors import UserError, listed, unknown
from sdg.settings import split_commas

YES, NO = {"1", "1.0", "1,0", "true"}, {"0", "0.0", "0,0", "false", ""}
_FIELD = re.compile(r"\{(.+?)\}")


class Columns:
    """A setting decides, then a usual heading, and then what the cells hold."""

    def __init__(self, table: Table, settings: DataSettings, finder: Finder, classes: Collection[str] = ()) -> None:
        """`classes` are the keys of the folders that may be classes."""
        self.table, self.settings, self.finder, self.classes = table, settings, finder, classes
        self.keys = list(map(heading_key, table.headings))
        self.roles: dict[str, list[int]] = {}
        self.roles["path"] = self._path()
        if not self.roles["path"]:
            return
        usual = {"label": headings.LABEL, "domain": headings.DOMAIN, "split": headings.SPLIT, "group": headings.GROUP}
        for role in usual:
            if given := getattr(settings, f"{role}_column"):
                names = [given] if role != "label" or heading_key(given) in self.keys else split_commas(given)
                self.roles[role] = [] if given.lower() == OFF else self._headed(set(map(heading_key, names)))
        if "label" not in self.roles and not self._headed(headings.LABEL[0]) and self._are_one_hot(self.free):
            self.roles["label"] = self.free
        for role, names_in_order in usual.items():
            if role not in self.roles:
                self.roles[role] = self._first(role, map(self._headed, names_in_order))
        if not self.roles["split"] and not settings.split_column:
            self.roles["split"] = self._first("split", [list(filter(self._holds_splits, self.free))])

    @property
    def free(self) -> list[int]:
        # A part of a pattern, such as the patient, may be the group too.
        roles = [role for role in self.roles if role != "path" or len(self.roles[role]) == 1]
        taken = {number for role in roles for number in self.roles[role]}
        return [number for number, heading in enumerate(self.table.headings) if heading and number not in taken]

    @property
    def possible_labels(self) -> list[int]:
        """The unused columns whose values repeat, as classes do."""
        return [number for number in self.free if 1 < len(self._values(number)) <= max(2, len(self.table.rows) / 2)]

    def named(self, numbers: Iterable[int]) -> str:
        return listed(self.table.headings[number] for number in numbers)

    def describe(self) -> str:
        used = "; ".join(f"{role} from {self.named(numbers)}" for role, numbers in self.roles.items() if numbers)
        unused = [number for number in self.free if number not in self.roles["path"]]
        return used + (f". Not used: {self.named(unused)}" if unused else "")

    def path(self, row: int) -> str:
        template, cells = self.settings.path_column or "", self.table.rows[row]
        if _FIELD.search(template):
            return _FIELD.sub(lambda field: cells[self.keys.index(heading_key(field[1]))], template)
        return self.cell("path", row).replace("\\", "/")

    def cell(self, role: str, row: int) -> str:
        cell = self.table.rows[row][self.roles[role][0]] if self.roles[role] else ""
        if "\n" in cell:
            raise UserError(f"The {role} on {self.table.where(row)} has several lines. Look for a stray quote.")
        if not cell and self.roles[role] and role in ("path", "domain", "split"):
            raise UserError(f"There is no {role} on {self.table.where(row)}. Fill it in, or delete the line.")
        return cell

    def label(self, row: int) -> str | None:
        numbers, cells = self.roles["label"], self.table.rows[row]
        if len(numbers) > 1:
            if odd := [number for number in numbers if cells[number].lower() not in YES | NO]:
                raise UserError(f"{self.named(odd)} on {self.table.where(row)} should be 0 or 1.")
            chosen = [
                number for number in numbers if cells[number].lower() in YES and self.keys[number] not in UNLABELLED
            ]
            label = ", ".join(self.table.headings[number] for number in chosen)
            is_single = len(chosen) < 2
        else:
            label = self.cell("label", row)
            is_single = not re.match(r"""\[?\{["']|\[.*,.*\]$""", label)  # a list or a record, as of boxes
        if not is_single:
            raise UserError(
                f"{self.path(row)} has more than one class on {self.table.where(row)}: {label[:100]}. "
                "Give each image one, or prepare with --set label_column=NAME."
            )
        return label or None

    def split(self, row: int) -> Split | None:
        if not (cell := self.cell("split", row)):
            return None
        if (flagged := self._flagged_split(self.roles["split"][0])) and cell.lower() in YES | NO:
            return flagged if cell.lower() in YES else Split.TEST if flagged == Split.TRAIN else Split.TRAIN
        if split := plain_split(cell):
            return split
        error = unknown(f"split in {self.table.where(row)}:", cell, ("train", "val", "test"))
        raise UserError(f"{error} Or prepare with --set split_column=off.")

    def _path(self) -> list[int]:
        table, given, folders = self.table, self.settings.path_column, len(self.classes)
        if table.image_column is not None:
            return [table.image_column]
        if given:
            wanted = set(map(heading_key, _FIELD.findall(given) or [given]))
            return self._headed(wanted) if wanted <= set(self.keys) else []
        with_suffixes = [number for number in self.free if any(map(is_image, table.column(number)))]
        # A table with a row for each class has numbers too, which may happen to be the names of images.
        identifiers = [
            n for n in self.free if headings.IDENTIFIER.fullmatch(self.keys[n]) and len(table.rows) > folders
        ]
        found = (
            list(filter(self._names_files, numbers))
            for numbers in (*map(self._headed, headings.PATH), with_suffixes, identifiers)
        )
        return self._first("path", found)

    def guess_label(self) -> None:
        """The column that repeats the folders' names, those of which each row marks one, or else the only one left."""
        classes = self.classes
        like_folders = [n for n in self.free if set() < set(map(class_key, self._values(n))) <= set(classes)]
        flags = [number for number in self.free if self._are_one_hot([number], fewest=1)]
        ones = [sum(cells[number].lower() in YES for number in flags) for cells in self.table.rows.values()]
        if len(flags) > 1 and set(ones) == {1}:
            self.roles["label"] = flags
        else:
            is_only_choice = len(self.free) == 1 and not classes
            self.roles["label"] = like_folders[:1] or (self.possible_labels if is_only_choice else [])

    def _first(self, role: str, choices: Iterable[Sequence[int]]) -> list[int]:
        numbers = next(filter(None, choices), [])
        if len(numbers) > 1:
            options = " or ".join(f"--set {role}_column={self.table.headings[number]}" for number in numbers)
            raise UserError(f"Two columns of {self.table.path} may give the {role}. Prepare with {options}.")
        return list(numbers)

    def _names_files(self, number: int) -> bool:
        cells = [cell.replace("\\", "/") for cell in self.table.column(number) if cell]
        return self.finder.finds_any(self.table.path, cells)

    def _headed(self, keys: Collection[str]) -> list[int]:
        return [number for number in self.free if self.keys[number] in keys]

    def _values(self, number: int) -> set[str]:
        return set(self.table.column(number)) - {""}

    def _are_one_hot(self, numbers: Sequence[int], fewest: int = 2) -> bool:
        values = [set(map(str.lower, self._values(number))) for number in numbers if not self._flagged_split(number)]
        return len(values) == len(numbers) >= fewest and all(found and found <= YES | NO for found in values)

    def _flagged_split(self, number: int) -> Split | None:
        """As in is_valid."""
        return plain_split(self.keys[number][2:]) if self.keys[number].startswith("is") else None

    def _holds_splits(self, number: int) -> bool:
        splits = set(map(plain_split, self._values(number)))
        if self.keys[number] in headings.MAYBE_SPLIT:
            return any(splits)
        return bool(self._flagged_split(number)) or (len(splits) > 1 and all(splits))


def settle_labels(tables: Sequence[Columns]) -> None:
    """Where no table has a label by its heading, guess it, or refuse to pass over a column that may be it."""
    if any(columns.roles["label"] or columns.settings.label_column for columns in tables):
        return
    for columns in tables:
        columns.guess_label()
    if any(columns.roles["label"] for columns in tables):
        return
    for columns in tables:
        if numbers := columns.possible_labels or ([] if columns.classes else columns.free):
            otherwise = "go by the folders" if columns.classes else "leave the images unlabelled"
            raise UserError(
                f"The label in {columns.table.path} may be: {columns.named(numbers)}. "
                f"Prepare with --set label_column=NAME, or A,B for columns of 0 and 1, or off to {otherwise}."
            )
