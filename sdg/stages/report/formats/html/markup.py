"""Tables and figures as HTML. Every piece of text goes through `escape` here."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

from sdg.stages.report.formats.html.charts import Figure
from sdg.stages.report.formats.html.confusion import Confusion
from sdg.stages.report.tables import Entry, Grid, Table


def text(tag: str, content: str, **attributes: str) -> str:
    return element(tag, [escape(content)], **attributes)


def element(tag: str, children: Iterable[str], **attributes: str) -> str:
    """`children` are markup. `kind` is the class attribute."""
    names = {"kind": "class"}
    written = "".join(f' {names.get(name, name)}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<{tag}{written}>{''.join(children)}</{tag}>"


def table(table: Table, notes: Sequence[str]) -> str:
    return "\n".join([*map(_grid, table.grids), element("ul", (text("li", note) for note in notes), kind="notes")])


def figure(figure: Figure) -> str:
    source = f"data:{figure.media_type};base64,{b64encode(figure.content).decode()}"
    keys = [text("span", name, style=f"--colour:{colour}") for name, colour in figure.legend.items()]
    parts = [text("figcaption", figure.caption), f'<img alt="{escape(figure.caption)}" src="{source}">']
    if figure.media_type == "image/svg+xml":
        return element("figure", [*parts, element("div", keys, kind="legend")], kind="chart")
    return element("figure", parts, kind="sheet", tabindex="0")  # it grows when it has the focus


def matrix(caption: str, confusion: Confusion) -> str:
    def cell(share: float) -> str:
        shade = f"background:rgb(59 110 165/{share:.0f}%)" + ";color:#fff" * (share > 60)
        return text("td", f"{share:.0f}", style=shade) if share >= 0.5 else "<td></td>"

    guesses = confusion.classes + [f"{confusion.omitted} others"] * bool(confusion.omitted)
    turn = "upright" if max(map(len, guesses)) <= 2 else "turned"
    header = element(
        "tr", ["<td></td>", *(element("th", [text("span", name, kind=turn)], title=name) for name in guesses)]
    )
    rows = [
        element("tr", [text("th", name, title=name), *map(cell, shares)])
        for name, shares in zip(confusion.classes, confusion.shares, strict=True)
    ]
    grid = element("table", [element("thead", [header]), element("tbody", rows)])
    return element("figure", [text("figcaption", caption), grid], kind="matrix")


def _grid(grid: Grid) -> str:
    def row(entries: Sequence[Entry], tag: str) -> str:
        cells = []
        for number, entry in enumerate(entries):
            kinds = {"name": number < grid.headings, "published": entry.is_published, "average": entry.is_average}
            cells.append(text(tag, entry.text, kind=" ".join(kind for kind, applies in kinds.items() if applies)))
        return element("tr", cells)

    caption = [text("caption", grid.caption)] if grid.caption else []
    blocks = [element("tbody", (row(entries, "td") for entries in block)) for block in grid.ruled_blocks]
    return element(
        "div", [element("table", [*caption, element("thead", [row(grid.header, "th")]), *blocks])], kind="scores"
    )
