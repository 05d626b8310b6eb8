"""Unlabelled domains serve translators. Whatever needs labels passes them over or refuses them."""

from dataclasses import replace

import pytest

from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.prepared import Dataset
from sdg.datasets.sample import Sample
from sdg.stages.prepare_data.command import prepare_data

TINY_GAN = "--steps 1 --batch-size 2 --set width=4 --set blocks=1"


@pytest.fixture
def prepare(workspace, images, monkeypatch):
    def prepare(labelled, unlabelled):
        samples = [
            Sample(domain, file.parent.name if domain in labelled else None, "-".join(file.parts[-2:]), str(file))
            for domain in (*labelled, *unlabelled)
            for file in images.glob(f"{domain}/*/*.png")
        ]
        monkeypatch.setitem(BENCHMARKS, "pacs", replace(BENCHMARKS["pacs"], read=lambda _: samples))
        return Dataset.of(prepare_data(workspace, "pacs", None, {"size": 24}))

    return prepare


def test_two_unlabelled_domains_train_a_translator_and_nothing_else(sdg, prepare, tmp_path):
    dataset = prepare([], ["day", "fog"])
    assert [(domain.train, domain.validation) for domain in dataset.domains.values()] == [(22, 2)] * 2
    assert (sdg("train-cyclegan", TINY_GAN).folder / "translator.safetensors").exists()
    for command in ("train", "train --source fog", "nas-search --source day"):
        result = sdg(command)
        assert (result.status, "has no labels, so only train-cyclegan" in result.err) == (2, True)
    (preset := tmp_path / "sweep.yaml").write_text("dataset: pacs\ndata: {size: 24}\nexperiments: [{}]")
    assert "needs labelled training images" in sdg("sweep", preset).err


def test_an_unlabelled_domain_is_neither_a_default_source_nor_a_target(sdg, workspace, prepare):
    prepare(["day"], ["fog"])
    run = sdg("train --backbone lenet --steps 2 --batch-size 8").folder
    assert workspace.open(run).settings["source"] == ["day"]
    assert "A proxy" in sdg("evaluate", run).err
    assert sdg("train-cyclegan", TINY_GAN).folder

    dataset = prepare(["day", "night"], ["fog"])
    assert dataset.artifact.summary["findings"] == []
    result = sdg("evaluate", run)
    assert "Not scored, for want of labels: fog" in result.err
    assert {score["target"] for score in workspace.open(result.folder).summary["scores"]} == {"night"}
    assert "earlier data" not in sdg("report").out
