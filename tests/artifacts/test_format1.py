"""What format 1 wrote must open in every later version. Artifacts are named by their stored ids, never by today's."""

import csv
import io
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from sdg.artifacts.tensors import map_tensors, read_tensors
from sdg.datasets.prepared import Dataset
from sdg.models.translator import load_translator

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "format1" / "root.tar.xz"
KINDS = {"data", "search", "translator", "translations", "train", "evaluate"}


@pytest.fixture
def expected(workspace, tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


@pytest.fixture
def old(workspace, expected):
    return {name: workspace.open(stored) for name, stored in expected["ids"].items()}


def test_every_kind_is_whole_and_listed(sdg, workspace, old):
    artifacts = workspace.finished()
    assert {artifact.recipe.kind for artifact in artifacts} == KINDS
    for artifact in artifacts:
        described = sdg("inspect", artifact.folder).out
        assert yaml.safe_load(described)["id"] == artifact.folder.name[-10:]
        assert "not under" not in described
    status = sdg("status").out
    assert status.count("finished") == len(artifacts) == 9
    assert "saved at step 1 of 5" in status
    [checkpoint] = workspace.root.rglob("checkpoint.safetensors")
    assert read_tensors(checkpoint)[1]["step"] == 1


def test_a_run_can_teach(sdg, old):
    teacher = old["scores"].recipe.inputs["run"]
    student = sdg("distil", teacher, "--backbone lenet --steps 2 --batch-size 4").folder
    assert "Taught by lenet" in sdg("evaluate", student).err


def test_reports_give_the_stored_scores(sdg, old):
    stored = [score for name in ("scores", "proxy") for score in old[name].summary["scores"]]
    rows = csv.DictReader(io.StringIO(sdg("report --format csv").out))
    assert {(row["target"], row["metric"]): float(row["value"]) for row in rows} == pytest.approx(
        {(score["target"], score["metric"]): score["value"] for score in stored}, abs=1e-3
    )
    for format in ("markdown", "latex"):
        assert f"{stored[0]['value']:.1f}"[:-1] in sdg("report --format", format).out
    assert "data:image" in sdg("report --format html").out


def test_the_model_predicts_what_it_did_in_its_run_and_alone(sdg, old, expected):
    for model in (old["run"].id, shutil.copy(old["run"].folder / "model.safetensors", "alone.safetensors")):
        lines = sdg("predict", model, *expected["predictions"], "--format csv --top-k 3").out
        found = {}
        for row in csv.DictReader(io.StringIO(lines)):
            found.setdefault(row["path"], {})[row["label"]] = float(row["confidence"])
        assert found == {path: pytest.approx(top, abs=1e-3) for path, top in expected["predictions"].items()}
    assert len({max(top, key=top.get) for top in found.values()}) > 1


def test_evaluating_again_gives_the_stored_accuracy(sdg, workspace, old):
    def accuracies(evaluation):
        return {s["target"]: (s["value"], s["n"]) for s in evaluation.summary["scores"] if s["metric"] == "accuracy"}

    shutil.rmtree(workspace.root / "evaluate")
    again = workspace.open(sdg("evaluate", old["run"].id).folder)
    assert accuracies(again) == {"ink": pytest.approx(accuracies(old["scores"])["ink"])}


def test_copies_of_its_images_are_found_without_stored_signatures(sdg, old):
    dataset = Dataset.of(old["data"])
    Path(folder := f"new/{dataset.classes[0]}").mkdir(parents=True)
    assert "signatures" not in dataset.index("chalk")
    Image.fromarray(dataset.shards("chalk")[0]["images"][0, :, ::-1]).save(f"{folder}/mirrored.png")
    Image.effect_noise((32, 32), 50).save(f"{folder}/noise.png")
    assert "Left out 1 of the 2 images" in sdg("evaluate", old["run"].id, "--from new").err


def test_the_translator_still_draws_its_cached_translations(workspace, old):
    [cache] = workspace.finished("translations")
    pixels = torch.from_numpy(Dataset.of(old["data"]).shards("chalk")[0]["images"])
    redrawn = load_translator(old["cyclegan"], torch.device("cpu")).redraw(pixels, "collage").numpy()
    cached = map_tensors(cache.file("from0-to1-0000.safetensors"))["images"]
    assert np.abs(redrawn.astype(int) - cached).mean() < 3 < cached.std()  # the cache may have been drawn in bf16


@pytest.mark.parametrize("kind", ["cyclegan", "stargan"])
def test_a_manifest_and_its_inputs_start_a_new_run(sdg, workspace, old, kind):
    config = old["run"].folder / "manifest.yaml"
    changes = f"--steps 2 --set translator={kind} --set translators.0={old[kind].id}"
    run = workspace.open(sdg("train --config", config, changes).folder)
    assert run.recipe.inputs == {"search": old["search"].id, "translators.0": old[kind].id}
    assert (run.recipe.data, run.summary["cut"]) == (old["run"].recipe.data, old["search"].summary["cut"])


def test_depth_data_keeps_its_metres_and_trains(sdg, old):
    dataset = Dataset.of(old["depth"])
    [domain] = dataset.domains
    grey = dataset.shards(domain)[0]["images"][0, ..., 0]
    np.testing.assert_allclose(dataset.ground_truth(domain, 0), 20 - grey / 16)
    assert sdg("train --dataset scenes --backbone unet-small --steps 1 --batch-size 2").folder
