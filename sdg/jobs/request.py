"""What a training command was asked for."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from sdg.artifacts.manifest import Manifest
from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.versions import find_dataset
from sdg.errors import UserError
from sdg.jobs.config import REPLAYED
from sdg.jobs.job import Workspace
from sdg.jobs.methods import load_method
from sdg.jobs.replay import check_replay
from sdg.jobs.training_data import TrainingData
from sdg.settings import is_code, split_commas

_NUMBER = re.compile(r"(?<=^translators)\.\d+$")
_PER_SOURCE = re.compile(r"(\d+) ?/ ?(?:source|domain)", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """Flags, `--set` pairs and a config file arrive as one mapping. This sorts them by what each is for."""

    data: TrainingData
    settings: Mapping[str, Any]  # as written, until a schema reads them
    method: str | None = None
    search: str | None = None
    translators: tuple[str, ...] = ()
    generators: str | None = None  # a folder of them to import

    @classmethod
    def read(
        cls,
        workspace: Workspace,
        values: Mapping[str, Any],
        takes: Collection[str] = (),
        for_translator: bool = False,
        all_by_default: bool = False,
    ) -> Self:
        """`takes` names the fields that this command has. The others count as settings, which its schema refuses."""
        own = {"dataset", "source", REPLAYED, *takes}
        if "target" in values and not _has_setting(str(values.get("method")), "target"):
            own.add("target")
        # A manifest lists its translators as translators.0, translators.1 and so on.
        named = {key: value for key, value in values.items() if _NUMBER.sub("", key) in own}
        translators = [split_commas(value) for key, value in named.items() if key.startswith("translators")]
        sources, targets = (_names(named.get(key)) for key in ("source", "target"))
        if sources and targets:
            raise UserError("--target trains on all the other domains. Give either it or --source.")
        dataset = find_dataset(workspace, named.get("dataset"), sources or targets)
        if targets:
            sources = dataset.sources_for(targets)
        # A benchmark is there to have domains left out.
        if all_by_default and not sources and dataset.name not in BENCHMARKS and dataset.task == "classification":
            sources = dataset.trainable
        data = TrainingData(workspace, dataset, dataset.check_sources(sources, for_translator))
        if isinstance(manifest := named.get(REPLAYED), Manifest):
            check_replay(manifest, values, data)
        settings = {key: value for key, value in values.items() if key not in named}
        if each := _PER_SOURCE.fullmatch(str(settings.get("batch_size"))):
            settings["batch_size"] = int(each[1]) * len(data.domains)
        return cls(
            data=data,
            settings=settings,
            method=named.get("method"),
            search=named.get("search"),
            translators=tuple(name for names in translators for name in names),
            generators=named.get("generators"),
        )


def _names(value: Any) -> list[str]:
    return [] if value is None else [str(name) for name in split_commas(value)]


def _has_setting(method: str, name: str) -> bool:
    """A user's method may have taken the name for a setting of its own."""
    return is_code(method) and name in load_method(method).method.Settings.model_fields
