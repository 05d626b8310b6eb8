"""Virtual KITTI 1.3.1 (Gaidon et al. 2016) to train on, and KITTI's Eigen frames (Geiger et al. 2013) to score."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from sdg.datasets.benchmarks.benchmark import Benchmark, Request
from sdg.datasets.benchmarks.lidar import CAMERA_FILE, Camera, Scan
from sdg.datasets.benchmarks.native import walk_unpacked
from sdg.datasets.formats.folder import is_image
from sdg.datasets.formats.table import read_text
from sdg.datasets.ground_truth import DepthFile
from sdg.datasets.prepared import Split
from sdg.datasets.sample import Sample
from sdg.errors import UserError

VIRTUAL_IMAGES, VIRTUAL_DEPTHS = "vkitti_1.3.1_rgb", "vkitti_1.3.1_depthgt"
FRAME_LISTS = ("eigen_test_files.txt", "test_files.txt")
VIRTUAL_PER_METRE, ANNOTATED_PER_METRE = 100, 256
FRAMES_PER_GROUP = 10
EXPECTED = f"{VIRTUAL_IMAGES} and {VIRTUAL_DEPTHS}, and KITTI's raw drives with {FRAME_LISTS[0]}"

# `DATE/DRIVE FRAME l`, or the path of the frame's image.
_FRAME = re.compile(
    r"(?P<drive>(?P<date>\d{4}_\d\d_\d\d)_drive_\d{4}_sync)"
    r"(?:\s+|[/\\]image_(?P<camera>0[23])[/\\]data[/\\])(?P<frame>\d+)(?P<right>\s+r\b)?"
)


@dataclass
class _Tree:
    """The files that matter, by the last parts of their paths."""

    files: dict[tuple[str, ...], str] = field(default_factory=dict)
    lists: list[Path] = field(default_factory=list)
    calibrations: dict[str, Path] = field(default_factory=dict)

    def add(self, folder: Path, names: list[str]) -> None:
        self.lists += [folder / name for name in FRAME_LISTS if name in names]
        if CAMERA_FILE in names:
            self.calibrations[folder.name] = folder
        parts = folder.absolute().parts
        tail = parts[-4:] if parts[-3:-1] == ("proj_depth", "groundtruth") else parts[-3:]
        if tail[0] in (VIRTUAL_IMAGES, VIRTUAL_DEPTHS) or tail[0].endswith("_sync"):
            for name in names:
                if is_image(name) or name.endswith(".bin"):
                    self.files[*tail, name.partition(".")[0]] = f"{folder}/{name}"


def _read(request: Request) -> list[Sample]:
    if request.path is None:
        raise UserError(f"KITTI's download needs an account. Give --from a folder that holds {EXPECTED}.")
    tree = _Tree()
    for folder, names in walk_unpacked(request.path, request.scratch):
        tree.add(folder, names)
    samples = [*_virtual(tree), *_real(tree, request.settings.ground_truth)]
    if not samples:
        raise UserError(
            f"{request.path} holds no frames with {request.settings.ground_truth} ground truth. It should hold "
            f"{EXPECTED}. For images and depth folders, use a name other than kitti."
        )
    return samples


def _virtual(tree: _Tree) -> Iterator[Sample]:
    for (top, *scene), image in tree.files.items():
        if top == VIRTUAL_IMAGES:
            world, _, frame = scene
            if not frame.isdecimal() or not (depths := tree.files.get((VIRTUAL_DEPTHS, *scene))):
                raise UserError(f"{image} has no depth map in {VIRTUAL_DEPTHS}.")
            # Each frame is rendered in ten variations, and neighbouring frames are nearly the same.
            group = f"{world}/{int(frame) // FRAMES_PER_GROUP}"
            depth = DepthFile(depths, VIRTUAL_PER_METRE, "rendered")
            yield Sample("vkitti", "", "/".join(scene), image, group=group, depth=depth)


def _real(tree: _Tree, ground_truth: str) -> Iterator[Sample]:
    @cache
    def calibrated(date: str, camera: str) -> Camera:
        if date not in tree.calibrations:
            raise UserError(f"There is no {date}/{CAMERA_FILE}. Add KITTI's calibration files of that day.")
        return Camera.read(tree.calibrations[date], camera)

    for date, drive, camera, frame in _frames(tree):
        if not (image := tree.files.get((drive, f"image_{camera}", "data", frame))):
            continue  # reported later, as a frame count that is not the benchmark's
        depth: DepthFile
        if ground_truth == "annotated":
            if not (path := tree.files.get((drive, "proj_depth", "groundtruth", f"image_{camera}", frame))):
                continue  # not every Eigen frame was annotated
            depth = DepthFile(path, ANNOTATED_PER_METRE, "annotated")
        elif path := tree.files.get((drive, "velodyne_points", "data", frame)):
            depth = Scan(path, camera=calibrated(date, camera))
        else:
            raise UserError(f"{image} has no scan in velodyne_points. Add it, or use --set ground_truth=annotated.")
        yield Sample("kitti", "", f"{drive}/image_{camera}/{frame}", image, Split.TEST, depth=depth)


def _frames(tree: _Tree) -> Iterator[tuple[str, str, str, str]]:
    if len(tree.lists) > 1:
        raise UserError(f"Both {tree.lists[0]} and {tree.lists[1]} list test frames. Keep one.")
    if not tree.lists and any(top.endswith("_sync") for top, *_ in tree.files):
        raise UserError(f"Put the list of test frames, {FRAME_LISTS[0]}, beside KITTI's drives.")
    for path in tree.lists:
        for line_number, line in enumerate(read_text(path).splitlines(), 1):
            if match := _FRAME.search(line):
                camera = match["camera"] or ("03" if match["right"] else "02")
                yield match["date"], match["drive"], camera, match["frame"].zfill(10)
            elif line.strip():
                raise UserError(f"Line {line_number} of {path} should be DATE/DRIVE FRAME l, not '{line}'.")


KITTI = Benchmark(
    "Depth from rendered streets (Virtual KITTI) to real ones",
    _read,
    size=(192, 640),
    counts={"vkitti": 21_260, "kitti": 697},
    task="depth",
    crop="eigen",
    preparation={"validation": 0.025},
    defaults={"flip": True, "rotate": 5.0, "jitter": 0.2},
)
