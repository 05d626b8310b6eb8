"""Tables as Markdown that also reads well unrendered."""

import re
from collections.abc import Sequence

from sdg.stages.report.tables import Table

# An underscore between two letters or digits is already plain text.
_SPECIAL = re.compile(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])")


def markdown(tables: Sequence[Table], remarks: Sequence[str]) -> str:
    return "\n\n".join([*map(_section, tables), *map(_escape, remarks)]) + "\n"


def _section(table: Table) -> str:
    rows = [[_escape(text) for text in row] for row in [list(table.cells.columns), *table.cells.to_numpy()]]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    is_text = [number < table.headings for number in range(len(widths))]

    def line(cells: Sequence[str]) -> str:
        layout = zip(cells, widths, is_text, strict=True)
        return (
            "| " + " | ".join(cell.ljust(width) if text else cell.rjust(width) for cell, width, text in layout) + " |"
        )

    rule = ["-" * (width - 1) + ("-" if text else ":") for width, text in zip(widths, is_text, strict=True)]
    notes = [f"- {_escape(note)}" for note in table.notes]
    return "\n".join([f"## {_escape(table.title)}", "", *map(line, [rows[0], rule, *rows[1:]]), "", *notes])


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.splitlines()))
