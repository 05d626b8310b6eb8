"""The split that each seed draws, batches by the source, and naming the target."""

import csv

import numpy as np
import pytest

from sdg.artifacts.artifact import Artifact
from sdg.datasets.prepared import Dataset, Split
from sdg.datasets.split import splits_of
from sdg.stages.prepare_data.command import prepare_data
from tests.support import write_images

TRAIN = "train --method erm --backbone lenet --steps 1 --set size=16"
MINE = """
from sdg.core.method import Method, MethodSettings

class Mine(Method):
    class Settings(MethodSettings):
        target: float = 0.5
        snapshots: int = 3
"""


def predicted_files(folder):
    with (folder / "predictions.csv").open() as file:
        return {row["file"] for row in csv.DictReader(file)}


def test_each_seed_draws_its_own_share_of_each_class_and_leaves_the_test_split(workspace, tmp_path):
    write_images(tmp_path / "day", ["train"], count=8)
    write_images(tmp_path / "day", ["val", "test"], count=2)
    dataset = Dataset.of(prepare_data(workspace, "given", tmp_path / "day", {"size": 16}))
    [index] = map(dataset.index, dataset.domains)
    first, again, other = (splits_of(dataset, [*dataset.domains], {"resplit": 0.3, "seed": n}) for n in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()
    for splits in (first, other):
        assert np.bincount(index["labels"][splits == Split.VALIDATION]).tolist() == [3, 3, 3]
        assert np.bincount(index["labels"][splits == Split.TRAIN]).tolist() == [7, 7, 7]
        assert ((splits == Split.TEST) == (index["splits"] == Split.TEST)).all()


def test_a_proxy_scores_the_images_that_the_run_held_out(sdg, shapes):
    run = sdg(TRAIN, "--source day --batch-size 4 --seed 3 --set resplit=0.25").folder
    assert len(predicted_files(run)) == 6
    assert predicted_files(sdg("evaluate --proxy", run).folder) == predicted_files(run)


def test_a_target_and_a_batch_by_the_source_name_the_same_run_as_their_long_forms(sdg, shapes):
    run = sdg(TRAIN, "--target Fog --batch-size 3/source").folder
    assert Artifact(run).recipe.data.keys() == {"day", "night"}
    assert sdg(TRAIN, "--source day,night --batch-size 6").folder == run
    assert sdg(TRAIN, "--target fog --batch-size 3/domain").folder == run


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target fg", "Did you mean 'fog'"),
        ("--target fog --source day", "either"),
        ("--target day,fog,night", "no domain"),
    ],
)
def test_a_wrong_target_is_refused(sdg, shapes, options, message):
    result = sdg(TRAIN, options)
    assert (result.status, message in result.err) == (2, True)


def test_a_method_keeps_settings_of_its_own_by_these_names(sdg, shapes, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    command = TRAIN.replace("erm", f"{tmp_path}/mine.py:Mine")
    run = Artifact(sdg(command, "--source day --batch-size 4 --set target=0.9").folder)
    assert run.settings["target"] == 0.9
    assert not list(run.folder.glob("step-*"))
