"""One self-contained page: each table, followed by the figures of its runs."""

from sdg.stages.report.format import Contents, TextFormat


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


FORMAT = TextFormat(render, (".html", ".htm"))
