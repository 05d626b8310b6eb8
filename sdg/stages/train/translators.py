"""Which translators a run uses."""

from collections.abc import Sequence
from itertools import combinations

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import TRANSLATOR
from sdg.artifacts.store import StrPath
from sdg.errors import UserError, listed
from sdg.jobs.config import Values
from sdg.jobs.job import Input
from sdg.jobs.training_data import TrainingData
from sdg.settings import as_written


def find_translators(data: TrainingData, kind: str, named: Sequence[StrPath]) -> list[Artifact]:
    """The named ones, or else the newest for each pair. Those of other domains are never even opened."""
    if named:
        return _checked(data, kind, [data.workspace.open(reference, TRANSLATOR.name) for reference in named])
    translators = []
    for part in data.covered_by(kind):
        candidates = data.workspace.finished(TRANSLATOR.name, *part.location, kind)
        if not (suitable := [found for found in candidates if found.recipe.data == part.fingerprints]):
            options = () if kind == "cyclegan" else ("--set", f"translator={kind}")
            raise UserError(
                f"There is no {kind} between {' and '.join(part.domains)}. Run\n"
                f"  {data.command('train-cyclegan', *options)}"
            )
        translators.append(suitable[0])
    return translators


def _checked(data: TrainingData, kind: str, translators: list[Artifact]) -> list[Artifact]:
    for translator in translators:
        if outside := [name for name, seen in translator.recipe.data.items() if data.fingerprints.get(name) != seen]:
            raise UserError(
                f"The translator {translator.folder} has seen images that are not among this run's sources "
                f"({listed(outside)}), and would leak them into training."
            )
        if translator.settings["translator"] != kind:
            raise UserError(
                f"{translator.folder} is not a {kind}. Add --set translator={translator.settings['translator']}."
            )
    joined = [pair for translator in translators for pair in combinations(translator.settings["source"], 2)]
    for pair in combinations(data.domains, 2):
        if joined.count(pair) != 1:
            raise UserError(f"Name one translator between {' and '.join(pair)}, not {joined.count(pair)}.")
    return sorted(translators, key=lambda translator: translator.settings["source"])


def shared_settings(translators: Sequence[Input]) -> Values:
    """How the translators were made, leaving out what must differ from pair to pair."""
    values: dict[str, set[str]] = {}
    for translator in translators:
        settings = translator.recipe.settings
        for name, value in settings.items():
            if name != "source" and not (name == "steps" and settings["epochs"]):
                values.setdefault(name, set()).add("true" if name == "imported" else as_written(value))
    return {name: "/".join(sorted(written)) for name, written in values.items()}
