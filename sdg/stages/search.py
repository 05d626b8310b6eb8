"""`nas-search`: find the cut at which a backbone should destylize."""

from collections.abc import Mapping
from typing import Any

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.store import StrPath
from sdg.core.search import CoarseToFineSearch, Search, search_among
from sdg.errors import UserError
from sdg.stages.fit import fit
from sdg.stages.job import Job, Workspace
from sdg.stages.progress import say
from sdg.stages.training import MethodRun, TrainingData

KIND = "search"


def nas_search(workspace: Workspace, values: Mapping[str, Any]) -> Artifact:
    artifact = plan_search(workspace, values).run()
    summary = artifact.summary
    shares = ", ".join(f"{cut} {share:.2f}" for cut, share in summary["probabilities"].items() if share)
    if "coarse_cut" in summary:
        say(f"The coarse round chose {summary['coarse_cut']}; the fine round compared the cuts around it.")
    ending = "settled after" if summary["settled"] else "still wavering at the cap of"
    say(f"Cut: {summary['cut']} ({shares}; {ending} {summary['steps']} steps)")
    return artifact


def plan_search(workspace: Workspace, values: Mapping[str, Any]) -> Job:
    values = dict(values)
    data = TrainingData.take_from(values, workspace)
    run = MethodRun("nas-search", Search, data, values)
    if run.settings.cut:
        raise UserError("nas-search chooses the cut. Narrow its choice with --set candidates=a,b.")
    if run.settings.selection != "last":
        raise UserError("nas-search keeps no weights, so it has none to select. Use --set selection=last.")
    for cut in run.settings.candidates:
        run.check_cut(cut)
    run.backbone.check_size(run.settings.backbone, run.settings.size, run.settings.candidates)
    candidates = [cut for cut in _possible_cuts(run) if cut in (run.settings.candidates or (cut,))]
    run.method = search_among(candidates)
    run.settings = settings = run.resolve(candidates=candidates)

    def make(draft: Draft) -> None:
        engine = run.engine(draft, settings, data.load(settings.size))
        fit(engine, draft, workspace, job.title)
        search = engine.learner
        assert isinstance(search, Search)
        probabilities = search.probabilities()
        draft.summary |= {
            "cut": max(probabilities, key=probabilities.__getitem__),
            "probabilities": probabilities,
            "steps": engine.step,
            "settled": search.has_converged(),
        }
        if isinstance(search, CoarseToFineSearch) and search.winner >= 0:
            draft.summary["coarse_cut"] = candidates[search.winner]

    recipe = Recipe(KIND, Search.revision, run.describe(), data.fingerprints)
    place = (*data.place, settings.backbone, f"seed{settings.seed}")
    job = Job(workspace, recipe, place, make, lambda: run.estimate(settings))
    return job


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
