"""One row for each score. Written without pandas, whose import takes longer than the rest of a report."""

import csv
import io

from sdg.display.progress import say
from sdg.display.spreadsheet import as_cell
from sdg.stages.report.format import Contents, TextFormat
from sdg.stages.report.scores import PUBLIC_COLUMNS, read_scores, score_rows


def render(contents: Contents) -> str:
    for remark in contents.remarks:  # a CSV cannot hold them
        say(remark)
    text, rows = io.StringIO(), sorted(score_rows(read_scores(contents.evaluations)))
    cells = [[as_cell(value) if isinstance(value, str) else value for value in row] for row in rows]
    csv.writer(text, lineterminator="\n").writerows([PUBLIC_COLUMNS, *cells])
    return text.getvalue()


FORMAT = TextFormat(render, (".csv",))
