"""What a probe found out about the data, in plain lines."""

from collections.abc import Iterator, Mapping

from sdg.core.probe.augmenting import Verdict
from sdg.core.probe.validation import Tuned
from sdg.jobs.probe_plan import ProbePlan

# For one view, and for several.
ABOUT_VIEWS: dict[Verdict, tuple[str, str]] = {
    "changes labels": ("changes your labels, so it is off", "change your labels, so they are off"),
    "pays": ("keeps your labels and helps, so it is on", "keep your labels and help, so they are on"),
    "idle": ("shows no gain, so it is off", "show no gain, so they are off"),
}


def reasons_for(plan: ProbePlan, tuned: Tuned, verdicts: Mapping[str, Verdict]) -> Iterator[str]:
    if tuned.by_names and plan.fixed["trust"] is None:
        line = f"The class names alone get {tuned.by_names.accuracy():.1f}% right, and "
        line += f"have {tuned.trust:.0%} of the say." if tuned.trust else "are not used."
        yield line if tuned.names_are_borne_out else f"{line} --set descriptions=… can say what they mean."
    for verdict, endings in ABOUT_VIEWS.items():
        if views := [view for view in verdicts if verdicts[view] == verdict]:
            subject = " and ".join(filter(None, [", ".join(views[:-1]), views[-1]]))
            yield f"{subject.capitalize()} {endings[len(views) > 1]}."
    if 1 in tuned.outcome.partitions and plan.name == "probe":
        yield f"With each domain left out in turn, as a new one would be, accuracy is {tuned.outcome.accuracy(1):.1f}%."
    if not len(tuned.outcome.labels):
        yield "Each class is a single image, group or set of copies, so nothing could be held out to check the model."
