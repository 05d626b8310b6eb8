"""Small figures for the page. Captions and legends stay outside the image, as text for the browser to set."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image

from sdg.stages.report.run_files import Series

BLUE, ORANGE = "#3b6ea5", "#e8862e"
# Twenty, the darker ten first.
PALETTE = [matplotlib.colors.to_hex(matplotlib.colormaps["tab20"](n)) for n in (*range(0, 20, 2), *range(1, 20, 2))]
MOST_POINTS = 200  # of a curve
WIDEST, TALLEST = 1200, 2400  # pixels of a sheet

_STYLE: Any = {
    "text.parse_math": False,  # a user's name may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "sdg",
    "font.size": 8,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
}


@dataclass
class Figure:
    caption: str
    media_type: str = "image/svg+xml"
    content: bytes = b""
    legend: dict[str, str] = field(default_factory=dict)  # the colour of each name

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{b64encode(self.content).decode()}"


def curves(caption: str, series: Series, x: str, y: str, lowest: float | None = None) -> Figure:
    figure = Figure(caption, legend=_colours(series))
    with _axes(figure, x, y) as axes:
        for name, points in series.items():
            axes.plot(*map(_thinned, points), color=figure.legend[name], marker="o" if len(points[0]) <= 12 else "")
        axes.set_ylim(bottom=lowest)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    return figure


def profiles(caption: str, samples: Mapping[str, Sequence[Sequence[float]]], x: str, ticks: Sequence[str]) -> Figure:
    """A line for each name, through the accuracies of its seeds at each tick."""
    figure = Figure(caption, legend=_colours(samples))
    with _axes(figure, x, "accuracy (%)", ticks) as axes:
        for name, points in samples.items():
            axes.errorbar(range(len(ticks)), *_spread(points), color=figure.legend[name], marker="o", elinewidth=0.7)
    return figure


def bars(caption: str, samples: Mapping[str, Sequence[float]], x: str, marked: set[str], reason: str) -> Figure:
    """A bar for each name. Those in `marked` stand out, and the legend gives the reason."""
    figure = Figure(caption, legend={reason: ORANGE} if marked & samples.keys() else {})
    with _axes(figure, x, "accuracy (%)", list(samples)) as axes:
        means, deviations = _spread(list(samples.values()))
        colours = [ORANGE if name in marked else BLUE for name in samples]
        drawn = axes.bar(range(len(samples)), means, 0.7, yerr=deviations, color=colours, error_kw={"lw": 0.7})
        if len(samples) <= 8:
            axes.bar_label(drawn, fmt="%.1f", padding=1, fontsize=7)
            axes.margins(y=0.1)
    return figure


def scatter(caption: str, points: Sequence[NDArray[Any]], labels: NDArray[Any]) -> Figure:
    """Dots for the first set of points and crosses for the second, coloured by class."""
    figure = Figure(caption)
    with _axes(figure, "", "") as axes:
        colours = [PALETTE[label % len(PALETTE)] for label in labels.tolist()]
        for own, marker, width in zip(points, "ox", (0, 0.7), strict=False):
            axes.scatter(
                own[:, 0], own[:, 1], s=10, c=colours, marker=marker, linewidths=width, alpha=0.8, rasterized=True
            )
        axes.set_axis_off()
        axes.set_position((0.02, 0.02, 0.96, 0.96))
    return figure


def sheet_figure(caption: str, path: Path) -> Figure:
    """As WebP, which is about a tenth of the PNG's size."""
    buffer = io.BytesIO()
    with Image.open(path) as image:
        image.thumbnail((WIDEST, TALLEST))
        image.convert("RGB").save(buffer, "WEBP", quality=80, method=2)
    return Figure(caption, "image/webp", buffer.getvalue())


@contextmanager
def _axes(figure: Figure, x: str, y: str, ticks: Sequence[str] = ()) -> Iterator[Axes]:
    """Axes whose drawing becomes the figure's content. Margins are fixed, since computing them doubles the time."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        is_crowded = len(ticks) * max(map(len, ticks), default=0) > 36
        canvas, bottom = Canvas((3.2, 2.3)), 0.32 if is_crowded else 0.18
        axes = canvas.add_axes((0.2, bottom, 0.76, 0.95 - bottom), xlabel=x, ylabel=y)
        axes.locator_params(nbins=5)
        if ticks:
            slant: Any = {"rotation": 50, "ha": "right", "rotation_mode": "anchor", "fontsize": 7} if is_crowded else {}
            axes.set_xticks(range(len(ticks)), ticks, **slant)
        yield axes
        buffer = io.BytesIO()
        canvas.savefig(buffer, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    figure.content = buffer.getvalue()


def _colours(names: Mapping[str, object]) -> dict[str, str]:
    return {name: PALETTE[number % len(PALETTE)] for number, name in enumerate(names)}


def _spread(samples: Sequence[Sequence[float]]) -> tuple[list[float], list[float]]:
    means = [float(np.mean(values)) if values else np.nan for values in samples]
    return means, [float(np.std(values, ddof=1)) if len(values) > 1 else 0.0 for values in samples]


def _thinned(values: list[float]) -> list[float]:
    return [float(part.mean()) for part in np.array_split(values, min(len(values), MOST_POINTS))]
