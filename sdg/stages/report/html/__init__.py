"""One self-contained page: each table, followed by the figures of its runs."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sdg.stages.report.archive import Archive, file_of
from sdg.stages.report.comparisons import MAIN_MEASURES, MEASURE_NAMES, Comparison
from sdg.stages.report.html import markup, runs, studies
from sdg.stages.report.html.charts import Figure
from sdg.stages.report.html.confusion import confusion
from sdg.stages.report.html.markup import element, text
from sdg.stages.report.scores import ACCURACY, PROXY
from sdg.stages.report.tables import Table

# Shared among a page's tables. A t-SNE takes about a second, and a sheet of mistakes is the largest picture.
MOST_RUNS, MOST_CLOSE_UPS = 48, 9


def html(comparisons: Sequence[Comparison], remarks: Sequence[str], archive: Archive) -> str:
    main = [comparison for comparison in comparisons if comparison.measure in MAIN_MEASURES]
    contents, sections = [], []
    for number, comparison in enumerate(main, 1):
        others = [other for other in comparisons if other.measure not in MAIN_MEASURES and _belongs(other, comparison)]
        table = Table(comparison)
        parts = [text("h2", f"{number}. {table.title}"), markup.table(table, table.notes), *map(_folded, others)]
        parts += _figures(comparison, archive, len(main))
        contents.append(element("li", [text("a", comparison.title, href=f"#table-{number}")]))
        sections.append(element("section", ["\n".join(parts)], id=f"table-{number}"))
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Domain generalization results</title>\n<style>\n{style}</style>",
        "<h1>Domain generalization results</h1>",
        element("ol", contents, kind="contents") if len(contents) > 1 else "",
        *sections,
        element("ul", (text("li", remark) for remark in remarks), kind="notes"),
        "</html>\n",
    ]
    return "\n".join(lines)


def _belongs(other: Comparison, comparison: Comparison) -> bool:
    newest = other.scores[0].evaluation
    return comparison.measure == ACCURACY and any(score.evaluation is newest for score in comparison.scores)


def _folded(comparison: Comparison) -> str:
    table = Table(comparison)
    name = MEASURE_NAMES.get(comparison.measure, comparison.measure)
    return element("details", [text("summary", name.capitalize()), markup.table(table, table.reading_notes)])


def _figures(comparison: Comparison, archive: Archive, tables: int) -> Iterator[str]:
    examples = runs.examples(comparison, archive, max(2, MOST_RUNS // tables))
    close_ups = max(1, MOST_CLOSE_UPS // tables)
    if comparison.measure == ACCURACY:
        spread = "Mean over the targets; whiskers are the deviation over seeds."
        yield _gallery("Accuracy by cut", spread, studies.by_cut(comparison, archive))
        yield _gallery("Sensitivity", spread, studies.by_setting(comparison))
        yield _gallery("Accuracy by severity", "", studies.by_severity(comparison))
    if len(examples) < len(comparison.columns):
        yield text(
            "p", f"The figures below show {len(examples)} of the {len(comparison.columns)} columns.", kind="notes"
        )
    if deleted := [example.caption for example in examples if not example.run]:
        yield text(
            "p", f"These runs' folders are gone, and with them some figures: {'; '.join(deleted)}.", kind="notes"
        )
    yield _gallery("Learning curves", "", runs.learning_curves(examples))
    yield _gallery("The search", "The probability of each cut over time.", runs.searches(comparison, archive))
    yield _gallery(
        "Training images", "Source images, and what each method makes of them.", runs.training_images(examples)
    )
    yield _gallery(
        "Features",
        "t-SNE of source images (dots) and of the method's version of each (crosses), coloured by class.",
        runs.embeddings(examples, close_ups),
    )
    matrices = [
        markup.matrix(example.caption, confusion(path))
        for example in examples
        if (path := file_of(example.score.evaluation, "predictions.csv"))
    ]
    scope = "shifted source images" if comparison.measure == PROXY else "targets"
    yield _block(
        "Confusion", f"Percent of each true class (row) by predicted class (column), over all the {scope}.", matrices
    )
    yield _gallery("Mistakes", "", runs.evaluation_sheets(examples[:close_ups], "mistakes.png"))
    yield _gallery("Depth maps", "Near is bright.", runs.evaluation_sheets(examples, "depth.png"))


def _gallery(heading: str, explanation: str, figures: Iterable[Figure]) -> str:
    return _block(heading, explanation, list(map(markup.figure, figures)))


def _block(heading: str, explanation: str, figures: list[str]) -> str:
    lead = text("p", explanation, kind="notes") if explanation else ""
    return text("h3", heading) + lead + element("div", figures, kind="gallery") if figures else ""
