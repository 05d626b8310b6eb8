import csv
import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import sdg as api
from sdg.datasets.decode import decode
from sdg.models.file import read_state
from sdg.stages.predict import _over_image
from tests.support import QUICK, flip_byte, untrained

ODD = ("a|b", "<b>", "[red]", "=1+1", "007", "NA", 'x,"y"')


@pytest.fixture
def model(tmp_path):
    return untrained(tmp_path / "model.safetensors")


def rows(result):
    return list(csv.DictReader(io.StringIO(result.out)))


def test_the_model_file_alone_predicts_what_evaluate_scored(sdg, workspace, shapes, images, tmp_path):
    run = api.train(**QUICK | {"steps": 30, "size": 20, "optimizer": "adam", "lr": 1e-3})
    scored = pd.read_csv(api.evaluate(run).file("predictions.csv"))
    assert read_state(run.file("model.safetensors"))[1]["temperature"] == run.summary["temperature"] != 1
    by_id = sdg("predict", run.id, images / "fog", images / "night", "--format csv")
    alone = shutil.copy(run.file("model.safetensors"), tmp_path)
    shutil.rmtree(workspace.root)
    assert sdg("predict", tmp_path, images / "fog", images / "night", "--format csv").out == by_id.out

    files = [str(images / domain / file) for domain, file in zip(scored["domain"], scored["file"], strict=True)]
    loaded = pd.DataFrame(api.load(alone).predict(files)).assign(path=files)
    for frame in (pd.read_csv(io.StringIO(by_id.out)), api.predict(alone, files), loaded):
        assert (list(frame["path"]), list(frame["label"])) == (files, list(scored["predicted"]))
        np.testing.assert_allclose(frame["confidence"], scored["confidence"], atol=1e-5)
    assert by_id.out.startswith("path,label,confidence\n")


def test_the_temperature_divides_the_logits(tmp_path):
    images, logits = torch.rand(2, 3, 24, 24), []
    for temperature in (1.0, 4.0):
        torch.manual_seed(1)
        logits.append(api.load(untrained(tmp_path / "m", temperature=temperature), device="cpu")(images))
    torch.testing.assert_close(logits[0], 4 * logits[1])


def test_top_k_and_rejection(sdg, model, images):
    folder = images / "day"
    records = [json.loads(line) for line in sdg("predict", model, folder, "--format jsonl --top-k 9").out.splitlines()]
    for record in records:
        confidences = [choice["confidence"] for choice in record["top"]]
        assert (sum(confidences), confidences) == (pytest.approx(1, abs=1e-5), sorted(confidences, reverse=True))
        assert record["top"][0] == {"label": record["label"], "confidence": record["confidence"]}
    two = rows(sdg("predict", model, folder, "--format csv --top-k 2"))
    assert [row["label"] for row in two] == [choice["label"] for record in records for choice in record["top"][:2]]

    threshold = np.median([record["confidence"] for record in records])
    kept = rows(sdg("predict", model, folder, f"--format csv --reject-below {threshold}"))
    assert [row["label"] for row in kept] == [r["label"] if r["confidence"] > threshold else "" for r in records]
    assert sdg("predict", model, folder, f"--reject-below {threshold}").out.count("(unsure)") == 12


def test_bad_files_are_named_and_lose_nothing(sdg, model, images):
    folder = images / "day" / "bar"
    good = sdg("predict", model, folder, "--format csv")
    (folder / "3-cut.png").write_bytes((folder / "3.png").read_bytes()[:200])
    (folder / "scan.dcm").write_text("x")
    (folder / ".DS_Store").write_text("x")
    result = sdg("predict", model, "absent.jpg", folder, "--format csv")
    assert (good.status, result.status, result.out) == (0, 2, good.out)
    assert all(name in result.err for name in ("3-cut.png", "scan.dcm", "absent.jpg"))
    assert ".DS_Store" not in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "no images"), ("--format xml", "Unknown format"), ("--output maps", "depth model"), ("--top-k 0", "top-k")],
)
def test_mistakes_print_nothing(sdg, model, tmp_path, options, message):
    (tmp_path / "empty").mkdir()
    result = sdg("predict", model, tmp_path / "empty", options)
    assert (result.status, result.out, message in result.err) == (2, "", True)


def test_a_damaged_or_swapped_model_is_refused(sdg, model, images):
    picture = images / "day" / "bar" / "0.png"
    flip_byte(model)
    for result in (sdg("predict", model, picture), sdg("predict", picture, picture)):
        assert (result.status, "is damaged, or was not written by sdg" in result.err) == (2, True)


def test_odd_names_stay_text(sdg, images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = untrained(tmp_path / "odd.safetensors", ODD)
    shutil.copy(images / "day" / "bar" / "0.png", "=SUM(A1).png")
    table = rows(sdg("predict", model, "=SUM(A1).png --top-k 7 --format csv"))
    assert {row["label"] for row in table} == {*ODD, "'=1+1"} - {"=1+1"}
    assert {row["path"] for row in table} == {"'=SUM(A1).png"}
    record = json.loads(sdg("predict", model, "=SUM(A1).png --top-k 7 --format jsonl").out)
    assert (record["path"], {choice["label"] for choice in record["top"]}) == ("=SUM(A1).png", set(ODD))

    (tmp_path / "odd").mkdir()
    shutil.copy("=SUM(A1).png", tmp_path / "odd" / os.fsdecode(b"\x1b[31m\n\xff.png"))
    _, *lines = sdg("predict", model, "odd --top-k 7").out.splitlines()
    assert {line.split()[0] for line in lines} == set(ODD)
    assert {line.split()[-1] for line in lines} == {r"odd/\x1b[31m\n\udcff.png"}
    assert len(rows(sdg("predict", model, "odd --format csv"))) == len(api.predict(model, "odd")) == 1


def test_an_endless_stream_is_read_only_a_few_batches_ahead(model):
    taken = 0

    def pictures():
        nonlocal taken
        while True:
            taken += 1
            yield np.zeros((24, 24), np.uint8)

    next(api.load(model, device="cpu").stream(pictures()))
    assert taken < 1000


def test_a_closed_pipe_is_quiet(model, images):
    command = [sys.executable, "-m", "sdg", "predict", model, images]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_paths_pil_images_and_arrays_agree(model, images, tmp_path):
    loaded, path = api.load(model), tmp_path / "turned.png"
    upright = np.asarray(Image.open(images / "day" / "bar" / "0.png"))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(path, exif=exif)
    [expected] = loaded.predict(upright, top_k=3)
    assert isinstance(loaded, torch.nn.Module)
    for pictures in (path, str(path), Image.open(path), upright[None], iter([upright])):
        assert loaded.predict(pictures, top_k=3) == [expected]
    assert loaded.predict(np.rot90(upright), top_k=3) != [expected]
    for wrong in (upright / 255, upright.transpose(2, 0, 1), torch.zeros(1, 3, 24, 24)):
        with pytest.raises(api.UserError, match="uint8 array"):
            loaded.predict(wrong)
    with pytest.raises(api.UserError, match=r"absent\.png"):
        loaded.predict([upright, "absent.png"])


def test_depth_maps_replace_no_file(sdg, images, tmp_path):
    model, folder = untrained(tmp_path / "depth.safetensors", (), "unet-small", 64), images / "day" / "bar"
    Image.open(folder / "1.png").resize((96, 40)).save(folder / "0.jpg")
    inputs = [folder / "0.jpg", folder / "0.png", images / "night" / "dot" / "0.png"]
    before = [path.read_bytes() for path in inputs]
    maps = [row["depth_map"] for row in rows(sdg("predict", model, *inputs, "--format csv --output", folder))]
    assert len({*maps, *map(str, inputs)}) == 6
    assert [path.read_bytes() for path in inputs] == before
    assert [(Image.open(file).mode, Image.open(file).size) for file in maps[:2]] == [
        ("I;16", (96, 40)),
        ("I;16", (24, 24)),
    ]
    [prediction] = api.load(model).predict(inputs[0])
    assert np.asarray(Image.open(maps[0])).mean() / 256 == pytest.approx(prediction.depth.mean(), rel=1e-3)

    assert sdg("predict", model, images / "fog" / "pole", "--output", tmp_path / "maps").status == 0
    assert (tmp_path / "maps" / "7.png").exists()
    assert "--output" in sdg("predict", model, folder).err
    assert "would be read as images" in sdg("predict", model, images, "--output", images / "maps").err


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
def test_a_depth_map_lies_over_its_picture(fit):
    picture = np.add.outer(np.arange(40) * 2, np.arange(10, 90) * 2).astype(np.uint8)
    restored = _over_image(decode(picture, (32, 32), fit)[..., 0].astype(np.float32), picture.shape, fit)
    seen = slice(20, 60) if fit == "crop" else slice(0, 80)
    assert np.abs(restored - picture)[2:-2, seen].mean() < 1
    assert np.count_nonzero(restored) == picture[:, seen].size
