"""A CSV with the columns path and label, and optionally domain, group and split."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from sdg.datasets.formats.lists import locate, sample_name
from sdg.datasets.prepared import Split, class_key
from sdg.datasets.sample import Sample, parse_split
from sdg.errors import UserError, listed

COLUMNS = {
    **dict.fromkeys(("path", "file", "filename", "filepath", "image", "imagepath"), "path"),
    **dict.fromkeys(("label", "class"), "label"),
    **{name: name for name in ("domain", "group", "split")},
    "groupid": "group",
}
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20  # lines, which leaves room for a title


def read_table(path: Path, only_domain: str) -> list[Sample]:
    samples = []
    spellings: dict[str, str] = {}
    for line, row in _rows(path):
        where = f"line {line} of {path}"
        if empty := [name for name, cell in row.items() if not cell and name != "group"]:
            raise UserError(f"There is no {empty[0]} on {where}. Fill it in, or delete the line.")
        domain = row.get("domain", only_domain)
        image = row["path"].replace("\\", "/")
        sample = Sample(spellings.setdefault(class_key(domain), domain), row["label"], "", image)
        sample.name = sample_name(image, sample.label)
        sample.splits = parse_split(row["split"], where) if "split" in row else Split.TRAIN
        sample.group = class_key(row.get("group", "")) or None
        samples.append(sample)
    return locate(samples, path)


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        text = path.read_text("utf-8-sig")
        reader, header = _from_header(text, path)
        for cells in ([cell.strip() for cell in row] for row in reader):
            if any(cells[len(header) :]):
                raise UserError(
                    f"Line {reader.line_num} of {path} has more cells than the header. Put names in quotes."
                )
            if any("\n" in cell for name, cell in zip(header, cells, strict=False) if name):
                raise csv.Error(f"a name runs over several lines, up to line {reader.line_num}")
            if any(cells) and list(map(_column, cells)) != header:
                cells += [""] * len(header)
                yield reader.line_num, {name: cell for name, cell in zip(header, cells, strict=False) if name}
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except csv.Error as error:
        raise UserError(f"Cannot read {path} as CSV: {error}. Look for a quote that is not closed.") from None


def _from_header(text: str, path: Path) -> tuple[Any, list[str | None]]:
    """The header is the first line that names path and label, and its delimiter is the file's."""
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for cells in islice(reader, HEADER_WITHIN):
            header = list(map(_column, cells))
            if "path" in header and "label" in header:
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise UserError(f"Two columns of {path} give the {twice[0]}: {listed(cells)}. Keep one.")
                return reader, header
    first = text.strip().partition("\n")[0][:100]
    raise UserError(f"{path} needs a header with the columns path and label. It starts with '{first}'.")


def _column(heading: str) -> str | None:
    return COLUMNS.get(re.sub(r"[\s_-]", "", heading).lower())
