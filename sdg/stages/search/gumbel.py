"""Running the paper's search."""

from typing import Any

from sdg.artifacts.draft import Draft
from sdg.core.search.gumbel import CoarseToFineSearch, GumbelSearch
from sdg.stages.fit import fit
from sdg.stages.training import MethodRun


def run_gumbel(run: MethodRun, draft: Draft, title: str) -> dict[str, Any]:
    engine = run.engine(draft, run.settings, run.data.load(run.settings.size))
    fit(engine, draft, run.data.workspace, title)
    search = engine.learner
    assert isinstance(search, GumbelSearch)
    probabilities = search.probabilities()
    summary = {
        "cut": max(probabilities, key=probabilities.__getitem__),
        "tied": search.tied(),
        "probabilities": probabilities,
        "steps": engine.step,
        "settled": search.has_converged(),
    }
    if isinstance(search, CoarseToFineSearch) and search.winner >= 0:
        summary["coarse_cut"] = search.cuts()[search.winner]
    return summary
