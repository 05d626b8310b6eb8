import errno
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydantic import Field

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.manifest import Recipe
from sdg.artifacts.store import Store
from sdg.artifacts.tensors import map_tensors, read_tensors, write_tensors
from sdg.errors import SdgError, UserError
from sdg.settings import Added, Settings
from tests.support import flip_byte

AWKWARD = ["no", "010", "1e3", "695e0514", "NA", "null", "2020-01-01", "é"]
RECIPE = Recipe("thing", 1, {"names": AWKWARD, "rate": 1e-5}, {"007": "1e10"})


def build(root, write=lambda draft: draft.write("result.txt", "forty-two")):
    def make(draft):
        write(draft)
        return {}

    store = Store(root)
    return store.build(RECIPE, store.folder(RECIPE, "../up", "one"), make)


def test_a_finished_artifact_is_not_made_again(tmp_path):
    first = build(tmp_path)
    assert build(tmp_path, lambda draft: pytest.fail("made twice")).manifest == first.manifest


def test_names_stay_inside_the_root_and_survive_yaml(tmp_path):
    artifact = build(tmp_path)
    assert artifact.folder.resolve().is_relative_to(tmp_path / "thing")
    assert Artifact(artifact.folder).recipe == RECIPE


def test_an_id_finds_its_artifact_after_the_root_moves(tmp_path):
    build(tmp_path / "here")
    shutil.move(tmp_path / "here", tmp_path / "there")
    assert Store(tmp_path / "there").open(RECIPE.id).file("result.txt").read_text() == "forty-two"


def test_a_second_writer_is_refused(tmp_path):
    def make(draft):
        with pytest.raises(UserError, match="Another process is writing"):
            build(tmp_path)
        draft.write("result.txt", "first")

    assert build(tmp_path, make).file("result.txt").read_text() == "first"


def test_a_writer_that_waits_takes_the_first_ones_result(tmp_path):
    store, waiting = Store(tmp_path), []

    def make(draft):
        waiting.append(pool.submit(store.build, RECIPE, draft.folder, lambda _: pytest.fail("made twice"), wait=True))
        time.sleep(0.7)
        draft.write("result.txt", "first")

    with ThreadPoolExecutor() as pool:
        build(tmp_path, make)
    assert waiting[0].result().file("result.txt").read_text() == "first"


@pytest.mark.parametrize("name", ["result.txt", "manifest.yaml"])
def test_every_flipped_byte_is_found(tmp_path, name):
    folder = build(tmp_path).folder
    original = (folder / name).read_bytes()
    for offset in range(len(original)):
        flip_byte(folder / name, offset)
        with pytest.raises(UserError, match=name):
            Artifact(folder).verify()
        (folder / name).write_bytes(original)


def test_a_newer_format_is_refused(tmp_path):
    manifest = build(tmp_path).folder / "manifest.yaml"
    manifest.write_text(manifest.read_text().replace("format: 1", "format: 99"))
    with pytest.raises(UserError, match=r"format version 99.*Upgrade"):
        Artifact(manifest.parent)


def test_every_flipped_or_missing_byte_of_a_lone_tensor_file_is_found_or_harmless(tmp_path):
    path, values = tmp_path / "a", np.arange(3, dtype=np.float32)
    write_tensors(path, {"x": values}, {"temperature": 1.25})
    whole = path.read_bytes()
    for offset, byte in enumerate(whole):
        for damage in (b"", *(bytes([byte ^ 1 << bit]) for bit in (0, 1, 7))):
            path.write_bytes(whole[:offset] + damage + whole[offset + 1 :])
            try:
                arrays, metadata = read_tensors(path)
            except UserError as error:
                assert "damaged" in str(error)
            else:
                assert (arrays["x"].tobytes(), metadata) == (values.tobytes(), {"temperature": 1.25})


def test_a_setting_added_later_changes_no_id_until_it_is_used():
    class Before(Settings):
        lr: float = 0.1

    class After(Before):
        warm_up: Added[int] = Field(0, ge=0)

    def id_of(settings):
        return Recipe("thing", 1, settings.dump()).id

    assert id_of(Before()) == id_of(After.parse({"warm_up": "0"})) != id_of(After.parse({"warm_up": "5"}))


def test_what_a_file_browser_drops_into_a_draft_is_no_part_of_the_artifact(tmp_path):
    def make(draft):
        (draft.folder / ".ipynb_checkpoints").mkdir()
        for name in (".DS_Store", "Thumbs.db", "result.txt"):
            draft.write(name, "x")

    assert list(build(tmp_path, make).manifest.files) == ["result.txt"]


def test_a_writer_that_waits_takes_over_from_one_that_fails(tmp_path):
    store, waiting = Store(tmp_path), []

    def fail(draft):
        waiting.append(pool.submit(store.build, RECIPE, draft.folder, lambda own: own.write("a", "b") or {}, wait=True))
        time.sleep(0.3)
        raise UserError

    with ThreadPoolExecutor() as pool, pytest.raises(UserError):
        build(tmp_path, fail)
    assert waiting[0].result().file("a").read_text() == "b"


def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_tensors(tmp_path / "a", {"x": np.zeros(2)}, "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SdgError, match="No space left"):
        write_tensors(tmp_path / "a", {"x": np.ones(2)}, "new")
    assert read_tensors(tmp_path / "a")[1] == "old"
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_tensors_keep_their_values_whatever_their_layout(tmp_path):
    arrays = {"transposed": np.arange(6, dtype=np.float32).reshape(2, 3).T, "scalar": np.array(7)}
    write_tensors(tmp_path / "a", arrays, {"b": 1, "a": [2]})
    loaded, metadata = read_tensors(tmp_path / "a")
    assert {name: array.tolist() for name, array in loaded.items()} == {n: a.tolist() for n, a in arrays.items()}
    assert metadata == {"b": 1, "a": [2]}
    assert np.array_equal(map_tensors(tmp_path / "a")["transposed"], arrays["transposed"])
    flip_byte(tmp_path / "a")
    with pytest.raises(UserError, match="damaged"):
        read_tensors(tmp_path / "a")


def test_files_follow_the_umask(tmp_path):
    previous = os.umask(0o022)
    try:
        folder = build(tmp_path, lambda draft: write_tensors(draft.folder / "a", {"x": np.zeros(1)})).folder
    finally:
        os.umask(previous)
    assert {(folder / name).stat().st_mode & 0o777 for name in ("a", "manifest.yaml")} == {0o644}
