"""Figures across a table's columns: accuracy by cut, by a swept setting, and by severity."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sdg.artifacts.files import value_digest
from sdg.artifacts.kinds import SEARCH
from sdg.settings import as_written
from sdg.stages.report.comparisons import Column, Comparison, grouped
from sdg.stages.report.formats.html.charts import Figure, bars, profiles
from sdg.stages.report.labels import label
from sdg.stages.report.run_files import RunFiles
from sdg.stages.report.scores import Cell, Score
from sdg.stages.report.tables import corruption_categories

FEWEST_VALUES = 3  # two are an ablation, which the table shows well enough


def by_cut(comparison: Comparison, run_files: RunFiles) -> Iterator[Figure]:
    with_cuts = [column for column in comparison.columns if column.configuration["cut"]]
    for family in _families(with_cuts, lambda name: name == "cut" or name.startswith("search.")):
        for source, cells in comparison.by_source.items():
            # One score for each complete run, whether its cut was named or searched; the oldest first.
            runs = [
                (column.kept[cells[0], seed], mean)
                for column in family
                for seed, mean in column.means_by_seed(cells).items()
            ]
            runs.sort(key=lambda run: run[0].evaluation.manifest.record["finished"])
            at_cut = grouped(runs, lambda run: run[0].cut)
            by_seed = {cut: {score.seed: mean for score, mean in own} for cut, own in at_cut.items()}
            if len(by_seed) < 2 or all(_was_searched(score) for score, _ in runs):
                continue
            chosen, order = _search_result([score for score, _ in runs], run_files)
            samples = {cut: list(by_seed[cut].values()) for cut in (*order, *by_seed) if cut in by_seed}
            yield bars(f"{_family_label(family, 'cut')}, from {source}", samples, "cut", chosen, "chosen by the search")


def _search_result(runs: list[Score], run_files: RunFiles) -> tuple[set[str], list[str]]:
    """The cuts that searches chose, and their candidates, which are in order from input to output."""
    if searched := list(filter(_was_searched, runs)):
        return {score.cut for score in searched}, searched[0].configuration["search.candidates"]
    search = run_files.search_like(runs[0])
    return ({SEARCH.summary(search)["cut"]}, search.settings["candidates"]) if search else (set(), [])


def _was_searched(score: Score) -> bool:
    return score.configuration["cut"] == "searched"


def by_setting(comparison: Comparison) -> Iterator[Figure]:
    is_folds = comparison.protocol == "leave-one-out"
    lines = {"mean of the folds": comparison.cells} if is_folds else _from_each_source(comparison)
    for setting in dict.fromkeys(name for column in comparison.columns for name in column.changed_settings):
        having = [column for column in comparison.columns if _is_numeric(column.configuration.get(setting))]
        # A sweep hands the setting to its searches and translators too.
        for family in _families(having, lambda name, setting=setting: name.rpartition(".")[2] == setting):
            columns = {as_written(column.configuration[setting]) or "none": column for column in family}
            if len(columns) >= FEWEST_VALUES:
                ticks = sorted(columns, key=lambda tick: _magnitude(columns[tick].configuration[setting]))
                samples = {name: [columns[tick].means(cells) for tick in ticks] for name, cells in lines.items()}
                samples = {name: points for name, points in samples.items() if sum(map(bool, points)) > 1}
                if samples:
                    yield profiles(_family_label(family, setting), samples, setting, ticks)


def by_severity(comparison: Comparison) -> Iterator[Figure]:
    for category, levels in corruption_categories(comparison).items():
        samples = {column.label: [column.means(cells) for cells in levels.values()] for column in comparison.columns}
        yield profiles(category, samples, "severity", list(levels))


def _from_each_source(comparison: Comparison) -> dict[str, list[Cell]]:
    return {f"from {source}": cells for source, cells in comparison.by_source.items()}


def _families(columns: Sequence[Column], varies: Callable[..., bool]) -> list[list[Column]]:
    """Groups of columns that agree in every setting but those that may vary."""

    def fixed(column: Column) -> str:
        return value_digest({name: value for name, value in column.configuration.items() if not varies(name)})

    return list(grouped(columns, fixed).values())


def _family_label(family: list[Column], setting: str) -> str:
    shared = [name for name in family[0].named if name != setting and all(name in column.named for column in family)]
    return label(family[0].method, {name: family[0].configuration[name] for name in shared})


def _is_numeric(value: Any) -> bool:
    """A number, or a list of them such as the stylizer's kernels."""
    return all(map(_is_numeric, value)) if isinstance(value, list) else type(value) in (int, float)


def _magnitude(value: Any) -> tuple[float, ...]:
    return (len(value), *value) if isinstance(value, list) else (value,)
