import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.kinds import (
    DATA,
    DRIFT,
    EVALUATION,
    MISTAKES,
    MODEL,
    RUN,
    TEST_SPLIT,
    UNCHECKED,
    EvaluationSummary,
    ScoredRun,
)
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.store import StrPath, finished_at
from sdg.core.data.shifts import SHIFTS
from sdg.core.engine.device import describe_device
from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.fingerprint import fingerprint
from sdg.datasets.formats.files import read_files
from sdg.datasets.prepared import Dataset
from sdg.datasets.rescaled import contrast_warnings, in_range
from sdg.datasets.versions import find_dataset, mark_folder_version, versions
from sdg.display.progress import say
from sdg.display.review import review_lines
from sdg.display.text import printable
from sdg.errors import UserError, listed
from sdg.jobs.job import Input, Job, Workspace
from sdg.jobs.run_data import has_sources_of, missing_data, training_data
from sdg.jobs.timing import seconds_per_image
from sdg.models.file import inferring
from sdg.models.predictor import Decoding, Model
from sdg.settings import format_size
from sdg.stages.evaluate.classification import score_targets, targets_in
from sdg.stages.evaluate.depth import score_depth, scoring_protocol
from sdg.stages.evaluate.drift import measure_drift, summarise_drift
from sdg.stages.evaluate.folder import contrast_notes, decode_targets, labelled_domains
from sdg.stages.evaluate.overlap import unseen_parts
from sdg.stages.evaluate.proxy import MOST_IMAGES, score_proxy
from sdg.stages.evaluate.targets import Target, cached, known_parts

REVISION, PROXY_REVISION = 4, 4

# Scores the model, writes its files into the draft, and fills in the summary.
Scorer = Callable[[Draft, Model, EvaluationSummary], None]


def evaluate(
    workspace: Workspace,
    run: StrPath,
    dataset: StrPath | None = None,
    path: StrPath | None = None,
    proxy: bool = False,
) -> Artifact:
    if (dataset is not None) + (path is not None) + proxy > 1:
        raise UserError("Give only one of --dataset, --from and --proxy.")
    trained = workspace.open(run, RUN.name)
    trained.file(MODEL)
    if path is not None:
        artifact = _evaluate_folder(workspace, trained, Path(path).expanduser())
    else:
        data = find_dataset(workspace, dataset) if dataset else _own_data(workspace, trained, proxy)
        job = plan_evaluation(workspace, trained, data, proxy)
        if unlabelled := sorted(data.domains.keys() - data.labelled):
            say(printable(f"Not scored, for want of labels: {listed(unlabelled)}."))
        artifact = job.run() if has_sources_of(trained, data) else _run_on_other_data(job, trained)
    (summarise_drift if artifact.recipe.kind == DRIFT.name else _summarise)(artifact)
    return artifact


def _own_data(workspace: Workspace, run: Artifact, proxy: bool) -> Dataset:
    """The current version of the run's data set. A proxy needs the run's own held-out images, of whichever version."""
    name, training = run.settings["dataset"], training_data(workspace, run)
    current = find_dataset(workspace, name) if versions(workspace, name) else None
    if current and not has_sources_of(run, current):
        version = training.artifact.id if training else "which is gone"
        say(f"The run was trained on an earlier version of {name}, {version}. Tables will say so.")
    if data := current if current and _targets(run, current) and not proxy else training:
        return data
    raise missing_data(workspace, run, "--dataset and --from name other data.")


def _run_on_other_data(job: Job, run: Artifact) -> Artifact:
    """Scores that cannot be checked for the run's source images get an id of their own, so that later ones can be."""
    if finished_at(job.folder) or training_data(job.workspace, run):
        return job.run()
    return replace(job, recipe=replace(job.recipe, settings=job.recipe.settings | {UNCHECKED: True})).run()


def _targets(run: Input, dataset: Dataset) -> list[str]:
    seen, is_same_name = run.recipe.data, dataset.name == run.recipe.settings["dataset"]
    return [
        name
        for name, fingerprint in dataset.fingerprints(dataset.labelled).items()
        if fingerprint not in seen.values() and not (is_same_name and name in seen)
    ]


def plan_evaluation(workspace: Workspace, run: Input, dataset: Dataset, proxy: bool = False) -> Job:
    """On the unseen domains. Without any, on the sources' test splits, and without those by proxy."""
    is_own, targets = has_sources_of(run, dataset), _targets(run, dataset)
    settings: dict[str, Any] = {"dataset": dataset.name}
    if is_own and not targets:
        targets = [name for name in run.recipe.data if dataset.domains[name].has_test_split]
        settings[TEST_SPLIT] = True
    if proxy or not targets:
        if not is_own or dataset.task != "classification":
            cause = "--proxy is for classifiers" if proxy else f"{dataset.name} has no labelled domain that is unseen"
            raise UserError(f"{cause}. Name other data with --dataset.")
        return _plan_proxy(workspace, run, dataset)

    def score(draft: Draft, model: Model, summary: EvaluationSummary) -> None:
        if model.task != dataset.task:
            raise UserError(f"The model is for {model.task}, and {dataset.name} is {dataset.task} data.")
        draft.record["dataset"] = dataset.artifact.id
        summary["irregularities"] += dataset.irregularities
        summary["findings"] |= _findings(dataset)
        summary["notes"] += _check_decoding(model.decoding, dataset)
        summary["notes"] += contrast_warnings(dataset.scales, targets, model.decoding.range)
        seen = in_range(dataset, targets, model.decoding.range)
        unseen = _unseen(workspace, run, summary, targets_in(seen, targets, model.network), dataset)
        if dataset.task == "depth":
            summary["scores"] = score_depth(draft, model.network, dataset, unseen)
            summary["depth"] = scoring_protocol(dataset, [target.name for target in unseen])
        else:
            _score_classes(workspace, draft, model, summary, unseen)

    images = sum(dataset.domains[name].scored for name in targets)
    return _job(workspace, run, settings, dataset.fingerprints(targets), score, images)


def _plan_proxy(workspace: Workspace, run: Input, dataset: Dataset) -> Job:
    def score(draft: Draft, model: Model, summary: EvaluationSummary) -> None:
        draft.record["dataset"] = dataset.artifact.id
        summary["findings"] |= _findings(dataset)
        summary["scores"], summary["notes"] = score_proxy(draft, model.network, dataset, Artifact(run.folder))

    sources = run.recipe.data
    held_out = sum(dataset.domains[name].images - dataset.domains[name].train for name in sources)
    images = min(held_out, MOST_IMAGES) * (1 + len(SHIFTS))
    return _job(workspace, run, {"dataset": dataset.name, "proxy": True}, sources, score, images)


def _evaluate_folder(workspace: Workspace, run: Artifact, path: Path) -> Artifact:
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    place = str(path.resolve())
    with tempfile.TemporaryDirectory(prefix="sdg-") as unpacked, tempfile.TemporaryDirectory(prefix="sdg-") as decoded:
        samples = read_files(path, Path(unpacked))
        if not (domains := labelled_domains(samples)):
            return measure_drift(workspace, run, path, samples, Path(decoded))

        def score(draft: Draft, model: Model, summary: EvaluationSummary) -> None:
            if model.task != "classification":
                raise UserError("--from scores classifiers. Prepare depth data first, and name it with --dataset.")
            draft.record["from"] = place
            summary["notes"] += contrast_notes(model, domains)
            targets = decode_targets(model, domains, Path(decoded))
            _score_classes(workspace, draft, model, summary, _unseen(workspace, run, summary, targets))

        # Named apart from every prepared data set. Only its path tells it from another folder.
        settings = {"dataset": f"folder {path.resolve().name}", "from": place}
        fingerprints = {name: fingerprint(samples, "") for name, samples in domains.items()}
        job = _job(workspace, run, settings, fingerprints, score, sum(map(len, domains.values())))
        evaluation = _run_on_other_data(job, run)
    mark_folder_version(workspace, place, fingerprints)
    return evaluation


def _job(
    workspace: Workspace,
    run: Input,
    settings: dict[str, Any],
    fingerprints: dict[str, str],
    score: Scorer,
    images: int,
) -> Job:
    trained_with, seen = run.recipe.settings, run.recipe.data

    def make(draft: Draft) -> EvaluationSummary:
        trained = Artifact(run.folder)
        model = Model(trained.file(MODEL), workspace.device).fused()
        draft.record["device"] = describe_device(model.device)
        copy: ScoredRun = {
            "revision": run.recipe.revision,
            "settings": trained_with,
            "data": seen,
            **RUN.summary(trained),
        }
        summary: EvaluationSummary = {"irregularities": [], "notes": [], "scores": [], "run": copy}
        summary["findings"] = _findings(training) if (training := training_data(workspace, run)) else {}
        with inferring():
            score(draft, model, summary)
        return summary

    def estimate() -> float:
        return images * seconds_per_image(trained_with["backbone"], trained_with["size"], workspace.device)

    revision, suffix = (PROXY_REVISION, "-proxy") if settings.get("proxy") else (REVISION, "")
    recipe = Recipe(EVALUATION.name, revision, settings, fingerprints, {"run": run.id})
    label = f"seed{trained_with['seed']}{'-test' if settings.get(TEST_SPLIT) else suffix}"
    location = (settings["dataset"], "+".join(seen), trained_with["backbone"], trained_with["method"], label)
    return Job(workspace, recipe, location, make, estimate)


def _unseen(
    workspace: Workspace,
    run: Input,
    summary: EvaluationSummary,
    targets: Sequence[Target],
    dataset: Dataset | None = None,
) -> Sequence[Target]:
    if training := dataset if dataset and has_sources_of(run, dataset) else training_data(workspace, run):
        is_benchmark = dataset is not None and dataset.name in BENCHMARKS
        targets, notes = unseen_parts(targets, training, list(run.recipe.data), is_benchmark)
    else:
        notes = [f"The run's data is not under {workspace.root}, so these images were not checked for copies of it."]
    summary["notes"] += notes
    return targets


def _score_classes(
    workspace: Workspace, draft: Draft, model: Model, summary: EvaluationSummary, targets: Sequence[Target]
) -> None:
    known, notes = known_parts(targets, model.network.blueprint.classes)
    summary["notes"] += notes
    summary["scores"] = score_targets(draft, model.network, [cached(workspace, model.network, one) for one in known])


def _findings(dataset: Dataset) -> dict[str, list[str]]:
    return {dataset.name: DATA.summary(dataset.artifact)["findings"]}


def _check_decoding(decoding: Decoding, dataset: Dataset) -> list[str]:
    """Refuses data that shows the model another part of each image than `predict` would."""
    fit, (height, width), size = dataset.fit, dataset.size, format_size(decoding.size)
    fix = f"Prepare it with --size {size} --set fit={decoding.fit}, or score its files with --from."
    same_shape = height * decoding.size[1] == width * decoding.size[0]
    stored = f"{dataset.name} was prepared at {format_size(dataset.size)} px with fit={fit}"
    if fit != decoding.fit or (fit != "stretch" and not same_shape):
        raise UserError(f"{stored}, and the model's images at {size} px with fit={decoding.fit}. {fix}")
    if (height, width) != decoding.size:
        return [f"{stored}, so its images were resized again, and `predict` may answer differently. {fix}"]
    return []


def _summarise(evaluation: Artifact) -> None:
    if evaluation.settings.get("proxy"):
        say("A proxy, not a target domain: held-out source images under made-up shifts. Score real ones with --from.")
    if evaluation.settings.get(TEST_SPLIT):
        say("The source's own test split, not an unseen domain. Score one of those with --from.")
    for target, group in groupby(EVALUATION.summary(evaluation)["scores"], itemgetter("target")):
        scores = list(group)
        values = ", ".join(f"{s['metric']} {s['value']:.{2 if s['value'] >= 1 else 3}f}" for s in scores)
        say(printable(f"  {target}: {values} (n = {scores[0]['n']:,})"))
    for note in EVALUATION.summary(evaluation)["notes"]:
        say(printable(note))
    for line in review_lines(evaluation):
        say(line)
    if MISTAKES in evaluation.manifest.files:
        say(f"Worst mistakes: {evaluation.folder / MISTAKES}")
