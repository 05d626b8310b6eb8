"""A comparison laid out in the shape of the papers' tables, ready for any output format."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdg.stages.report.comparisons import DEPTH, Column, Comparison, grouped
from sdg.stages.report.notes import reading_notes, run_notes
from sdg.stages.report.published import PublishedColumn
from sdg.stages.report.scores import PROXY, Cell

MOST_COLUMNS = 6  # with more than this, methods go down the side
MISSING, AVERAGE = "–", "Avg. of "

Spans = Mapping[str, list[Cell]]  # each heading, and the cells that it averages


class Entry(NamedTuple):
    text: str
    is_published: bool = False
    is_average: bool = False


@dataclass(frozen=True)
class Grid:
    caption: str
    header: list[Entry]
    blocks: list[list[list[Entry]]]  # groups of rows, with a rule between them
    headings: int  # how many leading columns name the row, and hold no figures

    @property
    def rows(self) -> list[list[Entry]]:
        return [row for block in self.blocks for row in block]

    @property
    def ruled_blocks(self) -> list[list[list[Entry]]]:
        """For formats that draw the rules, where a block's name need not be repeated."""
        if self.headings == 1:
            return self.blocks
        return [[first, *([Entry(""), *row[1:]] for row in rest)] for first, *rest in filter(None, self.blocks)]


class Table:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.title = comparison, comparison.title
        self._digits = 3 if comparison.measure == DEPTH else 1
        spans = [comparison.averaged(cells) for cells in (*comparison.by_source.values(), comparison.cells)]
        spans += [[cell] for cell in comparison.cells]
        counts = {len(column.means(cells)) for column in comparison.columns for cells in spans if cells} - {0}
        self._seeds = counts.pop() if len(counts) == 1 else None  # when n is the same everywhere
        self.grids = [grid for grid in self._lay_out() if grid.rows]
        self.reading_notes = reading_notes(comparison.measure, self._seeds)
        self.notes = self.reading_notes + run_notes(comparison)

    def _lay_out(self) -> Iterator[Grid]:
        comparison, by_source = self.comparison, self.comparison.by_source
        are_candidates = not comparison.is_benchmark and len(by_source) == 1 and len(comparison.columns) > 1
        if comparison.measure == DEPTH:
            for (source, target), cells in grouped(comparison.cells, lambda cell: cell[:2]).items():
                yield self._methods_down(f"From {source} to {target}", {cell.metric: [cell] for cell in cells})
        elif comparison.protocol == "leave-one-out":
            yield self._methods_down("By held-out domain", self._by_target(comparison.cells))
        elif categories := corruption_categories(comparison):
            yield self._by_severity(categories)
        elif len(comparison.lineup) <= MOST_COLUMNS and not are_candidates:
            yield self._methods_across()
        else:
            averages = {source: own for source, cells in by_source.items() if (own := comparison.averaged(cells))}
            if len(averages) > 1:
                yield self._methods_down("Average from each source", self._with_average(averages), fewest=2)
            for source, cells in by_source.items():
                yield self._methods_down(f"From {source}", self._by_target(cells))

    def _methods_down(self, caption: str, spans: Spans, fewest: int = 1) -> Grid:
        return Grid(caption, [Entry("Method"), *map(Entry, spans)], [self._method_rows(spans, fewest)], 1)

    def _method_rows(self, spans: Spans, fewest: int = 1) -> list[list[Entry]]:
        """Those that have at least `fewest` figures."""
        rows = [
            [
                _name(column),
                *(self._entry(column, cells, heading.startswith(AVERAGE)) for heading, cells in spans.items()),
            ]
            for column in self.comparison.lineup
        ]
        return [row for row in rows if sum(entry.text != MISSING for entry in row[1:]) >= fewest]

    def _methods_across(self) -> Grid:
        comparison = self.comparison
        spans = [(source, self._by_target(cells)) for source, cells in comparison.by_source.items()]
        if len(spans) > 1 and (overall := self._average(comparison.cells)):
            spans.append((f"All {len(spans)}", overall))

        def row(source: str, heading: str, cells: list[Cell]) -> list[Entry]:
            figures = (self._entry(column, cells, len(cells) > 1) for column in comparison.lineup)
            return [Entry(source), Entry(heading, is_average=len(cells) > 1), *figures]

        header = [Entry("Source"), Entry("Shift" if comparison.measure == PROXY else "Target")]
        blocks = [[row(source, *span) for span in own.items()] for source, own in spans]
        return Grid("", [*header, *map(_name, comparison.lineup)], blocks, 2)

    def _by_severity(self, categories: Mapping[str, Spans]) -> Grid:
        levels = {level: [own[level] for own in categories.values()] for level in next(iter(categories.values()))}
        overall = {level: [cell for cells in spans for cell in cells] for level, spans in levels.items()}
        blocks = [
            [[Entry(category), *row] for row in self._method_rows(self._with_average(spans))]
            for category, spans in {**categories, f"All {len(categories)}": overall}.items()
        ]
        header = ["Category", "Method", *overall, f"{AVERAGE}{len(overall)}"]
        return Grid("By category and severity", list(map(Entry, header)), blocks, 2)

    def _by_target(self, cells: list[Cell]) -> Spans:
        return self._with_average({cell.target: [cell] for cell in cells})

    def _with_average(self, spans: Spans) -> Spans:
        return {**spans, **self._average([cell for cells in spans.values() for cell in cells])}

    def _average(self, cells: list[Cell]) -> Spans:
        counted = self.comparison.averaged(cells)
        return {f"{AVERAGE}{len(counted)}": counted} if len(counted) > 1 else {}

    def _entry(self, column: Column | PublishedColumn, cells: list[Cell], is_average: bool) -> Entry:
        if isinstance(column, PublishedColumn):
            mean = column.mean(cells)
            return Entry(MISSING if mean is None else f"{mean:.{max(2, self._digits)}f}", True, is_average)
        if not (means := column.means(cells)):
            return Entry(MISSING)
        spread = f" ± {np.std(means, ddof=1):.{self._digits}f}" if len(means) > 1 else ""
        count = "" if len(means) == self._seeds else f" (n = {len(means)})"
        return Entry(f"{np.mean(means):.{self._digits}f}{spread}{count}", False, is_average)


def corruption_categories(comparison: Comparison) -> dict[str, dict[str, list[Cell]]]:
    """CIFAR-10-C's cells by category and severity, when they fill such a grid."""
    if comparison.dataset != "cifar10c" or len(comparison.by_source) > 1:
        return {}
    categories: dict[str, dict[str, list[Cell]]] = {}
    for cell in comparison.cells:
        category, _, level = cell.target.rpartition("-")
        categories.setdefault(category, {})[level] = [cell]
    return categories if "" not in categories and len({tuple(own) for own in categories.values()}) == 1 else {}


def _name(column: Column | PublishedColumn) -> Entry:
    return Entry(column.label, isinstance(column, PublishedColumn))
