"""Folders and tables as other tools give them out."""

import io
import json
import shutil
import zlib
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from sdg.datasets.formats.files import read_files
from sdg.datasets.origin import Origin
from sdg.datasets.prepared import Dataset, Split
from sdg.datasets.settings import DataSettings
from sdg.errors import UserError
from sdg.stages.prepare_data.command import prepare_data

SPLITS = {Split.TRAIN: "train", Split.VALIDATION: "val", Split.TEST: "test"}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "set").mkdir()
    return tmp_path / "set"


def png(seed):
    stream, random = io.BytesIO(), np.random.default_rng(zlib.crc32(seed.encode()))
    Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(stream, "PNG")
    return stream.getvalue()


def put(root, names):
    """An image at each name, or two in it if it is a folder. Names are split at commas."""
    for name in names.split(","):
        for file in [name] if "." in name else [f"{name}/0.png", f"{name}/1.png"]:
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).write_bytes(png(file))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(" | ", "\n"))
    return path


def samples_in(path, **values):
    with Origin("own", str(path)).scan(DataSettings.parse(values)) as scan:
        return [sample for samples in scan.domains.values() for sample in samples]


def read(path, **values):
    """How many images each `domain split class` has."""
    return Counter(
        f"{sample.domain} {'+'.join(map(SPLITS.get, sample.splits))} {sample.label}"
        for sample in samples_in(path, **values)
    )


def labels(path, **values):
    return {sample.name.rpartition("/")[2]: sample.label for sample in samples_in(path, **values)}


def each(count, domains, splits, classes):
    return Counter({f"{d} {s} {c}": count for d in domains.split() for s in splits.split() for c in classes.split()})


@pytest.mark.parametrize(
    ("train", "test", "unlabelled"),
    [
        ("seg_train/seg_train", "seg_test/seg_test", "seg_pred/seg_pred"),
        ("Training Set", "Test Set", "single_prediction"),
        ("TrainImages", "test_images", "Unlabeled"),
        ("trainset", "evaluation", "cover.png"),
        ("train2017", "test2017", "val2017/unknown"),
        ("train", "test", "validation/batch1"),
    ],
)
def test_split_folders_by_other_names(root, capsys, train, test, unlabelled):
    put(root, f"{train}/cat,{train}/dog,{test}/cat,{test}/dog,{unlabelled}")
    assert read(root) == each(2, "set", "train test", "cat dog")
    said = capsys.readouterr().err
    assert "Read the folders as split/" in said
    assert f"Left out {1 if '.' in unlabelled else 2} unlabelled images" in said


def test_the_folders_setting_is_offered_only_where_it_is_read(root, tmp_path, capsys):
    put(root, "cat,dog")
    read(root)
    assert "--set folders=" in capsys.readouterr().err
    read_files(root, tmp_path)  # as by `evaluate --from`
    said = capsys.readouterr().err
    assert "Read the folders" in said and "--set" not in said


@pytest.mark.parametrize("classes", ["bullet_train test_tube", "invalid valid", "bus train", "depth images", "0 1"])
def test_classes_that_sound_like_something_else(root, classes):
    put(root, ",".join(f"{domain}/{name}" for domain in "01" for name in classes.split()))
    assert read(root) == each(2, "0 1", "train", classes)


@pytest.mark.parametrize("domains", ["lab test", "test1 test2", "test_fog train"])
def test_domains_that_sound_like_splits(root, domains):
    put(root, ",".join(f"{domain}/{name}" for domain in domains.split() for name in "ab"))
    assert read(root) == each(2, domains, "train", "a b")


def test_a_flat_split_is_no_class(root):
    put(root, "cat,dog,test")
    assert read(root) == each(2, "set", "train", "cat dog")
    assert read(root, folders="class") == each(2, "set", "train", "cat dog test")


def test_only_some_domains_have_splits(root):
    put(root, "day/train/a,day/train/b,day/val/a,day/val/b,fog/a,fog/b")
    assert read(root) == each(2, "day", "train val", "a b") + each(2, "fog", "train", "a b")


def test_cyclegan_folders_are_unlabelled_domains(root):
    put(root, "trainA,trainB,testA,testB")
    assert read(root) == each(2, "A B", "train test", "None")


@pytest.mark.parametrize("folder", [".", "images", "set"])
def test_a_flat_folder_is_one_unlabelled_domain(root, folder):
    put(root, f"{folder}/a.png,{folder}/b.png")
    assert read(root) == each(2, "set", "train", "None")


def test_a_flat_folder_among_domains_is_an_unlabelled_one(root):
    put(root, "day/a,day/b,fog/a,fog/b,night")
    assert read(root) == each(2, "day fog", "train", "a b") + each(2, "night", "train", "None")


@pytest.mark.parametrize(
    ("folders", "readings"),
    [
        ("bad/dent,bad/rust,good", {"domain/class": "good train None", "class": "set train bad"}),
        ("ill/ann,ill/bo,well/cy,well/di", {"domain/class": "ill train ann", "class/group": "set train ill"}),
        ("a1/train,a1/test,b1/train,b1/test", {"domain/split": "a1 test None", "class/split": "set test a1"}),
        ("fog/1/a,fog/2/a,snow/1/b", {"domain/domain/class": "fog-2 train a", "domain/class/group": "fog train 2"}),
    ],
)
def test_two_readings_are_refused_with_both_settings(root, folders, readings):
    put(root, folders)
    with pytest.raises(UserError, match=" or ".join(f"--set folders={pattern}" for pattern in readings)):
        read(root)
    for pattern, expected in readings.items():
        assert expected in read(root, folders=pattern)


def test_a_folder_that_joins_splits_adds_only_what_they_lack(root):
    for domain in ("SUN", "VOC"):
        put(root, ",".join(f"{domain}/{split}/{label}" for split in ("train", "crossval", "test") for label in "01"))
        shutil.copytree(root / domain / "train", root / domain / "full")
        shutil.copy(root / domain / "crossval/0/0.png", root / domain / "full/0/renamed.png")
    put(root, "SUN/full/1/new.png")
    assert read(root) == each(2, "SUN VOC", "train val test", "0 1") + each(1, "SUN", "train", "1")


def test_a_download_that_holds_itself_again_counts_once(root):
    put(root, "train/a,train/b,test/a,test/b")
    shutil.copytree(root, root.parent / "copy"), (root.parent / "copy").rename(root / "set")
    assert read(root) == each(2, "set", "train test", "a b")


def test_equal_files_of_one_name_are_no_choice(root):
    put(root, "part/a.png,part/b.png"), shutil.copytree(root / "part", root / "again")
    assert labels(write(root / "y.csv", "image_id,dx | a,mole | b,wart")) == {"a.png": "mole", "b.png": "wart"}


def test_classes_in_the_files_names(root):
    put(root, "train/cat.0.png,train/big.dog.10.png,test1/1.png")
    assert labels(root, file_names="{class}.*") == {"cat.0.png": "cat", "big.dog.10.png": "big.dog"}
    with pytest.raises(UserError, match="file_names"):
        read(root, file_names="*")


def test_tiny_imagenet(root):
    put(root, "train/n01/images,train/n02/images,val/images/val_0.JPEG,val/images/val_1.JPEG,test/images")
    write(root / "train/n01/n01_boxes.txt", "0.png\t0\t10\t63\t58 | 1.png\t4\t1\t60\t50")
    write(root / "val/val_annotations.txt", "val_0.JPEG\tn02\t0\t3\t44\t62 | val_1.JPEG\tn01\t5\t2\t40\t60")
    write(root / "wnids.txt", "n01 | n02")
    assert read(root) == each(2, "set", "train", "n01 n02") + each(1, "set", "val", "n01 n02")
    assert labels(root)["val_0.JPEG"] == "n02"


def test_lists_beside_the_domains_give_the_splits(root):
    put(root, "images/kfold/art/dog,images/kfold/art/hut,images/kfold/photo/dog,images/kfold/photo/hut")
    for split, image in (("train", 0), ("crossval", 1)):
        write(root / f"splits/art_{split}_kfold.txt", f"art/dog/{image}.png 1 | art/hut/{image}.png 2")
    put(root, "images/kfold/art/dog/unlisted.png")
    assert read(root) == each(1, "art", "train val", "dog hut") + each(2, "photo", "train", "dog hut")


def test_patients_folders_do_not_become_classes(root):
    rows = [(patient, x, x % 2, patient // 2) for patient in range(4) for x in range(4)]
    put(root, ",".join(f"patches/patient_{patient}/patch_{patient}_x_{x}.png" for patient, x, _, _ in rows))
    lines = [f"{n},{patient},{x},{tumor},{center},{n % 2}" for n, (patient, x, tumor, center) in enumerate(rows)]
    write(root / "metadata.csv", "\n".join([",patient,x_coord,tumor,center,split", *lines]))
    values = {}
    for cure in (
        {"path_column": "patch_{patient}_x_{x_coord}.png"},
        {"label_column": "tumor"},
        {"split_column": "off"},
    ):
        with pytest.raises(UserError, match=rf"metadata\.csv.*{min(cure)}=.*table=off"):
            read(root, **values)
        values |= cure
    assert read(root, domain_column="center", **values) == each(4, "0 1", "train", "0 1")
    assert {sample.group for sample in samples_in(root, **values)} == set("0123")


def test_one_hot_tables(root):
    for split in ("train", "valid", "test"):
        put(root, f"{split},{split}/2.png")
        write(
            root / split / "_classes.csv",
            "filename, Unlabeled, cat, dog | 0.png, 0, 1, 0 | 1.png, 0, 0, 1 | 2.png,1,0,0",
        )
    assert read(root) == each(1, "set", "train val test", "cat dog")
    assert labels(root) == {"0.png": "cat", "1.png": "dog"}
    write(root / "valid/_classes.csv", "filename, cat, dog | 0.png, 1, 0 | 1.png, 1, 1")
    with pytest.raises(UserError, match=r"1\.png has more than one class on line 3 of .*valid.*: cat, dog"):
        read(root)


@pytest.mark.parametrize("form", ["csv", "jsonl", "json", "parquet"])
def test_a_table_wins_over_folders_that_are_not_its_classes(root, capsys, form):
    put(root, "train/shard_a,train/shard_b")
    rows = [{"file_name": f"shard_{s}/{n}.png", "label": ("cat", "dog")[n]} for s in "ab" for n in (0, 1)]
    texts = {"jsonl": "\n".join(map(json.dumps, rows)), "json": json.dumps(rows)}
    texts["csv"] = "\n".join(map(",".join, [rows[0], *(row.values() for row in rows)]))
    table = root / f"train/metadata.{form}"
    write(table, texts[form]) if form in texts else pq.write_table(pa.Table.from_pylist(rows), table)
    assert read(root) == each(2, "set", "train", "cat dog")
    assert f"Read train/metadata.{form}: path from file_name; label from label" in capsys.readouterr().err
    assert read(root, table="off") == each(2, "set", "train", "shard_a shard_b")
    assert read(root, folders="split/domain") == each(1, "shard_a shard_b", "train", "cat dog")


def test_a_table_that_contradicts_the_class_folders_is_refused(root):
    put(root, "cat,dog")
    write(root / "fixed.csv", "path,label | cat/0.png,cat | cat/1.png,dog | dog/0.png,dog | dog/1.png,dog")
    with pytest.raises(UserError, match=r"cat/1\.png is in the folder 'cat', and is 'dog'.*table=NAME.*table=off"):
        read(root)
    assert read(root, table="fixed.csv") == {"set train cat": 1, "set train dog": 3}
    with pytest.raises(UserError, match=r"No file matches.*fixed\.csv"):
        read(root, table="fix.csv")


def test_tables_that_say_nothing_new_change_nothing(workspace, images):
    expected = prepare_data(workspace, "own", images, {"size": 8}).id
    write(images / "classes.csv", "id,class | 0,bar | 1,dot | 2,pole")
    write(images / "some.csv", "file,label | day/bar/0.png,0 | day/dot/0.png,1")
    write(images / "info.json", '{"version": 1}')
    assert prepare_data(workspace, "own", images).id == expected


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("header", ["image_id,label", "id_code,diagnosis", "id,has_cactus"])
def test_a_competition(root, capsys, header, packed):
    put(root, "train_images,train_images/2.png,train_images/3.png,test_images")
    write(root / "train.csv", f"{header} | 0,0 | 1,1 | 2,1 | 3,1")
    write(root / "test.csv", f"{header.partition(',')[0]} | 0 | 1")
    write(root / "sample_submission.csv", f"{header} | 0,0 | 1,0")
    for name in ("train_images", "test_images") if packed else ():
        shutil.make_archive(root / name, "zip", root, name), shutil.rmtree(root / name)
    assert read(root) == {"set train 0": 1, "set train 1": 3}
    assert "Left out 2 unlabelled images" in capsys.readouterr().err
    assert all("train_images" in sample.image for sample in samples_in(root))


@pytest.mark.parametrize("form", ["parquet", "arrow"])
def test_a_hidden_test_split_is_left_out_and_counted(root, capsys, form):
    features = {"labels": {"names": ["cat", "dog"], "_type": "ClassLabel"}}
    put(root, "banner.png")
    for split in ("train", "validation_clean" if form == "parquet" else "validation", "test"):
        rows = [{"image": {"bytes": png(f"{split}{n}")}, "labels": -1 if split == "test" else n} for n in (0, 1)]
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = pa.Table.from_pylist(rows).replace_schema_metadata(metadata)
        path = write(
            root / (f"data/{split}-00000-of-00001.parquet" if form == "parquet" else f"{split}/data.arrow"), ""
        )
        with (pq.ParquetWriter if form == "parquet" else pa.ipc.new_stream)(str(path), table.schema) as writer:
            writer.write_table(table)
    assert read(root) == each(1, "set", "train val", "cat dog")
    assert "Left out 2 unlabelled images" in capsys.readouterr().err


def test_among_numbers_minus_one_is_a_class_and_nan_is_none(root):
    put(root, "a.png,b.png,c.png")
    write(root / "y.csv", "file,label | a.png,-1 | b.png,1 | c.png,NaN")
    assert labels(root) == {"a.png": "-1", "b.png": "1"}


@pytest.mark.parametrize(
    "text",
    ['{"a.png": "cat", "b.png": "dog"}', '{"file": "a.png", "class": "cat"} | {"file": "b.png", "class": ["dog"]}'],
)
def test_json_in_other_shapes(root, text):
    put(root, "a.png,b.png"), write(root / "y.json", text)
    assert labels(root) == {"a.png": "cat", "b.png": "dog"}


@pytest.mark.parametrize("form", ["csv", "json"])
def test_an_annotation_tools_export(root, form):
    put(root, "media/a 1.png,media/b.png,media/0123abcd-c.png,media/d.png")
    urls = [
        "/data/local-files/?d=shots/a%201.png",
        "/data/upload/3/89abcdef-b.png",
        "s3://x/0123abcd-c.png?s=1",
        "d.png",
    ]
    rows = list(zip(urls, ["cat", "dog", "cat", ""], strict=True))
    results = [[{"from_name": "kind", "value": {"choices": [label]}}] if label else [] for _, label in rows]
    tasks = [{"id": n, "data": {"image": url}, "annotations": [{"result": results[n]}]} for n, url in enumerate(urls)]
    lines = ["annotation_id,choice,id,image", *(f"{n},{label},{n},{url}" for n, (url, label) in enumerate(rows))]
    export = write(root / f"export.{form}", json.dumps(tasks) if form == "json" else "\n".join(lines))
    assert labels(export) == labels(root) == {"a 1.png": "cat", "b.png": "dog", "0123abcd-c.png": "cat"}
    put(root, "older/b.png")
    with pytest.raises(UserError, match=r"may be any of media/b\.png, older/b\.png"):
        read(export)


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        ("file,label | a.png,cat | a.png,dog", {}, "'cat' on line 2 .* and 'dog' on line 3"),
        ('file,choice | a.png,"{""choices"": [""cat"", ""dog""]}"', {}, "more than one class"),
        ("file,sex,kind | a.png,f,cat | b.png,m,dog", {}, "may be: sex, kind.*label_column=NAME"),
        ("file,label | a.png,cat | b.png,cat.", {}, "line 2 .* line 3 .* seem one class"),
        ("file,label | a.png,1 | b.png,1.0", {}, "seem one class"),
        ("file,label | x/a.png,cat | y/a.png,cat", {}, "both lead to"),
        ("file,label,subset | a.png,cat,train | b.png,dog,spare", {}, "'spare'.*split_column=off"),
        ("file,label | a.png,cat", {"group_column": "patient"}, "group_column=patient.*file, label"),
        ('file,label,note | a.png,cat,"so | b.png,dog,', {}, "quote"),
    ],
)
def test_an_unclear_table_is_refused(root, text, values, message):
    put(root, "a.png,b.png")
    with pytest.raises(UserError, match=message):
        read(write(root / "labels.csv", text), **values)


@pytest.mark.parametrize(("heading", "first", "second"), [("subset", "Train", "val"), ("is_valid", "False", "True")])
def test_groups_and_splits_by_other_headings(root, capsys, heading, first, second):
    put(root, "a.png,b.png")
    write(root / "labels.csv", f"file,label,Patient ID,{heading},site | a.png,cat,7,{first},x | b.png,dog,8,{second},y")
    assert [(sample.group, sample.splits) for sample in samples_in(root)] == [("7", 1), ("8", 2)]
    assert f"split from {heading}; group from Patient ID. Not used: site" in capsys.readouterr().err


def test_tables_in_several_folders_are_domains(root):
    for site in ("north", "south"):
        put(root, site), write(root / site / "labels.csv", "0.png,cat | 1.png,dog")
    assert read(root) == each(1, "north south", "train", "cat dog")


@pytest.mark.parametrize("name", ["all.txt", "all.csv"])
def test_utf16_is_read_and_another_encoding_is_named(root, name):
    put(root, "café,tea")
    text = "café/0.png 0\ntea/0.png 1" if name == "all.txt" else "path\tlabel\ncafé/0.png\tcafé\ntea/0.png\ttea"
    (root / name).write_text(text, "utf-16")
    assert {sample.label for sample in samples_in(root / name)} == {"café", "tea"}
    (root / name).write_text(text, "cp1252")
    with pytest.raises(UserError, match="not UTF-8"):
        read(root / name)


def test_the_working_folder_can_be_prepared_again(sdg, root, monkeypatch):
    put(root, "cat,dog")
    monkeypatch.chdir(root)
    first = sdg("prepare-data own --from . --size 8 --root runs").folder
    put(root, "runs/reports/chart.png")
    assert sdg("prepare-data own --from . --root runs").folder == first


def test_an_edited_table_in_the_folder_is_noticed(sdg, workspace, root):
    put(root, "a.png,b.png,c.png")
    write(root / "labels.csv", "file,y | a.png,cat | b.png,dog | c.png,dog")
    first = Dataset.of(prepare_data(workspace, "own", root, {"size": 8, "label_column": "y"}))
    write(root / "labels.csv", "file,y | a.png,cat | b.png,dog | c.png,cat")
    assert first.classes == ["cat", "dog"]
    assert "have changed" in sdg("train --dataset own --backbone lenet").err
