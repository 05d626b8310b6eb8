"""CSV in which users' names stay text."""

import pandas as pd

# What a spreadsheet would run as a formula. A plain signed number is left alone.
_FORMULA = r"^(?=[=@\t\r]|[+-](?![\d.]+$))"


def to_csv(frame: pd.DataFrame, header: bool = True) -> str:
    return frame.replace(_FORMULA, "'", regex=True).to_csv(index=False, header=header, lineterminator="\n")
