"""What a search found, in words and as a chart."""

import io
from collections.abc import Iterator

from sdg.artifacts.kinds import SearchSummary
from sdg.display.text import aligned

BAR_LENGTH = 30  # characters, for the best score


def describe(summary: SearchSummary) -> Iterator[str]:
    cut, tied = summary["cut"], ", ".join(summary.get("tied", ()))
    if "scores" in summary:
        yield f"Mean {summary['criterion']} on held-out source images in three unseen styles, at {summary['size']} px:"
        yield from _score_table(summary).splitlines()
        tie = f"a tie between {tied}, which goes to the earliest within a standard error of the best"
        yield f"Cut: {cut} ({tie if tied else 'clearly the best'})"
    elif "probabilities" in summary:
        if "coarse_cut" in summary:
            yield f"The coarse round chose {summary['coarse_cut']}; the fine round compared the cuts around it."
        shares = ", ".join(f"{name} {share:.2f}" for name, share in summary["probabilities"].items() if share)
        ending = "settled after" if summary["settled"] else "not settled at the cap of"
        yield f"Cut: {cut} ({shares}; {ending} {summary['steps']} steps)"
        if tied:
            yield f"By their losses it is a tie between {tied}, which goes to the likeliest."
    else:
        yield f"Cut: {cut} (the only candidate)"


def _score_table(summary: SearchSummary) -> str:
    best, error = max(summary["scores"].values()), summary["standard_error"]
    decimals = 1 if best > 1 else 3
    rows = [
        (f"  {cut}", f"{score:.{decimals}f} ± {error:.{decimals}f}", "█" * round(BAR_LENGTH * score / (best or 1)))
        for cut, score in summary["scores"].items()
    ]
    return aligned(rows)


def chart(summary: SearchSummary) -> bytes:
    """The score by cut with its standard error, then each loss by cut, as in the paper's Figure 3."""
    from matplotlib.figure import Figure

    cuts = list(summary["scores"])
    figure = Figure((max(9, 0.7 * len(cuts)), 3), layout="constrained")
    panels = figure.subplots(1, 1 + len(summary["losses"]))
    panels[0].errorbar(cuts, list(summary["scores"].values()), summary["standard_error"], fmt="o", capsize=3)
    panels[0].plot([summary["cut"]], [summary["scores"][summary["cut"]]], "o", markersize=9, zorder=3)
    panels[0].set_xlabel(f"{summary['cut']} was chosen")
    panels[0].set_title(f"{summary['criterion']} ± standard error")
    for axes, (name, losses) in zip(panels[1:], summary["losses"].items(), strict=True):
        axes.plot(cuts, [losses[cut] for cut in cuts], "o-")
        axes.set_title(f"{name} loss")
    for axes in panels:
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params("x", labelrotation=90 if len(cuts) > 4 else 0)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return buffer.getvalue()
