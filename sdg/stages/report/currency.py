"""Which evaluations were made from the current version of their data."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import PurePath

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import EVALUATION, TEST_SPLIT, ScoredRun
from sdg.artifacts.store import Store
from sdg.datasets.settings import DataSettings
from sdg.datasets.versions import Current, read_current, read_folder_version


def dataset_names(evaluations: Sequence[Artifact]) -> dict[Artifact, str]:
    """What each one scored. A folder gets as much of its path as tells it from the others."""
    paths = {PurePath(path) for evaluation in evaluations if (path := _folder(evaluation))}

    def name(path: PurePath) -> str:
        length = 1
        while any(other.parts[-length:] == path.parts[-length:] for other in paths - {path}):
            length += 1
        return f"folder {PurePath(*path.parts[-length:]).as_posix()}"

    names = {path: name(path) for path in paths}
    return {one: names[PurePath(path)] if (path := _folder(one)) else one.settings["dataset"] for one in evaluations}


def current_evaluations(newest_first: Sequence[Artifact], store: Store | None) -> set[Artifact]:
    """Where the root has no record of the data, the newest evaluation of each domain gives its current version."""
    current_of = cache(lambda name: store and read_current(store, name))
    newest: dict[tuple[str, str], str] = {}

    def is_newest(name: str, fingerprints: Mapping[str, str]) -> bool:
        return fingerprints == {part: newest.setdefault((name, part), value) for part, value in fingerprints.items()}

    def has_current_run(run: ScoredRun) -> bool:
        name = run["settings"]["dataset"]
        return _would_train(current, run) if (current := current_of(name)) else is_newest(name, run["data"])

    def has_current_targets(evaluation: Artifact, run: ScoredRun) -> bool:
        name, targets = evaluation.settings["dataset"], evaluation.recipe.data
        if evaluation.settings.get("proxy") or evaluation.settings.get(TEST_SPLIT):
            return True
        if path := _folder(evaluation):
            found = store and read_folder_version(store, path)
            return found == targets if found else is_newest(path, targets)
        if current := current_of(name):
            sources = run["data"].values()
            return targets == {domain: value for domain, value in current.fingerprints.items() if value not in sources}
        return is_newest(name, targets)

    runs = {evaluation: EVALUATION.summary(evaluation)["run"] for evaluation in newest_first}
    return {one for one, run in runs.items() if has_current_run(run) and has_current_targets(one, run)}


def _would_train(current: Current, run: ScoredRun) -> bool:
    """Whether the run has this version's sources, and keeps to its `flip` and `recolour` or was told not to."""
    rules = DataSettings.parse(current.settings).training_defaults
    follows = all(run["settings"].get(name) == value or name in run["departures"] for name, value in rules.items())
    return follows and run["data"].items() <= current.fingerprints.items()


def _folder(evaluation: Artifact) -> str | None:
    return evaluation.manifest.record.get("from")
