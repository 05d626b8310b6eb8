"""Which search a run takes its cut from."""

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import SEARCH, search_suits
from sdg.artifacts.store import StrPath
from sdg.core.method import MethodSettings
from sdg.errors import UserError
from sdg.jobs.plan import Plan


def find_search(plan: Plan[MethodSettings], named: StrPath | None) -> Artifact:
    """The named search, or the newest for the run's images and backbone, preferring one with its seed."""
    data, backbone, cuts = plan.data, plan.settings.backbone, plan.possible_cuts()

    def suits(search: Artifact) -> bool:
        return search_suits(search, plan.for_recipe(), data.fingerprints)

    if named:
        search = data.workspace.open(named, SEARCH.name)
        if not suits(search):
            raise UserError(f"The search {search.folder} is for other images, or another backbone, weights or size.")
        return search
    if found := list(filter(suits, data.workspace.finished(SEARCH.name, *data.location, backbone))):
        return min(found, key=lambda search: search.settings["seed"] != plan.settings.seed)
    changed = [f"{key}={plan.changed[key]}" for key in ("size", "weights") if key in plan.changed]
    options = [word for assignment in changed for word in ("--set", assignment)]
    raise UserError(
        f"{plan.name} needs a cut, and there is no search for these images and this backbone. Run\n"
        f"  {data.command('nas-search', '--backbone', backbone, *options)}\n"
        f"or name one with --cut: {', '.join(cuts)}."
    )
