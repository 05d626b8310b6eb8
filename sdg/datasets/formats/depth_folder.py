"""Images beside their depth maps: `[domain/][split/]images/x.jpg` and `depth/x.png`."""

from pathlib import Path

from sdg.datasets.formats.folder import Parts, Tree, is_image, naming_levels
from sdg.datasets.ground_truth import DepthFile
from sdg.datasets.prepared import Split
from sdg.datasets.sample import SPLIT_NAMES, Sample
from sdg.display.progress import say
from sdg.errors import UserError, listed

IMAGE_FOLDERS, DEPTH_FOLDERS = ("images", "rgb"), ("depth", "depths")
DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".npy")
LAYOUT = "Arrange them as images/x.jpg and depth/x.png, inside a folder per domain if there are several."


def holds_depth(tree: Tree) -> bool:
    """Whether images lie directly in a folder of images and in one of depth."""
    names = {parts[-1].lower() for parts, files in tree.items() if parts and any(map(_is_data, files))}
    return not names.isdisjoint(IMAGE_FOLDERS) and not names.isdisjoint(DEPTH_FOLDERS)


def read_depth_folder(root: Path, tree: Tree, only_domain: str, per_metre: float) -> list[Sample]:
    images, maps = _by_stem(root, tree, IMAGE_FOLDERS), _by_stem(root, tree, DEPTH_FOLDERS)
    if alone := [str(path) for key, path in images.items() if key not in maps]:
        raise UserError(f"{len(alone)} images have no depth map of the same name: {listed(alone)}. {LAYOUT}")
    used = {*images.values(), *map(maps.get, images)}
    files = (root.joinpath(*parts, name) for parts, names in tree.items() for name in names)
    if others := [path.relative_to(root) for path in files if path not in used]:
        say(f"Left out {len(others)} files that are not an image with its depth map: {listed(others)}")

    parents = {parent for parent, _ in images}
    if len(set(map(len, parents))) > 1:
        raise UserError(f"The images lie at different depths under {root}. {LAYOUT}")
    split_level, domain_levels = naming_levels(parents)
    if len(domain_levels) > 1:
        raise UserError(f"The folders are nested too deep, for example {min(images.values())}. {LAYOUT}")
    return [
        Sample(
            parent[domain_levels[0]] if domain_levels else only_domain,
            "",
            path.name,
            str(path),
            Split.TRAIN if split_level is None else SPLIT_NAMES[parent[split_level].lower()],
            depth=DepthFile(str(maps[parent, stem]), per_metre),
        )
        for (parent, stem), path in images.items()
    ]


def _is_data(name: str) -> bool:
    return is_image(name) or name.lower().endswith(DEPTH_SUFFIXES)


def _by_stem(root: Path, tree: Tree, folders: tuple[str, ...]) -> dict[tuple[Parts, str], Path]:
    found: dict[tuple[Parts, str], Path] = {}
    for parts, names in tree.items():
        for name in filter(_is_data, names) if parts and parts[-1].lower() in folders else ():
            path = root.joinpath(*parts, name)
            if (first := found.setdefault((parts[:-1], path.stem), path)) != path:
                raise UserError(f"{first} and {path} have the same name, so they cannot be paired. Keep one.")
    return found
