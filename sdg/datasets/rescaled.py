"""A prepared data set as one model sees it.

Each domain is stored in its own range, so that no target can affect a source. A model has one range, which comes
from its sources. The deep images of any domain that was stored in another are made again from their values.
"""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sdg.artifacts.tensors import write_tensors
from sdg.datasets.copies import signatures
from sdg.datasets.decode import shown
from sdg.datasets.prepared import Dataset, Scale, content_key, index_name, shard_name
from sdg.datasets.value_range import Range, describe, loses_contrast, union
from sdg.errors import UserError

SET_A_RANGE = "prepare the data with --set range=BLACK,WHITE"


class _Scratch(dict[str, Path]):
    """Files by name, in a temporary folder that lasts as long as this does."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="sdg-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def add(self, name: str) -> Path:
        return self.setdefault(name, self.folder / name)


def range_of(dataset: Dataset, sources: Iterable[str]) -> Range | None:
    """The range of a model that is trained on these domains."""
    scales = {name: dataset.scales[name] for name in sources if name in dataset.scales}
    if dataset.stated_range or not any(scale.range for scale in scales.values()):
        return dataset.stated_range
    extents = {name: scale.extent for name, scale in scales.items() if scale.extent}
    shared = union(scales[name].range or extent for name, extent in extents.items())
    if any(loses_contrast(extent, shared) for extent in extents.values()):
        found = "; ".join(f"{name} from {describe(extent)}" for name, extent in extents.items())
        raise UserError(
            f"A model has one range of values, and none suits all of these sources: {found}. "
            f"Bring their files to one scale, or {SET_A_RANGE}."
        )
    return shared


def for_training(dataset: Dataset, sources: Sequence[str]) -> Dataset:
    return in_range(dataset, sources, range_of(dataset, sources))


def in_range(dataset: Dataset, domains: Iterable[str], value_range: Range | None) -> Dataset:
    others = [name for name in domains if name in dataset.scales and dataset.scales[name].range != value_range]
    if not others:
        return dataset
    scratch, scales = _Scratch(), dict(dataset.scales)
    for name in others:
        _rescale(dataset, name, value_range, scratch)
        scales[name] = replace(scales[name], range=value_range)
    return replace(dataset, scales=scales, rescaled=(scratch, *dataset.rescaled))


def contrast_warnings(scales: Mapping[str, Scale], names: Iterable[str], value_range: Range | None) -> list[str]:
    """One for each of the named whose images a model with this range can hardly see."""
    return [
        f"The values of {name} run from {describe(scale.extent)}, and the model reads {describe(used)} as black to "
        f"white, so most of the contrast is lost. Bring the files to that scale, or {SET_A_RANGE} and train again."
        for name in names
        if (scale := scales.get(name)) and scale.extent
        if loses_contrast(scale.extent, used := value_range or (0, scale.white))
    ]


def _rescale(dataset: Dataset, domain: str, value_range: Range | None, scratch: _Scratch) -> None:
    entry = dataset.domains[domain]
    index = {name: array.copy() for name, array in dataset.index(domain).items()}
    for number, (start, shard) in enumerate(zip(index["starts"], dataset.shards(domain), strict=True)):
        if "values" not in shard:
            continue
        images = np.array(shard["images"])
        for row, values, white in zip(shard["deep_rows"], shard["values"], shard["whites"], strict=True):
            images[row] = shown(values, value_range or (0, float(white)))
            index["keys"][start + row] = content_key(images[row].data)
        index["signatures"][start : start + len(images)] = signatures(images)
        write_tensors(scratch.add(shard_name(entry.stem, number)), shard | {"images": images})
    write_tensors(scratch.add(index_name(entry.stem)), index)
