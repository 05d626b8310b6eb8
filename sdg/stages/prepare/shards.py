"""Decoding one domain into its shards. Memory holds one shard, however large the domain is."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from sdg.artifacts.draft import Draft
from sdg.artifacts.tensors import Arrays, write_tensors
from sdg.stages.datasets import Domain, Split, class_key, rows_in, scored_rows, shard_name
from sdg.stages.decode import Pixels, Unreadable, decode
from sdg.stages.prepare.fingerprint import in_parallel
from sdg.stages.prepare.settings import DataSettings
from sdg.stages.prepare.split import hold_out
from sdg.stages.sources.sample import Sample

SHARD_BYTES = 2**25
CLASSES_SHOWN = 12


@dataclass
class DomainWriter:
    draft: Draft
    settings: DataSettings
    stem: str
    classes: Mapping[str, int]  # the number of each class, by its key
    kept: list[Sample] = field(default_factory=list)
    keys: list[int] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    examples: dict[int, Pixels] = field(default_factory=dict)  # one picture of each of the first classes
    shards: int = 0

    def add(self, samples: list[Sample], advance: Callable[[int], None]) -> None:
        height, width = self.settings.size
        per_shard = min(4096, max(1, SHARD_BYTES // (3 * height * width)))
        for start in range(0, len(samples), per_shard):
            part = samples[start : start + per_shard]
            self._write_shard(part)
            advance(len(part))

    def finish(self, fingerprint: str) -> Domain:
        labels = np.array([self._label(sample) for sample in self.kept], np.int64)
        keys = np.array(self.keys, np.int64)
        given = np.array([sample.splits for sample in self.kept], np.uint8)
        splits = hold_out(given, labels, keys, [sample.group for sample in self.kept], self.settings.validation)
        index: Arrays = {"labels": labels, "splits": splits, "keys": keys}
        write_tensors(self.draft.folder / f"{self.stem}-index.safetensors", index)
        names = [f"{sample.label}/{sample.name}" for sample in self.kept]
        self.draft.write(f"{self.stem}-names.json", json.dumps(names))
        train, validation = (len(rows_in(splits, split)) for split in (Split.TRAIN, Split.VALIDATION))
        return Domain(self.stem, fingerprint, len(keys), train, validation, len(scored_rows(splits)), self.shards)

    def _write_shard(self, samples: list[Sample]) -> None:
        pictures = []
        for sample, result in zip(samples, in_parallel(self._decode, samples, chunk=8), strict=True):
            if isinstance(result, Unreadable):
                self.unreadable.append(f"{sample.title}: {result}")
                continue
            pictures.append(result[0])
            self.keys.append(result[1])
            self.kept.append(sample)
            if (label := self._label(sample)) < CLASSES_SHOWN:
                self.examples.setdefault(label, result[0])
        if pictures:
            write_tensors(self.draft.folder / shard_name(self.stem, self.shards), {"images": np.stack(pictures)})
            self.shards += 1

    def _decode(self, sample: Sample) -> tuple[Pixels, int] | Unreadable:
        try:
            pixels = decode(sample.image, self.settings.size, self.settings.fit)
        except Unreadable as reason:
            return reason
        return pixels, int.from_bytes(hashlib.sha256(pixels.data).digest()[:8], signed=True)

    def _label(self, sample: Sample) -> int:
        return self.classes[class_key(sample.label)]
