"""One self-contained page: each table, followed by the figures of its runs."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sdg.artifacts.kinds import DEPTH_MAPS, MISTAKES, PREDICTIONS
from sdg.stages.report.comparisons import MAIN_MEASURES, MEASURE_NAMES, Comparison
from sdg.stages.report.formats.html import markup, runs, studies
from sdg.stages.report.formats.html.charts import Figure
from sdg.stages.report.formats.html.confusion import confusion
from sdg.stages.report.formats.html.markup import element, text
from sdg.stages.report.formats.html.runs import Example
from sdg.stages.report.run_files import RunFiles, file_of
from sdg.stages.report.scores import ACCURACY, PROXY
from sdg.stages.report.tables import Table

# Shared among a page's tables. A t-SNE takes about a second, and a sheet of mistakes is the largest image.
MOST_RUNS, MOST_CLOSE_UPS = 48, 9
DECODER = "Drawn by a linear decoder that was fitted to each run's features of source images."


def html(comparisons: Sequence[Comparison], remarks: Sequence[str], run_files: RunFiles) -> str:
    main = [comparison for comparison in comparisons if comparison.measure in MAIN_MEASURES]
    contents = [
        element("li", [text("a", comparison.title, href=f"#table-{number}")])
        for number, comparison in enumerate(main, 1)
    ]
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Domain generalization results</title>\n<style>\n{style}</style>",
        "<h1>Domain generalization results</h1>",
        element("ol", contents, kind="contents") if len(contents) > 1 else "",
        *_sections(main, [other for other in comparisons if other.measure not in MAIN_MEASURES], run_files),
        element("ul", (text("li", remark) for remark in remarks), kind="notes"),
        "</html>\n",
    ]
    return "\n".join(lines)


def _sections(main: list[Comparison], others: list[Comparison], run_files: RunFiles) -> Iterator[str]:
    drawn: set[str] = set()  # a run can be in several tables, and its training is shown under the first
    for number, comparison in enumerate(main, 1):
        table, close_ups = Table(comparison), max(1, MOST_CLOSE_UPS // len(main))
        parts = [text("h2", f"{number}. {table.title}"), markup.table(table, table.notes)]
        parts += [_folded(other) for other in others if _belongs(other, comparison)]
        parts += _studies(comparison, run_files)
        examples = runs.examples(comparison, run_files, max(2, MOST_RUNS // len(main)))
        if len(examples) < (columns := len(comparison.columns)):
            parts.append(text("p", f"The figures below show {len(examples)} of the {columns} columns.", kind="notes"))
        if new := [example for example in examples if example.score.run not in drawn]:
            parts += _training(comparison, new, run_files, close_ups)
            drawn.update(example.score.run for example in new)
        parts.append(_gallery("Features as images", DECODER, runs.inverted_features(comparison, run_files)))
        parts += _predictions(comparison, examples, close_ups)
        yield element("section", ["\n".join(filter(None, parts))], id=f"table-{number}")


def _belongs(other: Comparison, comparison: Comparison) -> bool:
    newest = other.scores[0].evaluation
    return comparison.measure == ACCURACY and any(score.evaluation is newest for score in comparison.scores)


def _folded(comparison: Comparison) -> str:
    table = Table(comparison)
    name = MEASURE_NAMES.get(comparison.measure, comparison.measure)
    return element("details", [text("summary", name.capitalize()), markup.table(table, table.reading_notes)])


def _studies(comparison: Comparison, run_files: RunFiles) -> Iterator[str]:
    if comparison.measure == ACCURACY:
        spread = "Mean over the targets; whiskers are the deviation over seeds."
        yield _gallery("Accuracy by cut", spread, studies.by_cut(comparison, run_files))
        yield _gallery("Sensitivity", spread, studies.by_setting(comparison))
        yield _gallery("Accuracy by severity", "", studies.by_severity(comparison))


def _training(comparison: Comparison, examples: list[Example], run_files: RunFiles, close_ups: int) -> Iterator[str]:
    if deleted := "; ".join(example.caption for example in examples if not example.run):
        yield text("p", f"These runs' folders are gone, and with them some figures: {deleted}.", kind="notes")
    yield _gallery("Learning curves", "", runs.learning_curves(examples))
    yield _gallery(
        "The search",
        "What it measured at each cut.",
        runs.searches(comparison, run_files),
    )
    yield _gallery("Training images", "What each method makes of the source images.", runs.training_images(examples))
    yield _gallery(
        "Features",
        "t-SNE of source images (dots) and of the method's version of each (crosses), coloured by class.",
        runs.embeddings(examples, close_ups),
    )


def _predictions(comparison: Comparison, examples: list[Example], close_ups: int) -> Iterator[str]:
    matrices = [
        markup.matrix(example.caption, confusion(path))
        for example in examples
        if (path := file_of(example.score.evaluation, PREDICTIONS))
    ]
    scope = "shifts" if comparison.measure == PROXY else "targets"
    explanation = f"Percent of each true class (row) by predicted class (column), over all the {scope}."
    yield _block("Confusion", explanation, matrices)
    yield _gallery("Mistakes", "", runs.evaluation_sheets(examples[:close_ups], MISTAKES))
    yield _gallery("Depth maps", "Near is bright.", runs.evaluation_sheets(examples, DEPTH_MAPS))


def _gallery(heading: str, explanation: str, figures: Iterable[Figure]) -> str:
    return _block(heading, explanation, list(map(markup.figure, figures)))


def _block(heading: str, explanation: str, figures: list[str]) -> str:
    lead = text("p", explanation, kind="notes") if explanation else ""
    return text("h3", heading) + lead + element("div", figures, kind="gallery") if figures else ""
