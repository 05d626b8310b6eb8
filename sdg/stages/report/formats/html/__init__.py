"""One self-contained page: each table, followed by the figures of its runs."""

from sdg.artifacts.output import OutputKind, opens_with
from sdg.display.html import render_page
from sdg.stages.report.format import Contents, TextFormat

_OPENING = r"(<.*>\n)+<title>Domain generalization results</title>"


def render(contents: Contents) -> str:
    from sdg.stages.report.formats.html.page import sections  # imports matplotlib

    return render_page(__name__, sections=list(sections(contents)), remarks=contents.remarks)


FORMAT = TextFormat(render, (".html", ".htm"), OutputKind("an HTML report", opens_with(_OPENING)))
