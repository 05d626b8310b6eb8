"""What each level of folders means: a domain, a split, a class or a group, or nothing."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from sdg.datasets.formats.folder import Files, Parts, as_text
from sdg.datasets.formats.split_names import come_in_splits, split_and_rest, splits_among
from sdg.datasets.prepared import Split, class_key
from sdg.datasets.sample import NO_SPLIT, UNLABELLED, Sample
from sdg.errors import UserError

WRAPPERS = ("images", "imgs", "img", "data", "unknown")  # they mean nothing as a folder's only content
UNIONS = ("full", "all", "trainval", "train_val")  # beside splits, they hold the same images again
ALSO_CLASSES = ("train", "valid")  # as beside bus, or invalid


class Level(NamedTuple):
    role: str  # a word of the `folders` setting, or "name" for what may yet be a domain
    name: str
    split: Split | None = None


Place = tuple[Level, ...]  # one for each folder above an image


def read_levels(images: Files, roles: Sequence[str], only_domain: str, split: Split) -> tuple[list[Sample], str]:
    """One sample for each image, and how they were read. `only_domain` and `split` hold where no folder names one."""
    tree = _Tree(images, only_domain)
    places = tree.as_given(roles) if roles else tree.as_it_seems()
    has_domains = any(_named(place, "domain") for place in places.values())
    meanings = {
        folder: (
            _named(place, "domain") or ("" if has_domains else only_domain),
            _named(place, "class") or None,
            split if (own := _split(place)) is None else own,
            _named(place, "group") or None,
        )
        for folder, place in places.items()
    }
    samples = []
    for path, parts in images.items():
        domain, label, splits, group = meanings[parts[:-1]]
        samples.append(Sample(domain, label, as_text(parts[-1]), path, splits, group))
    shown = max(places, key=lambda folder: (bool(meanings[folder][1]), meanings[folder][2] == Split.TRAIN))
    note = f"Read the folders as {_pattern(places[shown]) or 'one domain'}, as in {tree.examples[shown]}."
    if unions := [folder for folder in places if meanings[folder][2] == NO_SPLIT]:
        note += f" Images such as {tree.examples[unions[0]]} count only if no split holds them."
    return samples, note


class _Tree:
    def __init__(self, images: Files, root_name: str) -> None:
        self.root_name = root_name
        self.examples = {parts[:-1]: as_text("/".join(parts)) for parts in reversed(images.values())}
        self.children: dict[Parts, set[str]] = defaultdict(set)
        for folder in self.examples:
            for depth, name in enumerate(folder):
                self.children[folder[:depth]].add(name)

    def as_given(self, roles: Sequence[str]) -> dict[Parts, Place]:
        def level(role: str, above: Parts, name: str) -> Level:
            split, rest = split_and_rest(name)
            if role == "split":
                if split is None and name.lower() not in UNIONS:
                    raise UserError(f"folders={'/'.join(roles)} makes {'/'.join((*above, name))} a split. It is none.")
                return Level(role, name, split or NO_SPLIT)
            if role != "any" and split and rest and come_in_splits(self.children[above]):
                return Level(role, rest, split)
            return Level(role, name)

        return {
            folder: tuple(level(role, folder[:depth], folder[depth]) for depth, role in enumerate(roles[: len(folder)]))
            for folder in sorted(self.examples)
        }

    def as_it_seems(self) -> dict[Parts, Place]:
        places = dict(self._places((), ()))
        _drop_foreign_classes(places)
        self._even_out(places)
        labelled = {folder: place for folder, place in places.items() if _named(place, "class")}
        depth = max(len(_names(place)) for place in (labelled or places).values())
        deepest = {folder: place for folder, place in (labelled or places).items() if len(_names(place)) == depth}
        folder, place = next(iter(deepest.items()))
        # A level with a single name only wraps the rest; the innermost also names the domain.
        columns = zip(*map(_names, deepest.values()), strict=True)
        varying = [number for number, names in enumerate(columns) if len(set(names)) > 1]
        if len(varying) > 1:
            joined = _with_names(place, dict.fromkeys(varying, "domain"))
            grouped = _with_names(place, {varying[0]: "domain", varying[1]: "class"}, "group")
            raise self._either("The folders are nested too deep", folder, joined, grouped)
        chosen = varying[0] if varying else depth - 1
        places = {folder: _with_names(place, {chosen: "domain"}) for folder, place in places.items()}
        if varying and not _are_domains(places.values()):
            reason = "No two domains would share a class" if labelled else "The folders may be domains or classes"
            raise self._either(reason, folder, places[folder], _with_names(place, {chosen: "class"}, "group"))
        return places

    def _places(self, folder: Parts, place: Place) -> Iterator[tuple[Parts, Place]]:
        if folder in self.examples:
            yield folder, place
        for name, level in self._levels_in(folder).items():
            yield from self._places((*folder, name), (*place, level))

    def _levels_in(self, folder: Parts) -> dict[str, Level]:
        """A folder is told by its neighbours: `train` is a split beside `test`, and a class beside `bus`."""
        names = sorted(self.children[folder])
        if self._is_flat(folder) or (folder and self._only_child(folder) == folder[-1] and self._wraps(folder)):
            return {name: Level("any", name) for name in names}
        flat = {name for name in names if self._is_flat((*folder, name))}
        splits = self._splits_in(folder, names, flat)
        rests = {name: split_and_rest(name)[1] for name, split in splits.items() if split}
        is_beside_training = Split.TRAIN in splits.values()
        levels = {}
        for name in names:
            if name in splits:
                names_a_domain = len(set(filter(None, rests.values()))) > 1 and rests.get(name)
                levels[name] = Level("name" if names_a_domain else "split", rests.get(name, name), splits[name])
            else:
                is_class = name in flat and name.lower() not in UNLABELLED and not is_beside_training
                levels[name] = Level("class" if is_class else "name", name)
        return levels

    def _splits_in(self, folder: Parts, names: list[str], flat: set[str]) -> dict[str, Split]:
        if not (splits := splits_among(names)):
            return {}
        unions = (*UNIONS, self._name_of(folder).lower())  # an archive may hold a second copy of itself
        splits = {name: NO_SPLIT for name in names if name.lower() in unions and name not in flat} | splits
        others = {name for name in names if name not in splits and name.lower() not in UNLABELLED}
        nested = [split_and_rest(name) for name in splits if name not in flat]
        is_numbered = any(name[-1].isdecimal() for name in splits) and len(set(nested)) < len(nested)
        if nested:  # beside other domains, or as test1 and test2, they are domains too
            return {} if others - flat or is_numbered else splits
        if others & flat and len(set(splits.values())) > 1:
            example = self.examples[next(found for found in self.examples if found[: len(folder)] == folder)]
            raise UserError(
                f"The images are not in class folders, for example {example}: splits lie beside {min(others)}. "
                f"Move that away, or prepare with --set folders={'any/' * len(folder)}class if they are all classes."
            )
        return {name: split for name, split in splits.items() if not (others & flat and name.lower() in ALSO_CLASSES)}

    def _name_of(self, folder: Parts) -> str:
        return folder[-1] if folder else self.root_name

    def _only_child(self, folder: Parts) -> str | None:
        names = self.children[folder]
        return min(names) if len(names) == 1 and folder not in self.examples else None

    def _wraps(self, folder: Parts) -> bool:
        """As in n01443537/images, and in seg_train/seg_train, which is how archives unpack."""
        child, own = self._only_child(folder), self._name_of(folder)
        return child is not None and (child.lower() in WRAPPERS or (child == own and not child.isdecimal()))

    def _is_flat(self, folder: Parts) -> bool:
        names = self.children[folder]
        return not names or (self._wraps(folder) and self._is_flat((*folder, min(names))))

    def _even_out(self, places: dict[Parts, Place]) -> None:
        """Among domains that have class folders, one that has none is unlabelled."""
        depths = {folder: len(_names(place)) for folder, place in places.items() if _named(place, "class")}
        if len(set(depths.values())) < 2:
            return
        shallowest, deepest = min(depths, key=depths.__getitem__), max(depths, key=depths.__getitem__)
        deep = {folder for folder, depth in depths.items() if depth == depths[deepest]}
        classes = Counter(label for _, label in {(_names(places[f]), _named(places[f], "class")) for f in deep})
        if depths[deepest] - depths[shallowest] > 1 or max(classes.values()) < 2:
            reason = f"Images lie at different depths: {self.examples[shallowest]} is higher than others"
            as_domains = _with_names(places[deepest], {depths[deepest] - 1: "domain"})
            as_classes = _with_names(places[deepest], {depths[shallowest]: "class"}, "any")
            raise self._either(reason, deepest, as_domains, as_classes)
        for folder in depths.keys() - deep:
            places[folder] = _with_names(places[folder], None, "name")

    def _either(self, reason: str, folder: Parts, first: Place, second: Place) -> UserError:
        return UserError(
            f"{reason}. For {self.examples[folder]}, prepare with --set folders={_pattern(first)} or "
            f"--set folders={_pattern(second)}, or give --from a table of the labels."
        )


def _drop_foreign_classes(places: dict[Parts, Place]) -> None:
    """A split that shares no class with the training split has folders of another kind, such as test/batch1."""
    classes = defaultdict(set)
    for place in places.values():
        if label := _named(place, "class"):
            classes[_split(place)].add(class_key(label))
    trained = classes[Split.TRAIN]
    for folder, place in places.items():
        if trained and _split(place) and trained.isdisjoint(classes[_split(place)]):
            places[folder] = _with_names(place, None, "any")


def _are_domains(places: Collection[Place]) -> bool:
    """Else they may be classes, with a folder for each patient or split."""
    pairs = {(_named(place, "domain"), class_key(_named(place, "class"))) for place in places}
    if domains_with := Counter(label for _, label in pairs if label):
        return max(domains_with.values()) > 1
    return all(len(domain) <= 1 for domain, _ in pairs)  # CycleGAN's A and B


def _split(place: Place) -> Split | None:
    return next((level.split for level in reversed(place) if level.split is not None), None)


def _names(place: Place) -> Parts:
    return tuple(level.name for level in place if level.role == "name")


def _with_names(place: Place, roles: Mapping[int, str] | None, last: str = "class") -> Place:
    """The place with `last` in place of its class, and with any `roles` for its undecided levels, by their order."""
    levels, number = [], 0
    for level in place:
        if level.role == "name" and roles is not None:
            level, number = level._replace(role=roles.get(number, "any")), number + 1
        elif level.role == "class":
            level = level._replace(role=last)
        levels.append(level)
    return tuple(levels)


def _named(place: Place, role: str) -> str:
    return unicodedata.normalize("NFC", as_text("-".join(level.name for level in place if level.role == role)))


def _pattern(place: Place) -> str:
    roles = [level.role for level in place]
    while roles and roles[-1] == "any":
        roles.pop()
    return "/".join(roles)
