"""Figures of single runs. One run stands for each column, so that the page stays small however many there are."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, starmap
from pathlib import Path

import numpy as np

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.tensors import map_tensors
from sdg.stages.report.archive import FEATURES, INVERTED, SAMPLES, SEARCH_CHART, Archive, Series, file_of, logged
from sdg.stages.report.comparisons import Column, Comparison
from sdg.stages.report.html.charts import Figure, curves, picture, scatter
from sdg.stages.report.scores import Score

FIRST_SHOWN = ("stydesty", "cyclemix", "erm")
VALIDATION, PROBABILITY = "validation/", "probability/"
FEWEST_EMBEDDED, MOST_EMBEDDED = 4, 192  # images in a t-SNE


@dataclass(frozen=True)
class Example:
    label: str
    score: Score
    run: Artifact | None

    @property
    def caption(self) -> str:
        return f"{self.label}, from {self.score.source}, seed {self.score.seed}"


def examples(comparison: Comparison, archive: Archive, most: int) -> list[Example]:
    """The papers' methods come first, then one column of every other method, then the remaining variants."""
    sources, plainest = list(comparison.by_source), dict[str, Column]()
    for column in sorted(comparison.columns, key=lambda column: len(column.named)):
        plainest.setdefault(column.method, column)

    def rank(column: Column) -> tuple[bool, int]:
        return plainest[column.method] is not column, (*FIRST_SHOWN, column.method).index(column.method)

    def example(column: Column) -> Example:
        score = min(column.kept.values(), key=lambda s: (not archive.has_run(s), sources.index(s.source), s.seed))
        return Example(column.label, score, archive.run(score))

    return [example(column) for column in sorted(comparison.columns, key=rank)[:most]]


def learning_curves(examples: list[Example]) -> Iterator[Figure]:
    validations: dict[str, Series] = {}
    losses = []
    for example in examples:
        log = logged(example.run)
        length = max((steps[-1] for steps, _ in log.values()), default=0)
        # Methods take different numbers of steps, so each is drawn against its own length.
        for name, (steps, values) in _under(VALIDATION, log).items():
            validations.setdefault(name, {})[example.label] = [100 * step / length for step in steps], values
        if terms := {name: points for name, points in log.items() if not name.startswith(VALIDATION)}:
            losses.append(curves(example.caption, terms, "step", "loss term"))
    for name, series in validations.items():
        yield curves("On held-out source images", series, "share of the run (%)", name)
    yield from losses


def searches(comparison: Comparison, archive: Archive) -> Iterator[Figure]:
    """One search for each source."""
    searched = [score for score in comparison.scores if score.configuration["cut"] == "searched"]
    for source in comparison.by_source:
        runs = {score.run: score for score in searched if score.source == source}.values()
        found = (archive.search_behind(score) for score in sorted(runs, key=_plainest_first))
        named = (archive.search_like(score) for score in comparison.scores if score.source == source and score.cut)
        search = next(filter(None, found), None) or next(named, None)
        if not search:
            continue
        caption = f"From {source}: {search.summary['cut']} was chosen"
        if chart := file_of(search, SEARCH_CHART):
            yield picture(caption, chart)
        elif series := _under(PROBABILITY, logged(search)):
            yield curves(caption, series, "step", "probability", lowest=0)


def embeddings(examples: list[Example], most: int) -> Iterator[Figure]:
    files = {example.caption: path for example in examples if (path := file_of(example.run, FEATURES))}
    return islice(filter(None, starmap(_embedding, files.items())), most)


def training_images(examples: list[Example]) -> Iterator[Figure]:
    for example in examples:
        if example.score.method != "erm" and (path := file_of(example.run, SAMPLES)):
            yield picture(example.caption, path)


def inverted_features(comparison: Comparison, archive: Archive) -> Iterator[Figure]:
    """Every run that has been inverted. Those from one source are neighbours, so cuts and ablations compare."""
    for source in comparison.by_source:
        for column in comparison.columns:
            scores = {score.seed: score for score in column.kept.values() if score.source == source}
            for _, score in sorted(scores.items()):
                caption = Example(column.label, score, None).caption
                for inversion in archive.inversions(score):
                    yield picture(f"{caption}, at {inversion.settings['cut']}", inversion.file(INVERTED))


def evaluation_sheets(examples: list[Example], name: str) -> Iterator[Figure]:
    for example in examples:
        if path := file_of(example.score.evaluation, name):
            yield picture(example.caption, path)


def _embedding(caption: str, path: Path) -> Figure | None:
    from sklearn.manifold import TSNE

    arrays = {name: array[:MOST_EMBEDDED] for name, array in map_tensors(path).items()}
    views = [arrays[name] for name in ("source", "restyled") if name in arrays]
    features = np.nan_to_num(np.concatenate(views)).astype(np.float32).reshape(len(views) * len(views[0]), -1)
    if len(arrays["labels"]) < FEWEST_EMBEDDED or not np.ptp(features, axis=0).any():
        return None
    points = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=500, random_state=0).fit_transform(features)
    return scatter(caption, np.split(points, len(views)), arrays["labels"])


def _plainest_first(score: Score) -> tuple[int, int]:
    return len(score.trained["departures"]), score.seed


def _under(prefix: str, log: Series) -> Series:
    return {name.removeprefix(prefix): points for name, points in log.items() if name.startswith(prefix)}
