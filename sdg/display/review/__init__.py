"""How a classifier did on labelled images that it was not trained on: a page, two tables and a few lines."""

from collections.abc import Sequence

import pandas as pd

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.kinds import PREDICTIONS, REVIEW, SUSPECTS
from sdg.display.review.page import PixelsAt, render
from sdg.display.review.scores import Accuracy, collapses, suspects
from sdg.display.spreadsheet import to_csv
from sdg.display.text import printable

MOST_NAMED = 5  # collapsed classes on the terminal


def write_review(
    draft: Draft, predictions: pd.DataFrame, pixels_at: PixelsAt, how: str, findings: Sequence[str] = ()
) -> None:
    """Writes nothing if there are no predictions.

    A row has the `domain`, `file`, `label`, `predicted`, its `confidence`, and the label's `label_confidence`.
    `pixels_at` gives the (H, W, 3) image of the row at a position, and `how` is such as "held-out source images".
    """
    if predictions.empty:
        return
    predictions = predictions.reset_index(drop=True).astype({"confidence": float, "label_confidence": float}).round(6)
    suspected = suspects(predictions)
    draft.write(PREDICTIONS, to_csv(predictions))
    draft.write(SUSPECTS, to_csv(suspected))

    shown = predictions.assign(
        **{name: predictions[name].map(printable) for name in ("domain", "file", "label", "predicted")}
    )
    title = printable(f"{draft.recipe.settings['dataset']}: {draft.recipe.kind} {draft.recipe.id}")
    draft.write(REVIEW, render(shown, pixels_at, title, printable(how), list(map(printable, findings))))
    collapsed = collapses(shown)
    draft.record["review"] = {
        "how": how,
        **Accuracy.of(predictions)._asdict(),
        "collapsed": collapsed[:MOST_NAMED],
        "more_collapsed": len(collapsed[MOST_NAMED:]),
        "suspects": len(suspected),
    }


def review_lines(artifact: Artifact) -> list[str]:
    """For the terminal. There are none if the artifact has no review."""
    if not (review := artifact.manifest.record.get("review")):
        return []
    lines = [f"Accuracy ({review['how']}): {Accuracy(review['right'], review['total'])}."]
    lines += [f"Collapsed: {phrase}." for phrase in review["collapsed"]]
    if review["more_collapsed"]:
        lines.append(f"Collapsed: {review['more_collapsed']:,} more.")
    lines.append(f"Labels that may be wrong: {review['suspects']:,}.")
    return [*map(printable, lines), printable(f"Review: {artifact.folder / REVIEW}")]
