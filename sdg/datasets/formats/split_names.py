"""Recognising a split in the name of a folder or a file, or in a table's cell."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache

from sdg.datasets.prepared import Split

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "crossval", "dev"), Split.VALIDATION),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), Split.TEST),
}
_NAMES, _FILLERS = "|".join(SPLIT_NAMES), "set|data|dataset|split|images?|imgs?"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*")
# As in train.zip, photo_train_kfold.txt and train-00000-of-00004.parquet.
_ENDING = re.compile(rf"(?:^|[_-])({_NAMES})(?:_kfold|[_-]\d[\w-]*)?(?:\.[\w.]+)?$", re.IGNORECASE)


@lru_cache(maxsize=4096)
def split_and_rest(name: str) -> tuple[Split | None, str]:
    """The one split that a name mentions, and its other words: `A` for trainA, and none for `Training Set 2`."""
    splits, rest = set(), name
    for word in _WORD.findall(name):
        if match := re.fullmatch(rf"({_NAMES})?(?:{_FILLERS})?", word.lower()):
            splits |= {SPLIT_NAMES[match[1]]} if match[1] else set()
            rest = "".join(rest.rsplit(word, 1))
    if len(splits) != 1:
        return None, name
    return splits.pop(), rest.strip(" _-.") if _WORD.search(rest) else ""


def plain_split(name: str) -> Split | None:
    """The split of a name that says nothing else, unlike bullet_train or test_tube."""
    split, rest = split_and_rest(name)
    return None if rest else split


def come_in_splits(names: Collection[str]) -> bool:
    """Whether names that say more than a split still are splits: seg_train beside seg_test, or trainA."""
    rests = Counter(rest for split, rest in set(map(split_and_rest, names)) if split and rest)
    return any(count > 1 or len(rest) == 1 for rest, count in rests.items())


def splits_among(names: Collection[str]) -> dict[str, Split]:
    are_paired = come_in_splits(names)
    return {name: split for name in names if (split := split_and_rest(name)[0] if are_paired else plain_split(name))}


def split_ending(name: str) -> Split | None:
    match = _ENDING.search(name)
    return SPLIT_NAMES[match[1].lower()] if match else None


def without_split(name: str) -> str:
    return _ENDING.sub("", name)
