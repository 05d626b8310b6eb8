"""`train`: fit a model to the source domains with one method."""

from collections.abc import Callable, Mapping
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.manifest import Recipe
from sdg.core.data.bank import to_pixels
from sdg.core.engine.loop import Engine
from sdg.core.method import Method
from sdg.core.methods import find_method
from sdg.errors import UserError
from sdg.stages.fit import fit
from sdg.stages.job import Input, Job, Workspace
from sdg.stages.models import write_model
from sdg.stages.progress import say
from sdg.stages.search import find_search
from sdg.stages.sheets import sheet
from sdg.stages.training import MethodRun, TrainingData

KIND = "train"
SAMPLES = "samples.png"
DEFAULT_METHOD = "erm"


def train(workspace: Workspace, values: Mapping[str, Any]) -> Artifact:
    artifact = plan_training(workspace, values).run()
    if scores := artifact.summary["validation"]:
        say("On held-out source images: " + ", ".join(f"{name} {value:.2f}" for name, value in scores.items()))
    return artifact


def plan_training(
    workspace: Workspace, values: Mapping[str, Any], planners: Mapping[str, Callable[[MethodRun], Job]] | None = None
) -> Job:
    """A sweep gives `planners`, by role, for the inputs that would otherwise be looked for in the store."""
    values = dict(values)
    name, named_search = values.pop("method", DEFAULT_METHOD), values.pop("search", None)
    method = find_method(name)
    data = TrainingData.take_from(values, workspace)
    run = MethodRun(name, method, data, values)
    inputs: dict[str, Input] = {}
    if named_search and run.settings.cut:
        raise UserError("Give either --cut or a search, not both.")
    if named_search or (method.needs_cut(run.settings) and not run.settings.cut):
        planned = planners and not named_search and planners["search"](run)
        inputs["search"] = planned or find_search(run, named_search)

    def make(draft: Draft) -> None:
        cut = run.settings.cut
        if "search" in inputs:
            cut = Artifact(inputs["search"].folder).summary["cut"]
            say(f"Destylizing after {cut}, as chosen by {inputs['search'].folder}")
        settings = run.resolve(cut=cut)
        engine = run.engine(draft, settings, data.load(settings.size))
        fit(engine, draft, workspace, job.title)
        _write_results(draft, engine, data)
        draft.summary |= {
            "cut": cut,
            "departures": run.departures(),
            "input_settings": {role: source.recipe.settings for role, source in inputs.items()},
        }

    def estimate() -> float:
        cuts = run.backbone.usable_cuts
        return run.estimate(run.resolve(cut=cuts[len(cuts) // 2]) if "search" in inputs else run.resolve())

    ids = {role: source.id for role, source in inputs.items()}
    recipe = Recipe(KIND, method.revision, {"method": name, **run.describe()}, data.fingerprints, ids)
    job = Job(workspace, recipe, (*data.place, run.settings.backbone, name, f"seed{run.settings.seed}"), make, estimate)
    return job


def _write_results(draft: Draft, engine: Engine, data: TrainingData) -> None:
    method = engine.learner
    assert isinstance(method, Method)
    draft.record["dataset"] = data.dataset.artifact.id
    method.eval()
    write_model(draft, method.network, engine.sources, data.dataset)
    with engine.evaluating():
        draft.summary["validation"] = method.score()
        batch = engine.batch()
        examples = method.illustrate(batch)
    if examples:
        rows = [(label, list(to_pixels(images[:10]))) for label, images in [("source", batch.images), *examples]]
        draft.write(SAMPLES, sheet(rows))
