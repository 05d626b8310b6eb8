"""Figures of single runs. One run stands for each column, so that the page stays small however many there are."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, starmap
from pathlib import Path

import numpy as np

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import CUTS_CHART, DECODED_FEATURES, FEATURES, SAMPLES, SEARCH
from sdg.artifacts.tensors import map_tensors
from sdg.stages.report.comparisons import Column, Comparison
from sdg.stages.report.formats.html.charts import Figure, curves, scatter, sheet_figure
from sdg.stages.report.run_files import RunFiles, Series, file_of, logged
from sdg.stages.report.scores import CONTROLS, Score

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

    @property
    def lost_features(self) -> bool:
        """A root is often copied without its safetensors, which are most of its size."""
        return bool(self.run and FEATURES in self.run.manifest.files and not (self.run.folder / FEATURES).exists())


def examples(comparison: Comparison, run_files: RunFiles, most: int) -> list[Example]:
    """Featured methods come first, then one column of every other method, then the remaining variants."""
    sources, plainest = list(comparison.by_source), dict[str, Column]()
    for column in sorted(comparison.columns, key=lambda column: len(column.named)):
        plainest.setdefault(column.method, column)

    def rank(column: Column) -> tuple[bool, bool]:
        return plainest[column.method] is not column, not column.scores[0].trained.get("featured")

    def example(column: Column) -> Example:
        score = min(column.kept.values(), key=lambda s: (not run_files.has_run(s), sources.index(s.source), s.seed))
        return Example(column.label, score, run_files.run(score))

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


def searches(comparison: Comparison, run_files: RunFiles) -> Iterator[Figure]:
    """One search for each source."""
    searched = [score for score in comparison.scores if score.configuration["cut"] == "searched"]
    for source in comparison.by_source:
        runs = {score.run: score for score in searched if score.source == source}.values()
        found = (run_files.search_behind(score) for score in sorted(runs, key=_plainest_first))
        named = (run_files.search_like(score) for score in comparison.scores if score.source == source and score.cut)
        search = next(filter(None, found), None) or next(named, None)
        if not search:
            continue
        caption = f"From {source}: {SEARCH.summary(search)['cut']} was chosen"
        if chart := file_of(search, CUTS_CHART):
            yield sheet_figure(caption, chart)
        elif series := _under(PROBABILITY, logged(search)):
            yield curves(caption, series, "step", "probability", lowest=0)


def embeddings(examples: list[Example], most: int) -> Iterator[Figure]:
    whole = [example for example in examples if not example.lost_features]
    files = {example.caption: path for example in whole if (path := file_of(example.run, FEATURES))}
    return islice(filter(None, starmap(_embedding, files.items())), most)


def training_images(examples: list[Example]) -> Iterator[Figure]:
    for example in examples:
        if example.score.method not in CONTROLS and (path := file_of(example.run, SAMPLES)):
            yield sheet_figure(example.caption, path)


def inverted_features(comparison: Comparison, run_files: RunFiles) -> Iterator[Figure]:
    """Every run that has been inverted. Those from one source are neighbours, so cuts and ablations compare."""
    for source in comparison.by_source:
        for column in comparison.columns:
            scores = {score.seed: score for score in column.kept.values() if score.source == source}
            for _, score in sorted(scores.items()):
                caption = Example(column.label, score, None).caption
                for inversion in run_files.inversions(score):
                    yield sheet_figure(f"{caption}, at {inversion.settings['cut']}", inversion.file(DECODED_FEATURES))


def evaluation_sheets(examples: list[Example], name: str) -> Iterator[Figure]:
    for example in examples:
        if path := file_of(example.score.evaluation, name):
            yield sheet_figure(example.caption, path)


def _embedding(caption: str, path: Path) -> Figure | None:
    from sklearn.manifold import TSNE

    arrays = {name: array[:MOST_EMBEDDED] for name, array in map_tensors(path).items()}
    versions = [arrays[name] for name in ("source", "restyled") if name in arrays]
    features = np.nan_to_num(np.concatenate(versions)).astype(np.float32).reshape(len(versions) * len(versions[0]), -1)
    if len(arrays["labels"]) < FEWEST_EMBEDDED or not np.ptp(features, axis=0).any():
        return None
    points = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=500, random_state=0).fit_transform(features)
    return scatter(caption, np.split(points, len(versions)), arrays["labels"])


def _plainest_first(score: Score) -> tuple[int, int]:
    return len(score.trained["departures"]), score.seed


def _under(prefix: str, log: Series) -> Series:
    return {name.removeprefix(prefix): points for name, points in log.items() if name.startswith(prefix)}
