from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.kinds import MODEL, RUN, UNLABELLED_IMAGES, RunSummary, Teaching
from sdg.artifacts.store import StrPath, finished_at
from sdg.core.student import DISTIL, Student, StudentSettings
from sdg.datasets.prepared import Dataset
from sdg.display.progress import duration, say
from sdg.display.review import review_lines
from sdg.display.text import file_size, printable
from sdg.errors import UserError
from sdg.jobs.config import REPLAYED
from sdg.jobs.job import Job, Workspace
from sdg.jobs.methods import NamedMethod
from sdg.jobs.plan import Plan, make_plan
from sdg.jobs.request import Request
from sdg.jobs.run_data import missing_data, training_data
from sdg.jobs.timing import inference_seconds
from sdg.models.file import decoding_of
from sdg.models.predictor import Model
from sdg.models.teaching import combined
from sdg.settings import format_size
from sdg.stages.distil.defaults import schedule_defaults, student_defaults
from sdg.stages.distil.lessons import Lessons, gather_lessons
from sdg.stages.distil.unlabelled import Unlabelled, scan_unlabelled
from sdg.stages.evaluate.drift import SURE
from sdg.stages.train.fine_tuning import fine_tune, fine_tuning_job

TEACHER, UNLABELLED = "teacher", "unlabelled"  # the roles of a student's inputs
RULES = ("flip", "recolour")  # which reports name if they are off, even by the teacher's word
FROM_THE_TEACHER = ("method", "dataset", "source", TEACHER)  # what a manifest has and RUN decides


def distil(workspace: Workspace, run: StrPath, path: StrPath | None, values: Mapping[str, Any]) -> Artifact:
    with _planned(workspace, run, path, values) as (plan, teacher, unlabelled):
        if unlabelled:  # even for a finished student, whose evaluation needs them
            unlabelled.prepare()
        student = _job(plan, teacher, unlabelled).run()
    for line in RUN.summary(student)["reasons"]:
        say(printable(line))
    for line in review_lines(student):
        say(line)
    sizes = (file_size(each.manifest.files[MODEL]["bytes"]) for each in (student, teacher))
    say("The model is {}, and its teacher {}.".format(*sizes))
    return student


def describe_work(workspace: Workspace, run: StrPath, path: StrPath | None, values: Mapping[str, Any]) -> str:
    """For `--dry-run`, which writes nothing."""
    with _planned(workspace, run, path, values) as (plan, teacher, unlabelled):
        job, settings, count = _job(plan, teacher, unlabelled), plan.settings, unlabelled.count if unlabelled else 0
    if finished_at(job.folder):
        return f"Already finished: {job.folder}"
    sources = sum(plan.data.dataset.domains[name].train for name in plan.data.domains)
    asking = (sources + count) * inference_seconds(Model(teacher.file(MODEL), workspace.device).fused().network)
    return (
        f"Ask {_name(teacher)} about {sources:,} source and {count:,} unlabelled images: "
        f"about {duration(asking)}, less whatever is cached.\n"
        f"Train {settings.backbone} at {format_size(settings.size)} px for {settings.steps:,} steps of "
        f"{settings.batch_size}: about {duration(job.estimate())}.\n"
        f"Write {job.folder}"
    )


@contextmanager
def _planned(
    workspace: Workspace, run: StrPath, path: StrPath | None, values: Mapping[str, Any]
) -> Iterator[tuple[Plan[StudentSettings], Artifact, Unlabelled | None]]:
    teacher = workspace.open(run, RUN.name)
    if not (dataset := training_data(workspace, teacher)):
        raise missing_data(workspace, teacher)
    if dataset.task != "classification":
        raise UserError(f"distil is for classifiers, and {teacher.folder} predicts {dataset.task}.")
    asked = dict(values)
    kept = asked.pop(UNLABELLED, None)
    for name in FROM_THE_TEACHER:
        if asked.pop(name, None) and REPLAYED not in asked:
            raise UserError(f"distil takes no '{name}'. It teaches from RUN, on that run's source images.")
    request = Request.read(workspace, asked | {"dataset": dataset, "source": list(teacher.recipe.data)})
    plan = make_plan(DISTIL, Student, StudentSettings, request, partial(student_defaults, teacher, request.data))

    with _unlabelled(plan, path, kept) as unlabelled:
        defaults = schedule_defaults(plan.settings, plan.data, unlabelled.count if unlabelled else 0)
        yield plan.with_settings(**{name: defaults[name] for name in defaults.keys() - asked}), teacher, unlabelled


@contextmanager
def _unlabelled(plan: Plan[StudentSettings], path: StrPath | None, kept: str | None) -> Iterator[Unlabelled | None]:
    """Those at `path`, or else those that a manifest names by their id."""
    workspace, dataset = plan.data.workspace, plan.data.dataset
    if path == "":
        raise UserError("--from names no folder.")
    if path is not None:
        decoding = decoding_of(dataset, plan.data.domains)
        with scan_unlabelled(workspace, Path(path).expanduser(), dataset.name, decoding) as unlabelled:
            yield unlabelled
    elif kept:
        artifact = workspace.open(kept, UNLABELLED_IMAGES.name)
        if (Dataset.of(artifact).size, Dataset.of(artifact).fit) != (dataset.size, dataset.fit):
            raise UserError(f"{artifact.folder} has another size or fit than this teacher. Give its files with --from.")
        yield Unlabelled.kept(artifact)
    else:
        yield None


def _job(plan: Plan[StudentSettings], teacher: Artifact, unlabelled: Unlabelled | None) -> Job:
    own: Teaching = {
        "teachers": [_name(teacher)],
        "unlabelled": {unlabelled.origin.id: unlabelled.count} if unlabelled else {},
    }
    taught = RUN.summary(teacher)

    def train(draft: Draft, title: str) -> RunSummary:
        images = Artifact(unlabelled.origin.folder) if unlabelled else None
        lessons = gather_lessons(plan.data, plan.settings, teacher, images)
        engine = plan.engine(draft, lessons.sources)
        assert isinstance(engine.learner, Student)
        engine.learner.take_answers(lessons.rows, lessons.answers)
        teaching = combined([own, taught.get("teaching"), plan.teaching])
        summary = fine_tune(plan, engine, draft, title, teaching, lessons.typical)
        summary["input_settings"] = {TEACHER: teacher.settings | {"revision": teacher.recipe.revision}}
        summary["input_settings"] |= {f"{TEACHER}.{role}": each for role, each in taught["input_settings"].items()}
        summary["departures"] = plan.changed | {name: False for name in RULES if not getattr(plan.settings, name)}
        summary["changing_labels"] = taught.get("changing_labels", [])
        summary["reasons"] = list(_findings(plan.settings, lessons, summary))
        return summary

    inputs = {TEACHER: teacher.id} | ({UNLABELLED: unlabelled.origin.id} if unlabelled else {})
    return fine_tuning_job(plan, NamedMethod(DISTIL, Student), inputs, train, plan.estimate)


def _name(run: Artifact) -> str:
    return f"{run.settings['backbone']} {run.settings['method']}"


def _findings(settings: StudentSettings, lessons: Lessons, summary: RunSummary) -> Iterator[str]:
    is_on = {"mirroring": settings.flip, "recolouring": settings.recolour, "zooming": settings.crop < 1}
    if off := [view for view in is_on if not is_on[view]]:
        yield f"The student was trained without {' or '.join(off)}."
    sources = lessons.sources
    if count := (~sources.is_labelled(lessons.rows)).sum():
        yield f"The teacher has a confidence under {SURE} on {len(lessons.unsure):,} of {count:,} unlabelled images."
    if count := (~sources.is_labelled(sources.validation)).sum():
        agreement = summary["validation"]["agreement"]
        yield f"The student agrees with it on {agreement:.1f}% of the {count:,} that were held out."
