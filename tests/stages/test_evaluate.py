import pandas as pd
import pytest

from sdg.errors import UserError
from sdg.stages.evaluate import evaluate
from sdg.stages.prepare import prepare_data
from sdg.stages.train import train
from tests.support import QUICK, write_images


@pytest.fixture
def run(workspace, shapes):
    return train(workspace, QUICK | {"steps": 100, "optimizer": "adam", "lr": 1e-3, "source": "day,fog"})


def test_scores_are_those_of_the_saved_predictions(workspace, run):
    result = evaluate(workspace, run)
    predictions, classes = (pd.read_csv(result.file(name)) for name in ("predictions.csv", "classes.csv"))
    accuracy = 100 * sum(predictions["label"] == predictions["predicted"]) / 24
    assert result.summary["scores"] == [
        {"target": "night", "metric": "accuracy", "value": pytest.approx(accuracy), "n": 24}
    ]
    assert classes["accuracy"].mean() == pytest.approx(accuracy)


def test_classes_are_matched_by_name(workspace, run, tmp_path):
    other = write_images(tmp_path / "other", ["noon"], ["bar", "Dot", "POLE"])
    for file in (other / "noon" / "bar").iterdir():
        file.unlink()
    prepare_data(workspace, "subset", other, {"size": 32})
    [score] = evaluate(workspace, run, "subset").summary["scores"]
    assert (score["value"], score["n"]) == (100, 16)

    prepare_data(workspace, "stranger", write_images(tmp_path / "more", ["noon"], ["bar", "ring"]), {"size": 24})
    with pytest.raises(UserError, match="not trained on: ring"):
        evaluate(workspace, run, "stranger")


def test_the_source_images_under_another_name_are_not_a_target(workspace, run, images):
    prepare_data(workspace, "again", images, {"size": 24})
    assert [score["target"] for score in evaluate(workspace, run, "again").summary["scores"]] == ["night"]
