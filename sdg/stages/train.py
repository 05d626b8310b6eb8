"""`train`: fit a model to the source domains with one method."""

from collections.abc import Mapping, Sequence
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.manifest import Recipe
from sdg.core.method import Method
from sdg.errors import UserError
from sdg.settings import split_commas
from sdg.stages.evidence import SAMPLES, write_features, write_samples
from sdg.stages.fit import fit
from sdg.stages.job import Input, Job, Workspace
from sdg.stages.methods import load_method
from sdg.stages.models import write_model
from sdg.stages.progress import say
from sdg.stages.recommend import recommend
from sdg.stages.search import find_search
from sdg.stages.training import MethodRun, TrainingData
from sdg.stages.translators.lookup import find_translators, shared_settings
from sdg.stages.translators.views import attach_views

KIND = "train"
DEFAULT_METHOD = "erm"


class Supplier:
    """Where a run's inputs come from when it names none: the store. A sweep plans them instead."""

    def search(self, run: MethodRun) -> Input:
        return find_search(run, None)

    def translators(self, run: MethodRun) -> Sequence[Input]:
        return find_translators(run.data, run.settings.translator, ())


def train(workspace: Workspace, values: Mapping[str, Any]) -> Artifact:
    artifact = plan_training(workspace, recommend(workspace, values)).run()
    if scores := artifact.summary["validation"]:
        say("On held-out source images: " + ", ".join(f"{name} {value:.2f}" for name, value in scores.items()))
    return artifact


def plan_training(workspace: Workspace, values: Mapping[str, Any], supplier: Supplier | None = None) -> Job:
    values = dict(values)
    found, named_search = load_method(str(values.pop("method", DEFAULT_METHOD))), values.pop("search", None)
    # A manifest lists them as translators.0, translators.1 and so on.
    lists = [values.pop(key) for key in list(values) if key.partition(".")[0] == "translators"]
    named_translators = [name for names in lists for name in split_commas(names)]
    data = TrainingData.take_from(values, workspace)
    run = MethodRun(found.name, found.method, data, values)
    search = _search(run, named_search, supplier or Supplier())
    translators = _translators(run, named_translators, supplier or Supplier())

    def make(draft: Draft) -> None:
        cut = Artifact(search.folder).summary["cut"] if search else run.settings.cut
        if search:
            say(f"Destylizing after {cut}, as chosen by {search.folder}")
        settings = run.resolve(cut=cut)
        sources = data.load(settings.size)
        if translators:
            attach_views(sources, data, [Artifact(translator.folder) for translator in translators], settings.live)
        engine = run.engine(draft, settings, sources)
        method = engine.learner
        assert isinstance(method, Method)
        write_samples(draft, engine, method)
        say(f"What it trains on: {draft.folder / SAMPLES}")
        fit(engine, draft, workspace, job.title)

        write_samples(draft, engine, method)
        write_features(draft, engine, method)
        with engine.evaluating():
            draft.summary["validation"] = method.score()
        write_model(draft, method.eval().network, sources, data.dataset)
        input_settings = {"search": search.recipe.settings} if search else {}
        input_settings |= {"translations": shared_settings(translators)} if translators else {}
        if search:
            draft.summary["tied_cuts"] = Artifact(search.folder).summary.get("tied", [])
        draft.summary |= {"cut": cut, "departures": run.departures(), "input_settings": input_settings}
        if found.location:
            draft.record.setdefault("paths", {})["method"] = found.location

    def estimate() -> float:
        cuts = run.backbone.cuts_at(run.settings.size)
        return run.estimate(run.resolve(cut=cuts[len(cuts) // 2]) if search else run.resolve())

    inputs = {"search": search.id} if search else {}
    inputs |= {f"translators.{number}": translator.id for number, translator in enumerate(translators)}
    recipe = Recipe(KIND, found.revision, {"method": found.name, **run.describe()}, data.fingerprints, inputs)
    place = (*data.place, run.settings.backbone, found.name, f"seed{run.settings.seed}")
    job = Job(workspace, recipe, place, make, estimate)
    return job


def _search(run: MethodRun, named: str | None, supplier: Supplier) -> Input | None:
    if named and run.settings.cut:
        raise UserError("Give either --cut or a search, not both.")
    if named:
        return supplier.search(run) if named == "auto" else find_search(run, named)
    return supplier.search(run) if run.method.needs_cut(run.settings) and not run.settings.cut else None


def _translators(run: MethodRun, named: Sequence[str], supplier: Supplier) -> Sequence[Input]:
    if not run.method.needs_translations(run.settings):
        if named:
            raise UserError(f"{run.name} uses no translators.")
        return ()
    return find_translators(run.data, run.settings.translator, named) if named else supplier.translators(run)
