"""Which views of the images keep their labels, and which of those are worth fitting."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from sdg.core.data.bank import Rows
from sdg.core.probe.examples import Embedded
from sdg.core.probe.heads import Fitting
from sdg.core.probe.validation import TIE, Tuned, cross_validate, tune
from sdg.core.probe.views import PLAIN

TRIAL_IMAGES, TRIAL_IMAGES_PER_CLASS = 96, 6  # whichever gives more
MOST_VIEWED = 2000  # images of each view that pays
# A view keeps the label if a head that was fitted to it keeps this share of its lead over chance on it. A change that
# keeps the label leaves about 0.9, and one that does not leaves about 0.
KEPT = 0.6
CLEAR = 15.0  # points above chance, below which a trial's score is too weak to say that of any view
PAYS = 2.0  # points, on the plain and the changed images together

Verdict = Literal["changes labels", "pays", "idle"]
Embed = Callable[[str, Rows], Embedded]


def augment(
    fitting: Fitting, tuned: Tuned, views: Sequence[str], embed: Embed, **fixed: float | None
) -> tuple[Fitting, Tuned, dict[str, Verdict]]:
    """The fitting with the views that pay, tuned again. `fixed` are the arguments of `tune` that the user gave."""
    verdicts = _try_views(fitting, tuned, views, embed) if views else {}
    if paying := [view for view, verdict in verdicts.items() if verdict == "pays"]:
        rows = fitting.examples.sample(MOST_VIEWED).rows
        augmented = replace(fitting, views=[*fitting.views, *(embed(view, rows) for view in paying)])
        retuned = tune(augmented, **fixed)
        # The trial was small, so all the images have the last word, if they can tell a loss from noise.
        loss, error = tuned.outcome.lead_over(retuned.outcome)
        if loss <= max(TIE, error):
            return augmented, retuned, verdicts
        verdicts |= dict.fromkeys(paying, "idle")
    return fitting, tuned, verdicts


def _try_views(fitting: Fitting, tuned: Tuned, views: Sequence[str], embed: Embed) -> dict[str, Verdict]:
    """On a sample, and within the domains, since a view's effect on labels does not depend on the domain."""
    examples = fitting.examples.balanced_sample(max(TRIAL_IMAGES, TRIAL_IMAGES_PER_CLASS * fitting.examples.classes))
    plain = embed(PLAIN, examples.rows)
    trial = Fitting(replace(examples, site_folds=None), [plain], fitting.names)
    head = [min(tuned.shrinkage, 1.0)], [tuned.trust]  # a strong penalty could not learn to ignore a change

    [before] = cross_validate(trial, *head)
    lead = before.score.item() - before.chance
    if lead < CLEAR:
        return dict.fromkeys(views, "idle")
    changed = [embed(view, examples.rows) for view in views]
    verdicts: dict[str, Verdict] = {}
    for name, view, unprepared in zip(views, changed, cross_validate(trial, *head, changed), strict=True):
        on_plain, on_view = cross_validate(replace(trial, views=[plain, view]), *head, [plain, view])
        gain = (on_plain.score + on_view.score - before.score - unprepared.score).item() / 2
        if on_view.score.item() - before.chance < KEPT * lead:
            verdicts[name] = "changes labels"
        else:
            verdicts[name] = "pays" if gain >= PAYS else "idle"
    return verdicts
