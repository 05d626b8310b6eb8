"""Scores as tables in the shape of the papers', ready for any output format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from sdg.stages.report.labels import column_labels, describe_column
from sdg.stages.report.published import Cell, PublishedColumn, published_for

GROUPING = ["dataset", "trained_on", "backbone", "protocol", "metric"]
MOST_COLUMNS = 4  # with one source and more columns than this, methods go down the side
MISSING = "–"


@dataclass(frozen=True)
class Table:
    title: str
    cells: pd.DataFrame  # text only
    headings: int  # how many leading columns name the row, and hold no figures
    notes: list[str]
    scores: pd.DataFrame  # the rows behind it, each with its column's `label`


def tables(scores: pd.DataFrame) -> list[Table]:
    if scores.empty:
        return []
    groups = (group for _, group in scores.groupby(GROUPING, sort=False))
    return [_table(version) for group in groups for version in _by_data_version(group)]


def _by_data_version(scores: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Scores share a table only if they agree on what each domain holds."""
    while len(scores):
        agreed: dict[tuple[str, str], str] = {}
        fits = []
        for fingerprints in scores["fingerprints"]:
            fits.append(all(agreed.get(domain, value) == value for domain, value in fingerprints.items()))
            agreed |= fingerprints if fits[-1] else {}
        yield scores[fits]
        scores = scores[[not fit for fit in fits]]


def _table(scores: pd.DataFrame) -> Table:
    first = scores.iloc[0]
    variants = scores.drop_duplicates("variant").set_index("variant")
    labels = column_labels(variants["configuration"].to_dict(), variants["departures"].to_dict())  # type: ignore[arg-type]
    scores = scores.assign(label=scores["variant"].map(labels))
    same_data = first["dataset"] == first["trained_on"]
    papers = published_for(first["dataset"], first["backbone"], first["protocol"], first["metric"]) if same_data else []

    cells = _ordered(set(zip(scores["source"], scores["target"], strict=True)), [c for p in papers for c in p.cells])
    rows = _rows(cells)
    digits = 1 if first["metric"] == "accuracy" else 3
    columns: dict[str, list[str]] = {}
    notes = []
    for label in sorted(labels.values(), key=lambda label: (label.split()[0] != "erm", label.split()[0], label)):
        own = scores[scores["label"] == label]
        by_seed = own.drop_duplicates(["seed", "source", "target"]).pivot(
            index="seed", columns=["source", "target"], values="value"
        )
        columns[label] = [_ours(by_seed, members, digits) for members in rows.values()]
        notes += [describe_column(label, own), *_missing(label, by_seed, cells)]
    for paper in papers:
        shown = [column for column in paper.columns if _applies(column, variants["configuration"], cells)]
        for column in shown:
            columns[f"{column.label} (published)"] = [_theirs(column, members, digits) for members in rows.values()]
        notes += [paper.note] if shown else []
    if irregularities := first["irregularities"]:
        notes.insert(0, f"Not the standard {first['dataset']}: {irregularities}.")
    notes.insert(0, "Mean ± sample deviation over n seeds. An average counts only the seeds that have all its cells.")

    frame, headings = _layout(rows, columns, first["protocol"])
    data = first["dataset"] if same_data else f"{first['trained_on']} to {first['dataset']}"
    unit = " (%)" if first["metric"] == "accuracy" else ""
    title = f"{data}, {first['backbone']}, {first['protocol']}: {first['metric']}{unit}"
    return Table(title + (" (non-standard data)" if irregularities else ""), frame, headings, notes, scores)


def _ordered(cells: set[Cell], published: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in dict.fromkeys(published) if cell in cells] + sorted(cells - set(published))


def _rows(cells: list[Cell]) -> dict[Cell, list[Cell]]:
    """Each row's heading, and the cells that it averages."""
    sources = list(dict.fromkeys(source for source, _ in cells))
    rows: dict[Cell, list[Cell]] = {}
    for source in sources:
        own = [cell for cell in cells if cell[0] == source]
        rows |= {cell: [cell] for cell in own}
        if len(own) > 1:
            rows[source, f"Avg. of {len(own)}"] = own
    if len(sources) > 1:
        rows[f"All {len(sources)}", f"Avg. of {len(cells)}"] = cells
    return rows


def _ours(by_seed: pd.DataFrame, members: list[Cell], digits: int) -> str:
    means = by_seed.reindex(columns=members).dropna().mean(axis=1)
    if means.empty:
        return MISSING
    spread = f" ± {means.std():.{digits}f}" if len(means) > 1 else ""
    return f"{means.mean():.{digits}f}{spread} (n = {len(means)})"


def _theirs(column: PublishedColumn, members: list[Cell], digits: int) -> str:
    if not all(cell in column.cells for cell in members):
        return MISSING
    return f"{sum(column.cells[cell] for cell in members) / len(members):.{max(2, digits)}f}"


def _applies(column: PublishedColumn, configurations: pd.Series, cells: list[Cell]) -> bool:
    has_a_run = any(column.when.items() <= configuration.items() for configuration in configurations)
    return has_a_run and any(cell in column.cells for cell in cells)


def _missing(label: str, by_seed: pd.DataFrame, cells: list[Cell]) -> list[str]:
    absent = by_seed.reindex(columns=cells).isna()
    gaps = {f"{cell[0]} with seed {seed}": None for cell in cells for seed in absent.index[absent[cell]]}
    return [f"{label} has no score from {', '.join(gaps)}."] if gaps else []


def _layout(rows: dict[Cell, list[Cell]], columns: dict[str, list[str]], protocol: str) -> tuple[pd.DataFrame, int]:
    sources = {source for source, _ in rows}
    if protocol == "leave-one-out" or (len(sources) == 1 and len(columns) > MOST_COLUMNS):
        side = "Method" if protocol == "leave-one-out" else f"Method, from {min(sources)}"
        body = [[label, *figures] for label, figures in columns.items()]
        return pd.DataFrame(body, columns=[side, *(target for _, target in rows)]), 1
    body = [[*heading, *figures] for heading, *figures in zip(rows, *columns.values(), strict=True)]
    return pd.DataFrame(body, columns=["Source", "Target", *columns]), 2
