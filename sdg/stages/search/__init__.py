"""`nas-search`: find the cut at which a backbone should destylize."""

from collections.abc import Mapping
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.store import StrPath
from sdg.core.method import Method
from sdg.core.search.gumbel import GumbelSearch, search_among
from sdg.core.search.settings import SearchSettings
from sdg.core.search.trials import Trial
from sdg.errors import UserError
from sdg.stages.job import Job, Workspace
from sdg.stages.progress import say
from sdg.stages.search.gumbel import run_gumbel
from sdg.stages.search.outcome import CHART, describe
from sdg.stages.search.trials import estimate_trials, run_trials
from sdg.stages.training import MethodRun, TrainingData

KIND = "search"
STRATEGIES: dict[str, type[Method]] = {"trials": Trial, "gumbel": GumbelSearch}


def nas_search(workspace: Workspace, values: Mapping[str, Any]) -> Artifact:
    artifact = plan_search(workspace, values).run()
    for line in describe(artifact.summary):
        say(line)
    if CHART in artifact.manifest.files:
        say(f"Chart: {artifact.folder / CHART}")
    return artifact


def strategy_of(values: Mapping[str, Any]) -> type[Method]:
    named = {name: value for name, value in values.items() if name == "strategy"}
    return STRATEGIES[SearchSettings.parse(named).strategy]


def plan_search(workspace: Workspace, values: Mapping[str, Any]) -> Job:
    values = dict(values)
    data, strategy = TrainingData.take_from(values, workspace), strategy_of(values)
    _refuse_other_strategies_settings(values, strategy)
    run = MethodRun("nas-search", strategy, data, values)
    if run.settings.cut:
        raise UserError("nas-search chooses the cut. Narrow its choice with --set candidates=a,b.")
    if run.settings.selection != "last":
        raise UserError("nas-search keeps no weights, so it has none to select. Use --set selection=last.")
    for cut in run.settings.candidates:
        run.check_cut(cut)
    run.backbone.check_size(run.settings.backbone, run.settings.size, run.settings.candidates)
    candidates = [cut for cut in _possible_cuts(run) if cut in (run.settings.candidates or (cut,))]
    run.settings = run.resolve(candidates=candidates)
    if strategy is GumbelSearch:
        run.method = search_among(candidates)

    def make(draft: Draft) -> None:
        if len(candidates) == 1:
            draft.summary |= {"cut": candidates[0], "tied": []}
        else:
            draft.summary |= (run_trials if strategy is Trial else run_gumbel)(run, draft, job.title)

    def estimate() -> float:
        if len(candidates) == 1:
            return 0.0
        return estimate_trials(run) if strategy is Trial else run.estimate(run.settings)

    recipe = Recipe(KIND, strategy.revision, run.describe(), data.fingerprints)
    job = Job(workspace, recipe, (*data.place, run.settings.backbone, f"seed{run.settings.seed}"), make, estimate)
    return job


def _refuse_other_strategies_settings(values: Mapping[str, Any], strategy: type[Method]) -> None:
    foreign = [name for name in values if name not in strategy.Settings.model_fields]
    for other, learner in STRATEGIES.items():
        for name in foreign:
            if name in learner.Settings.model_fields:
                raise UserError(f"'{name}' is a setting of another strategy. Add --set strategy={other}.")


def _possible_cuts(run: MethodRun) -> tuple[str, ...]:
    if cuts := run.backbone.cuts_at(run.settings.size):
        return cuts
    raise UserError(
        f"{run.name} needs a cut, and {run.settings.backbone} has none. `sdg list backbones` shows those that do."
    )


def find_search(run: MethodRun, named: StrPath | None) -> Artifact:
    """The named search, or the newest for the run's images and backbone, preferring one with its seed."""
    data, backbone, wanted, cuts = run.data, run.settings.backbone, run.describe(), _possible_cuts(run)

    def fits(search: Artifact) -> bool:
        same = all(search.recipe.settings[key] == wanted[key] for key in ("backbone", "weights", "size"))
        return same and search.recipe.data == data.fingerprints

    if named:
        search = data.workspace.open(named, KIND)
        if not fits(search):
            raise UserError(f"The search {search.folder} is for other images, or another backbone, weights or size.")
        return search
    if found := list(filter(fits, data.workspace.finished(KIND, *data.place, backbone))):
        return min(found, key=lambda search: search.settings["seed"] != run.settings.seed)
    departures = run.departures()
    options = [
        word for key in ("size", "weights") if key in departures for word in ("--set", f"{key}={departures[key]}")
    ]
    raise UserError(
        f"{run.name} needs a cut, and there is no search for these images and this backbone. Run\n"
        f"  {data.command('nas-search', '--backbone', backbone, *options)}\n"
        f"or name one with --cut: {', '.join(cuts)}."
    )
