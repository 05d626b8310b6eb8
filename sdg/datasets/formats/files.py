"""Choosing the reader for whatever `--from` names."""

from collections.abc import Sequence
from pathlib import Path

from sdg.datasets.formats.archive import is_archive, unpack
from sdg.datasets.formats.depth_folder import holds_depth, read_depth_folder
from sdg.datasets.formats.folder import is_image, list_tree, read_folder
from sdg.datasets.formats.lists import read_list
from sdg.datasets.formats.table import read_table
from sdg.datasets.ground_truth import KITTI_PER_METRE
from sdg.datasets.prepared import Split
from sdg.datasets.sample import Sample, split_named_in, without_split
from sdg.errors import UserError


def read_files(
    path: Path, scratch: Path, classes: Sequence[str] = (), per_metre: float = KITTI_PER_METRE
) -> list[Sample]:
    """`classes` names numbered labels, and `per_metre` is the value of one metre in a 16-bit depth map."""

    def read(path: Path, scratch: Path, domain: str, split: Split) -> list[Sample]:
        if path.is_dir():
            return read_tree(path, scratch, domain, split)
        if is_archive(path.name):
            unpack(path, scratch / "unpacked")
            return read_tree(scratch / "unpacked", None, domain, split)
        match path.suffix.lower():
            case ".parquet":
                from sdg.datasets.formats.parquet import read_parquet

                return read_parquet(path, scratch, domain, classes, split)
            case ".csv" | ".tsv":
                return read_table(path, _domain_name(path.absolute().parent))
            case ".txt":
                return read_list(path)
        raise UserError(f"--from takes a folder, a zip or tar archive, or a .csv, .txt or .parquet file, not {path}.")

    def read_tree(root: Path, scratch: Path | None, domain: str, split: Split) -> list[Sample]:
        """`scratch` is None inside an archive, where further archives stay closed."""
        tree = list_tree(root)
        if holds_depth(tree):
            return read_depth_folder(root, tree, domain, per_metre)
        has_images = any(is_image(name) for names in tree.values() for name in names)
        packs = [root.joinpath(*parts, name) for parts, names in tree.items() for name in names if _is_pack(name)]
        if has_images or not packs or not scratch:
            return read_folder(root, domain, tree, split)
        owners = {pack: _owner(pack.relative_to(root)) or domain for pack in packs}
        samples = []
        for number, (pack, owner) in enumerate(owners.items()):
            own_scratch = scratch / str(number)
            own_scratch.mkdir()
            named = split_named_in(pack.name) or split_named_in(pack.parent.name) or split
            samples += read(pack, own_scratch, owner if len(set(owners.values())) > 1 else domain, named)
        return samples

    return read(path, scratch, _domain_name(path), Split.TRAIN)


def is_listing(path: Path) -> bool:
    """Whether it names images that lie elsewhere."""
    return path.suffix.lower() in (".csv", ".tsv", ".txt")


def is_data_file(name: str) -> bool:
    """Whether a file in a folder can be part of its data set."""
    return is_image(name) or _is_pack(name) or name.lower().endswith(".npy")


def _is_pack(name: str) -> bool:
    return is_archive(name) or name.lower().endswith(".parquet")


def _owner(pack: Path) -> str | None:
    """The domain of one of several files: `real` for both real.zip and real/train-00001.parquet."""
    names = [*pack.parts[:-1], _domain_name(pack)] if is_archive(pack.name) else pack.parts[:-1]
    return next(filter(None, map(without_split, reversed(names))), None)


def _domain_name(path: Path) -> str:
    name = path.resolve().name
    return (name if path.is_dir() else name.partition(".")[0]).strip(".").replace(",", "") or "images"
