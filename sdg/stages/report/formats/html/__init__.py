"""One self-contained page: each table, followed by the figures of its runs."""

from sdg.artifacts.output import OutputKind, opens_with
from sdg.stages.report.format import Contents, TextFormat

_OPENING = r"(<.*>\n)+<title>Domain generalization results</title>"


def render(contents: Contents) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from sdg.stages.report.formats.html.page import sections  # imports matplotlib

    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("page.html").render(sections=list(sections(contents)), remarks=contents.remarks)


FORMAT = TextFormat(render, (".html", ".htm"), OutputKind("an HTML report", opens_with(_OPENING)))
