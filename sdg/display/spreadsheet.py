"""CSV in which users' names stay text."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run as a formula. A plain signed number is left alone.
_FORMULA = re.compile(r"^(?=[=@\t\r]|[+-](?![\d.]+$))")


def to_csv(frame: "pd.DataFrame", header: bool = True) -> str:
    return frame.replace(_FORMULA.pattern, "'", regex=True).to_csv(index=False, header=header, lineterminator="\n")


def as_cell(text: str) -> str:
    """One name as `to_csv` writes it, for rows that are streamed."""
    return _FORMULA.sub("'", text)
