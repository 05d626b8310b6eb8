"""Finding the label tables among a folder's files, and opening them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from sdg.datasets.formats.columns import Columns, settle_labels
from sdg.datasets.formats.finder import Finder
from sdg.datasets.formats.folder import Files
from sdg.datasets.formats.headings import heading_key
from sdg.datasets.formats.split_names import split_and_rest
from sdg.datasets.formats.table import Table, read_bare_list, read_csv, read_json
from sdg.datasets.settings import OFF, DataSettings
from sdg.errors import UserError, listed

TEXT_TABLES = {".csv": read_csv, ".tsv": read_csv, ".json": read_json, ".jsonl": read_json, ".txt": read_bare_list}
ARROW_TABLES = (".parquet", ".arrow")
GUESSES = re.compile("submission|prediction", re.IGNORECASE)  # tables whose labels are not the truth
LIST_NAMES = re.compile("label|annotation|list", re.IGNORECASE)


@dataclass
class Tables:
    scratch: Path
    settings: DataSettings
    classes: Sequence[str]  # the names of numbered labels
    headings: list[str] = field(default_factory=list)  # of every table that was opened

    def alone(self, path: Path) -> Columns:
        """A table that is read without a folder round it."""
        columns = Columns(self._load(path), self.settings, Finder(path.absolute().parent))
        if not columns.table.rows:
            raise UserError(f"{path} names no images. It needs a row for each.")
        if not columns.roles["path"]:
            raise UserError(f"{_no_files(columns.table)} Or write paths relative to {path.absolute().parent}.")
        return columns

    def beside(self, files: Files, images: Files, classes: Collection[str]) -> list[Columns]:
        """Those among the files that name the images. `classes` are the keys of the folders that may be classes."""
        finder, paths = Finder(Path(), images), self.among(files)
        if self.settings.table and self.settings.table.lower() != OFF and not paths:
            known = listed("/".join(parts) for parts in files.values() if is_table(parts[-1]))
            raise UserError(f"No file matches table={self.settings.table}. The tables are: {known}.")
        opened = (self._load(Path(path)) for path in paths if not holds_images(path))
        tables = [Columns(table, self.settings, finder, classes) for table in opened]
        used = [columns for columns in tables if columns.roles["path"] and columns.table.rows]
        settle_labels(used)
        if not any(columns.roles["label"] for columns in used):
            folders = len({parts[:-1] for parts in images.values()})
            for table in (columns.table for columns in tables if columns not in used):
                # With about a row for each image, it is likely to hold their labels.
                if self.settings.table or len(table.rows) > max(folders, len(images) / 2):
                    raise UserError(_no_files(table))
        return used

    def check_settings(self) -> None:
        """It is enough that one table has a column: a competition's test.csv has no label."""
        known = set(map(heading_key, self.headings))
        for role in ("label", "domain", "group", "split"):
            given = getattr(self.settings, f"{role}_column") or OFF
            if (
                given.lower() != OFF
                and heading_key(given) not in known
                and set(map(heading_key, given.split(","))) - known
            ):
                columns = listed(filter(None, dict.fromkeys(self.headings)), 40)
                raise UserError(f"No table has the column in {role}_column={given}. The columns are: {columns}.")

    def among(self, files: Files) -> list[str]:
        if not (wanted := self.settings.table):
            are_classes_given = "class" in self.settings.folder_roles
            return [file for file, parts in files.items() if may_give_labels(parts[-1]) and not are_classes_given]
        patterns = [f"*/{pattern.strip().removeprefix('./')}" for pattern in wanted.split(",")]
        tables = (file for file in files if is_table(file))
        return [file for file in tables if any(fnmatchcase("/".join(("", *files[file])), p) for p in patterns)]

    def _load(self, path: Path) -> Table:
        if read := TEXT_TABLES.get(path.suffix.lower()):
            table = read(path)
        else:
            from sdg.datasets.formats.parquet import read_parquet

            self.scratch.mkdir(parents=True, exist_ok=True)
            table = read_parquet(path, self.scratch, self.settings.path_column, self.classes)
        self.headings += table.headings
        return table


def is_table(name: str) -> bool:
    return name.lower().endswith((*TEXT_TABLES, *ARROW_TABLES))


def may_give_labels(name: str) -> bool:
    """Most text files beside images hold notes or boxes, so those count only by their names."""
    if name.lower().endswith(".txt"):
        return bool(split_and_rest(name)[0] or LIST_NAMES.search(name))
    return is_table(name) and not GUESSES.search(name)


def holds_images(path: str) -> bool:
    if not path.lower().endswith(ARROW_TABLES):
        return False
    from sdg.datasets.formats.parquet import has_image_column

    return has_image_column(Path(path))


def _no_files(table: Table) -> str:
    return (
        f"No column of {table.path} names images that exist. It has: {listed(filter(None, table.headings), 20)}. "
        "Prepare with --set path_column=NAME, or with a pattern such as path_column=patch_{slide}_{x}.png."
    )
