import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.files import check_exists
from sdg.artifacts.kinds import (
    DRIFT,
    EVALUATION,
    MISTAKES,
    MODEL,
    RUN,
    TEST_SPLIT,
    UNCHECKED,
    EvaluationSummary,
    ScoredRun,
    Scores,
)
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.store import StrPath, finished_at
from sdg.core.data.shifts import SHIFTS
from sdg.core.precision import Precision, parse_precision
from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.fingerprint import fingerprint
from sdg.datasets.formats.files import read_files
from sdg.datasets.prepared import Dataset
from sdg.datasets.versions import find_dataset, mark_folder_version, versions
from sdg.display.progress import say
from sdg.display.review import review_lines
from sdg.display.text import printable
from sdg.errors import UserError, listed
from sdg.jobs.job import Input, Job, Workspace
from sdg.jobs.run_data import has_sources_of, missing_data, training_data, unseen_domains
from sdg.jobs.timing import seconds_per_image
from sdg.models.file import find_run, inferring, model_of
from sdg.models.predictor import Model
from sdg.stages.evaluate import oracle
from sdg.stages.evaluate.curve import measure_curve
from sdg.stages.evaluate.drift import measure_drift, summarise_drift
from sdg.stages.evaluate.folder import labelled_domains
from sdg.stages.evaluate.lone import keep_all, score_file
from sdg.stages.evaluate.overlap import unseen_parts
from sdg.stages.evaluate.proxy import MOST_IMAGES, score_proxy
from sdg.stages.evaluate.scorers import (
    Scorer,
    findings,
    folder_scorer,
    model_to_score,
    precision_settings,
    prepared_scorer,
)
from sdg.stages.evaluate.targets import Target

REVISION, PROXY_REVISION = 4, 4


def evaluate(
    workspace: Workspace,
    run: StrPath,
    dataset: StrPath | None = None,
    path: StrPath | None = None,
    proxy: bool = False,
    curve: bool = False,
    precision: str = "auto",
) -> Artifact:
    precision = parse_precision(precision)
    if (dataset is not None) + (path is not None) + proxy + curve > 1:
        raise UserError("Give only one of --dataset, --from, --proxy and --oracle-curve.")
    if curve:
        return measure_curve(workspace, workspace.open(run, RUN.name), precision)
    # A folder must be a whole run: scored as a lone model, one that lost its manifest would meet its own sources.
    trained = workspace.open(run, RUN.name) if Path(run).expanduser().is_dir() else find_run(workspace, run)
    model_of(trained)  # a damaged model is refused even if its scores exist
    if path is not None:
        artifact = _evaluate_folder(workspace, trained, Path(path).expanduser(), precision)
    elif isinstance(trained, Path):
        artifact = _evaluate_file(workspace, trained, dataset, precision)
    else:
        data = find_dataset(workspace, dataset) if dataset else _own_data(workspace, trained, proxy)
        job = plan_evaluation(workspace, trained, data, proxy, precision=precision)
        _name_unlabelled(data)
        artifact = job.run() if has_sources_of(trained, data) else _run_on_other_data(job, trained)
    (summarise_drift if artifact.recipe.kind == DRIFT.name else _summarise)(artifact)
    return artifact


def _evaluate_file(workspace: Workspace, file: Path, name: StrPath | None, precision: Precision) -> Artifact:
    if not name:
        raise UserError(f"{file} is a model without its run, so it has no data. Name some with --from or --dataset.")
    dataset = find_dataset(workspace, name)
    _name_unlabelled(dataset)
    if not (data := dataset.fingerprints(dataset.labelled)):
        raise UserError(f"{dataset.name} has no labelled domain. Name other data with --dataset.")
    score = prepared_scorer(workspace, dataset, list(data), keep_all)
    return score_file(workspace, file, REVISION, {"dataset": dataset.name}, data, score, precision)


def _name_unlabelled(dataset: Dataset) -> None:
    if unlabelled := sorted(dataset.domains.keys() - dataset.labelled):
        say(printable(f"Not scored, for want of labels: {listed(unlabelled)}."))


def _own_data(workspace: Workspace, run: Artifact, proxy: bool) -> Dataset:
    """The current version of the run's data set. A proxy needs the run's own held-out images, of whichever version."""
    name, training = run.settings["dataset"], training_data(workspace, run)
    current = find_dataset(workspace, name) if versions(workspace, name) else None
    if current and not has_sources_of(run, current):
        version = training.artifact.id if training else "which is gone"
        say(f"The run was trained on an earlier version of {name}, {version}. Tables will say so.")
    if data := current if current and unseen_domains(run, current) and not proxy else training:
        return data
    raise missing_data(workspace, run, "--dataset and --from name other data.")


def _run_on_other_data(job: Job, run: Artifact) -> Artifact:
    """Scores that cannot be checked for the run's source images get an id of their own, so that later ones can be."""
    if finished_at(job.folder) or training_data(job.workspace, run):
        return job.run()
    return replace(job, recipe=replace(job.recipe, settings=job.recipe.settings | {UNCHECKED: True})).run()


def plan_evaluation(
    workspace: Workspace,
    run: Input,
    dataset: Dataset,
    proxy: bool = False,
    for_oracle: bool = False,
    precision: Precision = "auto",
) -> Job:
    """On the unseen domains. Without any, on the sources' test splits, and without those by proxy.

    An oracle's winner is scored without the images that chose it.
    """
    is_own, targets = has_sources_of(run, dataset), unseen_domains(run, dataset)
    settings: dict[str, Any] = {"dataset": dataset.name}
    if is_own and not targets:
        targets = [name for name in run.recipe.data if dataset.domains[name].has_test_split]
        settings[TEST_SPLIT] = True
    if proxy or not targets:
        if not is_own or dataset.task != "classification":
            cause = "--proxy is for classifiers" if proxy else f"{dataset.name} has no labelled domain that is unseen"
            raise UserError(f"{cause}. Name other data with --dataset.")
        return _plan_proxy(workspace, run, dataset, precision)

    def unseen(summary: Scores, whole: Sequence[Target]) -> Sequence[Target]:
        parts = _unseen(workspace, run, summary, whole, dataset)
        if not for_oracle:
            return parts
        summary["notes"].append(oracle.NOTE)
        return oracle.divide(parts, run.recipe.settings["seed"])[1]

    score = prepared_scorer(workspace, dataset, targets, unseen)
    images = sum(dataset.domains[name].scored for name in targets)
    return _job(workspace, run, settings, dataset.fingerprints(targets), score, images, precision)


def _plan_proxy(workspace: Workspace, run: Input, dataset: Dataset, precision: Precision) -> Job:
    def score(draft: Draft, model: Model, summary: Scores) -> None:
        draft.record["dataset"] = dataset.artifact.id
        summary["findings"] |= findings(dataset)
        summary["scores"], summary["notes"] = score_proxy(workspace, draft, model, dataset, Artifact(run.folder))

    sources = run.recipe.data
    held_out = sum(dataset.domains[name].images - dataset.domains[name].train for name in sources)
    images = min(held_out, MOST_IMAGES) * (1 + len(SHIFTS))
    return _job(workspace, run, {"dataset": dataset.name, "proxy": True}, sources, score, images, precision)


def _evaluate_folder(workspace: Workspace, run: Artifact | Path, path: Path, precision: Precision) -> Artifact:
    check_exists(path)
    place = str(path.resolve())
    with tempfile.TemporaryDirectory(prefix="sdg-") as unpacked, tempfile.TemporaryDirectory(prefix="sdg-") as decoded:
        samples = read_files(path, Path(unpacked))
        if not (domains := labelled_domains(samples)):
            return measure_drift(workspace, run, path, samples, Path(decoded), precision)

        # Named apart from every prepared data set. Only its path tells it from another folder.
        settings = {"dataset": f"folder {path.resolve().name}", "from": place}
        fingerprints = {name: fingerprint(samples, "") for name, samples in domains.items()}
        scorer = partial(folder_scorer, workspace, place, domains, Path(decoded))
        if isinstance(run, Path):
            return score_file(workspace, run, REVISION, settings, fingerprints, scorer(keep_all), precision)
        score = scorer(partial(_unseen, workspace, run))
        job = _job(workspace, run, settings, fingerprints, score, sum(map(len, domains.values())), precision)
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
    precision: Precision,
) -> Job:
    trained_with, seen = run.recipe.settings, run.recipe.data

    def make(draft: Draft) -> EvaluationSummary:
        trained = Artifact(run.folder)
        model = model_to_score(workspace, draft, trained.file(MODEL), precision)
        copy: ScoredRun = {
            "revision": run.recipe.revision,
            "settings": trained_with,
            "data": seen,
            **RUN.summary(trained),
        }
        summary: EvaluationSummary = {"irregularities": [], "notes": [], "scores": [], "run": copy}
        summary["findings"] = findings(training) if (training := training_data(workspace, run)) else {}
        with inferring():
            score(draft, model, summary)
        return summary

    def estimate() -> float:
        return images * seconds_per_image(trained_with["backbone"], trained_with["size"], workspace.device)

    revision, suffix = (PROXY_REVISION, "-proxy") if settings.get("proxy") else (REVISION, "")
    recipe = Recipe(EVALUATION.name, revision, settings | precision_settings(precision), fingerprints, {"run": run.id})
    label = f"seed{trained_with['seed']}{'-test' if settings.get(TEST_SPLIT) else suffix}"
    location = (settings["dataset"], "+".join(seen), trained_with["backbone"], trained_with["method"], label)
    return Job(workspace, recipe, location, make, estimate)


def _unseen(
    workspace: Workspace,
    run: Input,
    summary: Scores,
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
