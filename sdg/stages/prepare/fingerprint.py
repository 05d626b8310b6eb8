"""What the samples are, regardless of where their files lie or in what order they were found."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby
from typing import TypeVar

from sdg.artifacts.files import file_digest
from sdg.stages.datasets import class_key
from sdg.stages.sources.sample import Sample

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Sequence[T], chunk: int = 32) -> Iterator[R]:
    """Threads suffice, as hashing and decoding release the GIL, and they need no shared memory."""
    chunks = (items[start : start + chunk] for start in range(0, len(items), chunk))
    with ThreadPoolExecutor(min(32, os.cpu_count() or 1)) as pool:
        yield from chain.from_iterable(pool.map(lambda part: list(map(work, part)), chunks))


def by_domain(samples: list[Sample]) -> dict[str, list[Sample]]:
    """The samples with their digests, in a fixed order. A file that several splits hold becomes one sample."""
    for sample, digest in zip(samples, in_parallel(_digest, samples), strict=True):
        sample.digest = digest

    def identity(sample: Sample) -> tuple[str, str, str, bytes]:
        return sample.domain, class_key(sample.label), sample.name, sample.digest

    domains: dict[str, list[Sample]] = {}
    for _, (first, *copies) in groupby(sorted(samples, key=identity), identity):
        for copy in copies:
            first.splits |= copy.splits
        domains.setdefault(first.domain, []).append(first)
    return domains


def fingerprint(samples: Sequence[Sample], preparation: str) -> str:
    digest = hashlib.sha256(preparation.encode())
    for sample in samples:
        digest.update(ascii((sample.label, sample.name, int(sample.splits), sample.group)).encode() + sample.digest)
    return digest.hexdigest()[:20]


def _digest(sample: Sample) -> bytes:
    if not isinstance(sample.image, str):
        return hashlib.sha256(sample.image.tobytes()).digest()
    try:
        return bytes.fromhex(file_digest(sample.image))
    except OSError:
        return b""  # decoding names it, together with every other unreadable file
