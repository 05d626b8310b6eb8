"""The figures printed in the papers. Only cells are kept; averages are always computed from them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

Cell = tuple[str, str]  # source, target


@dataclass(frozen=True)
class PublishedColumn:
    label: str
    when: dict[str, Any]  # the settings of the runs that it is shown beside
    cells: dict[Cell, float]


@dataclass(frozen=True)
class PublishedTable:
    dataset: str
    backbone: str
    protocol: str
    metric: str
    note: str
    cells: list[Cell]
    columns: list[PublishedColumn]


@cache
def _tables() -> list[PublishedTable]:
    tables = []
    for path in sorted(Path(__file__).parent.glob("*.yaml")):
        for entry in yaml.load(path.read_bytes(), yaml.CSafeLoader):
            cells = [(source, target) for source, targets in entry["cells"].items() for target in targets]
            columns = [
                PublishedColumn(label, column["when"], dict(zip(cells, column["values"], strict=True)))
                for label, column in entry["columns"].items()
            ]
            tables.append(PublishedTable(**{"metric": "accuracy"} | entry | {"cells": cells, "columns": columns}))
    return tables


def published_for(dataset: str, backbone: str, protocol: str, metric: str) -> list[PublishedTable]:
    key = (dataset, backbone, protocol, metric)
    return [table for table in _tables() if (table.dataset, table.backbone, table.protocol, table.metric) == key]
