"""Tables in text files, as rows of text: CSV, JSON, JSON Lines, and lists without a header."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from sdg.datasets.formats.folder import is_image
from sdg.datasets.formats.headings import header_likeness
from sdg.errors import UserError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # lines, which leaves room for a title
_NOT_BLANK = re.compile(r"\S")
_LISTED = re.compile(r"(.+?\.[A-Za-z]{3,4}|\S+/\S+)(?:[\s,]+(.+?)(?:\t.*)?)?")


@dataclass
class Table:
    path: Path
    headings: list[str]
    rows: dict[int, list[str]]  # by their numbers in the file
    unit: str = "line"
    # Where the table holds the images themselves: the column that has their names, and each row's copy.
    image_column: int | None = None
    copies: dict[int, str] = field(default_factory=dict)

    def column(self, number: int) -> list[str]:
        return [cells[number] for cells in self.rows.values()]

    def where(self, row: int) -> str:
        return f"{self.unit} {row} of {self.path}"


def read_text(path: Path) -> str:
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8, or as CSV UTF-8.") from None


def as_cell(value: Any) -> str:
    if isinstance(value, list) and len(value) < 2:
        return as_cell(value[0]) if value else ""
    return "" if value is None or value != value else str(value).strip()  # NaN differs from itself


def read_csv(path: Path) -> Table:
    text = read_text(path)
    try:
        starts = [(delimiter, *start) for delimiter in DELIMITERS for start in _possible_starts(text, delimiter)]
        if not starts:
            return Table(path, [], {})
        delimiter, first, header = max(starts, key=lambda start: _rank(*start[1:]))
        lines = {line: cells for line, cells in _lines(text, delimiter) if line >= first}
    except csv.Error as error:
        raise UserError(f"Cannot read {path} as CSV: {error}. Look for a quote that is not closed.") from None
    if any(map(is_image, header)):  # it has none
        header = ["path", "label"] if len(header) == 2 else [str(number + 1) for number in range(len(header))]
    rows = {}
    for line, cells in lines.items():
        if any(cells[len(header) :]):
            raise UserError(f"Line {line} of {path} has more cells than the header. Put names in quotes.")
        cells = (cells + [""] * len(header))[: len(header)]
        if list(map(str.casefold, cells)) != list(map(str.casefold, header)):
            rows[line] = cells
    return Table(path, header, rows)


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(f"{text}\n\n", newline=None), delimiter=delimiter, skipinitialspace=True)
    row: list[str] = []
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells
    if row:  # the blank line that was added has become part of a cell
        raise csv.Error("a cell runs on to the end of the file")


def _possible_starts(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The first lines, up to one that names an image."""
    for line, cells in islice(_lines(text, delimiter), HEADER_WITHIN):
        yield line, cells
        if any(map(is_image, cells)):
            return


def _rank(line: int, cells: list[str]) -> tuple[int, bool, int, int]:
    return header_likeness(cells), sum(map(bool, cells)) > 1, -line, len(cells)


def read_bare_list(path: Path) -> Table:
    """An image on each line, perhaps with its class. Any other text gives no rows."""
    lines = {number: line.strip() for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()}
    rows = {number: [match[1], match[2] or ""] for number, line in lines.items() if (match := _LISTED.fullmatch(line))}
    return Table(path, ["path", "label"], rows if 2 * len(rows) > len(lines) else {})


def read_json(path: Path) -> Table:
    """A list of records, one on each line, or a label for each image. Any other JSON gives no rows."""
    text, decoder, values = read_text(path), json.JSONDecoder(), list[Any]()
    try:
        end = 0
        while start := _NOT_BLANK.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise UserError(f"Line {error.lineno} of {path} is not valid JSON: {error.msg}.") from None
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    elif len(values) == 1 and path.suffix.lower() == ".json":
        pairs = values[0].items() if isinstance(values[0], dict) else ()
        values = [
            {"path": name, "label": label} for name, label in pairs if is_image(name) and isinstance(label, str | int)
        ]
    records = list(map(_flattened, _records(values)))
    headings = list({heading: None for record in records for heading in record})
    rows = {number: [as_cell(record.get(name)) for name in headings] for number, record in enumerate(records, 1)}
    return Table(path, headings, rows, "record")


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """An annotation tool's task holds its columns under `data`, and what was chosen under `annotations`."""
    if not isinstance(record.get("data"), dict):
        return record
    chosen: dict[str, list[str]] = {}
    for annotation in _records(record.get("annotations")):
        for result in () if annotation.get("was_cancelled") else _records(annotation.get("result")):
            if isinstance(value := result.get("value"), dict) and isinstance(value.get("choices"), list):
                chosen.setdefault(str(result.get("from_name", "choice")), []).extend(map(str, value["choices"]))
    return record["data"] | {name: sorted(set(choices)) for name, choices in chosen.items()}


def _records(value: Any) -> Iterable[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
