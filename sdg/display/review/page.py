"""What the page shows, and how much of it. `page.html` lays it out."""

import io
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from sdg.display.html import render_page
from sdg.display.html.confusion import confusion
from sdg.display.review.scores import Accuracy, class_scores, collapses, rejections, suspects

PixelsAt = Callable[[int], NDArray[np.uint8]]

MOST_ROWS, MOST_SUSPECTS, MOST_MISTAKES = 30, 48, 24
THUMBNAIL = 160
THRESHOLDS = [0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99]
FLOORS = (96, 92, 80, 60, 40, 20, 0)  # of the curve's axis, which has four steps
FEWEST_KEPT = 5  # images behind a point of the curve


def render(predictions: pd.DataFrame, pixels_at: PixelsAt, title: str, how: str, findings: Sequence[str]) -> str:
    """The index of `predictions` is each row's position."""
    classes, suspected = class_scores(predictions), suspects(predictions)
    mistakes = predictions[predictions["label"] != predictions["predicted"]].drop(suspected.index)
    domains = [(name, Accuracy.of(part)) for name, part in predictions.groupby("domain", sort=False)]
    return render_page(
        __package__,
        title=title,
        how=how,
        findings=findings,
        most_rows=MOST_ROWS,
        accuracy=Accuracy.of(predictions),
        balanced=np.mean([score.accuracy.percent for score in classes]),
        collapses=collapses(predictions),
        domains=sorted(domains, key=lambda pair: pair[1].percent),
        classes=classes,
        confusion=confusion(predictions["label"].tolist(), predictions["predicted"].tolist()),
        rejections=rejections(predictions, THRESHOLDS),
        curve=_curve(predictions),
        suspects=_cards(suspected.head(MOST_SUSPECTS), pixels_at),
        suspect_count=len(suspected),
        mistakes=_cards(mistakes.nlargest(MOST_MISTAKES, "confidence"), pixels_at),
        mistake_count=len(mistakes),
    )


def _curve(predictions: pd.DataFrame) -> dict[str, Any]:
    """A point for each percent rejected, and the lowest accuracy on the axis."""
    thresholds = np.unique(np.quantile(predictions["confidence"], np.arange(100) / 100, method="lower")).tolist()
    first, *rest = rejections(predictions, thresholds)
    points = [first, *(point for point in rest if point.kept.total >= FEWEST_KEPT)]
    lowest = min(first.kept.interval[0], *(point.kept.percent for point in points))
    return {"points": points, "floor": next(floor for floor in FLOORS if floor <= lowest)}


def _cards(rows: pd.DataFrame, pixels_at: PixelsAt) -> list[dict[Any, Any]]:
    urls = [_data_url(pixels_at(position)) for position in rows.index.tolist()]
    return rows.assign(url=urls).to_dict("records")


def _data_url(pixels: NDArray[np.uint8]) -> str:
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    scale = min(1, THUMBNAIL / max(image.size))  # Pillow's `thumbnail` leaves a very wide image no height
    image = image.resize((max(1, round(scale * image.width)), max(1, round(scale * image.height))))
    image.save(buffer, "JPEG", quality=85, subsampling=0)
    return f"data:image/jpeg;base64,{b64encode(buffer.getvalue()).decode()}"
