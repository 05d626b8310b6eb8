import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from sdg.datasets.loading import load_sources, made_up_sources
from sdg.datasets.prepared import Dataset, Split, rows_in
from sdg.errors import UserError
from sdg.stages.prepare_data.command import prepare_data

SHAPE, DRIVE = (40, 120), "2011_09_26_drive_0002_sync"


def prepare(workspace, path, name="scenes", **values):
    return Dataset.of(prepare_data(workspace, name, path, {"size": "48x16", **values}))


def save(path, array=None):
    """With no array, an image of noise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if array is None:
        array = np.random.default_rng(list(str(path).encode())).integers(256, size=(*SHAPE, 3), dtype=np.uint8)
    np.save(path, array) if path.suffix == ".npy" else Image.fromarray(array).save(path)


def flat(value):
    return np.full(SHAPE, value, np.uint16)


@pytest.fixture
def kitti_files(tmp_path):
    """A camera that looks along the scanner's x axis from one metre ahead of it, with a focal length of 100."""
    root = tmp_path / "kitti"
    for variation in ("clone", "fog"):
        for frame in range(0, 40, 5):
            save(root / f"vkitti_1.3.1_rgb/0001/{variation}/{frame:05}.png")
            save(root / f"vkitti_1.3.1_depthgt/0001/{variation}/{frame:05}.png", flat(1000))
    day = root / "raw" / "2011_09_26"
    for frame in (69, 70):
        save(day / DRIVE / f"image_02/data/{frame:010}.png")
    save(root / "data_depth_annotated/val" / DRIVE / "proj_depth/groundtruth/image_02/0000000069.png", flat(2560))
    (day / "calib_velo_to_cam.txt").write_text("calib_time: 15-Mar-2012 11:37:16\nR: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 -1\n")
    (day / "calib_cam_to_cam.txt").write_text(
        "R_rect_00: 1 0 0 0 1 0 0 0 1\nS_rect_02: 1.2e+02 4.0e+01\nP_rect_02: 100 0 60 0 0 100 20 0 0 0 1 0\n"
    )
    (day / DRIVE / "velodyne_points/data").mkdir(parents=True)
    # Two on one ray, one left and up, one behind, and one out of view.
    points = [(11, 0, 0, 1), (21, 0, 0, 1), (6, 1, 0.5, 1), (-9, 0, 0, 1), (2, 9, 0, 1)]
    np.array(points, "<f4").tofile(day / DRIVE / "velodyne_points/data/0000000069.bin")
    (root / "eigen_test_files.txt").write_text(f"2011_09_26/{DRIVE} 0000000069 l\n2011_09_26/{DRIVE} 0000000054 l\n")
    return root


def test_lidar_is_projected_as_by_hand(workspace, kitti_files):
    dataset = prepare(workspace, kitti_files, "kitti")
    expected = np.zeros(SHAPE, np.float32)
    expected[19, 59], expected[9, 39] = 10, 5
    assert np.array_equal(dataset.ground_truth("kitti", 0), expected)
    assert dataset.depth == {"crop": "eigen", "cap": 80, "ground_truth": {"kitti": "lidar", "vkitti": "rendered"}}
    assert (dataset.task, dataset.classes) == ("depth", [])
    assert "kitti has 1 images, not 697" in dataset.irregularities


def test_a_drive_stays_zipped_beside_its_days_calibration(workspace, kitti_files):
    expected, raw = prepare(workspace, kitti_files, "kitti").artifact.id, kitti_files / "raw"
    shutil.make_archive(raw / DRIVE, "zip", raw, f"2011_09_26/{DRIVE}")
    shutil.rmtree(raw / "2011_09_26" / DRIVE)
    assert prepare(workspace, kitti_files, "kitti").artifact.id == expected


def test_vkitti_1000_and_kitti_2560_both_mean_ten_metres(workspace, kitti_files):
    dataset = prepare(workspace, kitti_files, "kitti", ground_truth="annotated")
    for domain in dataset.domains:
        assert (dataset.ground_truth(domain, 0) == 10).all()
        assert (dataset.shards(domain)[0]["depths"] == 10).all()
    assert dataset.depth["ground_truth"]["kitti"] == "annotated"


def test_a_target_ground_truth_changes_only_its_own_fingerprint(workspace, kitti_files):
    first, second, third = (
        prepare(workspace, kitti_files, "kitti", **values).domains
        for values in ({}, {"ground_truth": "annotated"}, {"depth_cap": 50})
    )
    assert first["vkitti"].fingerprint == second["vkitti"].fingerprint
    assert len({domains["kitti"].fingerprint for domains in (first, second, third)}) == 3


def test_variations_and_neighbours_of_a_frame_are_held_out_together(workspace, kitti_files):
    dataset = prepare(workspace, kitti_files, "kitti")
    held_out = [
        dataset.file_names("vkitti")[row] for row in rows_in(dataset.index("vkitti")["splits"], Split.VALIDATION)
    ]
    assert len(held_out) == 4
    assert len({int(name[-5:]) // 10 for name in held_out}) == 1


@pytest.mark.parametrize(
    ("removed", "message"),
    [("*.bin", "ground_truth=annotated"), ("eigen*", "list of test frames"), ("calib_cam*", "calibration files")],
)
def test_a_missing_part_of_kitti_is_named(workspace, kitti_files, removed, message):
    next(kitti_files.rglob(removed)).unlink()
    with pytest.raises(UserError, match=message):
        prepare(workspace, kitti_files, "kitti")


@pytest.mark.parametrize("suffix", [".png", ".npy", ".tif"])
def test_own_maps_keep_their_rows_their_resolution_and_their_holes(workspace, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("sdg.stages.prepare_data.shards.DEPTHS_PER_SHARD", 2)
    known = np.random.default_rng(0).random(SHAPE) < 0.5
    for domain in ("indoor", "street"):
        for n in range(5):
            metres = np.where(known, n + 1, np.nan).astype(np.float32)
            save(tmp_path / "own" / domain / "images" / f"{n}.jpg")
            stored = (1000 * np.nan_to_num(metres)).astype(np.uint16) if suffix == ".png" else metres
            save(tmp_path / "own" / domain / "depth" / f"{n}{suffix}", stored)
    dataset = prepare(workspace, tmp_path / "own", depth_scale=1000)
    assert dataset.depth == {"crop": "none", "cap": 80, "ground_truth": {"indoor": "maps", "street": "maps"}}
    sources = load_sources(dataset, ["street"], dataset.size, torch.device("cpu"))
    depths = sources.bank.gather(np.arange(5)).labels
    assert (sources.classes, depths.shape, depths.dtype) == ((), (5, 1, 16, 48), torch.float16)
    for n in range(5):
        assert np.array_equal(dataset.ground_truth("street", n), known * (n + 1))
        assert depths[n].unique().tolist() == [0, n + 1]
    made_up = made_up_sources(dataset, ["street"], dataset.size, torch.device("cpu"))
    assert (made_up.classes, made_up.bank.gather(np.arange(5)).labels.shape) == ((), depths.shape)


@pytest.mark.parametrize(
    ("name", "depth", "values", "message"),
    [
        ("a.png", np.ones(SHAPE, np.uint8), {}, "8-bit"),
        ("a.png", flat(0), {}, "no measurement"),
        ("a.png", flat(9).T.copy(), {}, "another shape"),
        ("b.png", flat(9), {}, "no depth map of the same name"),
        ("a.png", flat(9), {"fit": "crop"}, "fit cannot be crop"),
        ("a.png", flat(9), {"depth_scale": None}, "depth_scale=1000 for millimetres"),
        ("a.npy", flat(9), {"depth_scale": None}, "depth_scale=1000 for millimetres"),
    ],
)
def test_unusable_depth_is_refused(workspace, tmp_path, name, depth, values, message):
    save(tmp_path / "own/rgb/a.png"), save(tmp_path / "own/depth" / name, depth)
    with pytest.raises(UserError, match=message):
        prepare(workspace, tmp_path / "own", **{"depth_scale": 256, **values})


def test_the_real_scan_agrees_with_the_size_of_a_number_plate(workspace, real_data):
    metres = prepare(workspace, real_data / "kitti", "kitti").ground_truth("kitti", 0)
    plate, road = (np.median(part[part > 0]) for part in (metres[302:324, 614:700], metres[210:240, 500:535]))
    assert metres.shape == (375, 1242)
    # It is 0.52 m and 86 pixels wide, at a focal length of 721.5 pixels.
    assert plate == pytest.approx(721.5 * 0.52 / 86, rel=0.05)
    assert road > 15


def test_the_real_annotated_map_is_in_metres(workspace, real_data):
    dataset = prepare(workspace, real_data / "kitti" / "annotated", depth_scale=256)
    stored = np.asarray(Image.open(real_data / "kitti/annotated/depth/0000000005.png"))
    assert np.array_equal(dataset.ground_truth("annotated", 0), stored / 256)
