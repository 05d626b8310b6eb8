"""`--method probe` and `zero-shot`: choose by cross-validation, fit on everything, calibrate, and write the run."""

from collections.abc import Sequence

import numpy as np
import torch

from sdg.artifacts.draft import Draft
from sdg.artifacts.kinds import HELD_OUT_HEAD, MODEL, RUN, SAMPLES, RunSummary
from sdg.artifacts.manifest import Recipe
from sdg.core.data.bank import to_pixels
from sdg.core.engine.device import describe_device
from sdg.core.networks.familiarity import Familiarity
from sdg.core.precision import resolve_precision
from sdg.core.probe.augmenting import augment
from sdg.core.probe.examples import Examples
from sdg.core.probe.heads import HeldOut
from sdg.core.probe.views import VIEWS, draws_of
from sdg.display.sheets import sheet
from sdg.jobs.job import Job
from sdg.jobs.probe import Probe
from sdg.jobs.probe_plan import ProbePlan
from sdg.jobs.timing import seconds_per_image
from sdg.models.calibration import fit_temperature
from sdg.models.file import decoding_of, save_model, write_state
from sdg.models.teaching import caveats
from sdg.stages.train.held_out import CALIBRATION_IMAGES, review, typical_rows
from sdg.stages.train.reasons import reasons_for
from sdg.stages.train.samples import SHOWN

REVISION = 1
# Pretrained features hold in new styles. So where no names vouch for those, an image is familiar well before it is as
# near as a source image.
REACH = 0.6


def probe_job(plan: ProbePlan, begun: Probe | None = None, reasons: Sequence[str] = ()) -> Job:
    """`begun` is the plan's probe, if choosing the backbone has already made it, and `reasons` explain that choice."""
    data, settings = plan.data, plan.settings

    def estimate() -> float:
        images = sum(data.dataset.domains[name].images for name in data.domains)
        return images * seconds_per_image(settings.backbone, settings.dump()["size"], data.workspace.device)

    recipe = Recipe(RUN.name, REVISION, plan.for_recipe(), data.fingerprints)
    location = (*data.location, settings.backbone, plan.name, f"seed{settings.seed}")
    return Job(data.workspace, recipe, location, lambda draft: _train(draft, begun or Probe(plan), reasons), estimate)


@torch.no_grad()
def _train(draft: Draft, probe: Probe, first_reasons: Sequence[str]) -> RunSummary:
    plan, sources, device = probe.plan, probe.sources, probe.encoder.device
    fitting, tuned = probe.plain
    fitting, tuned, verdicts = augment(fitting, tuned, plan.views, probe.embed, **plan.fixed)
    reasons = [*first_reasons, *reasons_for(plan, tuned, verdicts)]
    views = [view for view, verdict in verdicts.items() if verdict == "pays"]
    _write_samples(draft, probe, views)

    examples, held_out = fitting.examples, HeldOut(fitting, tuned.shrinkage, tuned.trust)
    rows, kinds = typical_rows(sources, examples.rows, most=CALIBRATION_IMAGES)
    reach, names = (1.0, probe.distinctive_names()) if tuned.names_are_borne_out else (REACH, None)
    familiarity = Familiarity.fit(fitting.views[0].features(rows), kinds, probe.encoder.junk(), reach, names)

    network = probe.network.cpu()
    network.head.load_state_dict(fitting.fitted_to(examples.rows, tuned.shrinkage, tuned.trust)._asdict())
    network.temperature, network.familiarity = _temperature(held_out, examples), familiarity
    decoding, teaching = decoding_of(plan.data.dataset, sources.names), plan.weights.teaching
    save_model(draft.folder / MODEL, network, decoding, network.temperature, teaching)
    # For `evaluate`'s proxy, which must not score images that the head was fitted to.
    head = fitting.fitted_to(sources.train, tuned.shrinkage, tuned.trust)
    write_state(draft.folder / HELD_OUT_HEAD, head._asdict(), {})

    calibrated = ((part, network.calibrated(*outputs)) for part, *outputs in held_out.outputs(examples.rows))
    review(draft, sources, plan.data.dataset, calibrated, "cross-validation", [*reasons, *caveats(teaching)])
    precision = resolve_precision(plan.settings.precision, device)
    draft.record |= probe.record | {"device": describe_device(device), "precision": precision}
    summary: RunSummary = {
        "validation": {"accuracy": tuned.outcome.accuracy()} if len(tuned.outcome.labels) else {},
        "temperature": network.temperature,
        "cut": None,
        "departures": plan.changed,
        "input_settings": {},
        "needs_cut": False,
        "choices": {"shrinkage": tuned.shrinkage, "trust": tuned.trust, "views": views},
        "reasons": reasons,
        "changing_labels": [view for view, verdict in verdicts.items() if verdict == "changes labels"],
    }
    if teaching:
        summary["teaching"] = teaching
    return summary


def _temperature(held_out: HeldOut, examples: Examples) -> float:
    if not (parts := list(held_out.outputs(examples.sample(CALIBRATION_IMAGES).rows))):
        return 1.0
    rows, logits, _ = zip(*parts, strict=True)
    return fit_temperature(torch.cat(logits), torch.from_numpy(examples.labels[np.concatenate(rows)]))


def _write_samples(draft: Draft, probe: Probe, views: Sequence[str]) -> None:
    rows = probe.examples.balanced_sample(SHOWN).rows
    batch = probe.sources.bank.batch(rows)
    images, draws = batch.images.cpu(), draws_of(probe.examples.keys[rows])
    shown = {"source": images} | {view: VIEWS[view](images, draws) for view in views}
    labels = [probe.sources.classes[number] for number in batch.labels.tolist()]
    draft.write(SAMPLES, sheet([(name, list(to_pixels(each))) for name, each in shown.items()], labels))
