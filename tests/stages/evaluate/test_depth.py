import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from sdg.core.methods.stydesty.semantic import SemanticNetwork
from sdg.errors import UserError
from sdg.stages.evaluate.command import evaluate
from sdg.stages.evaluate.depth import score_map
from sdg.stages.nas_search.command import nas_search
from sdg.stages.prepare_data.command import prepare_data
from sdg.stages.train.command import plan_training, train
from tests.scenes import write_scenes

QUICK = {"backbone": "unet-small", "source": "day", "steps": 1, "batch_size": 2}


@pytest.fixture
def scenes(tmp_path):
    return write_scenes(tmp_path / "scenes", {"day": 10, "dusk": 5}, (40, 70))


def test_a_prediction_is_resized_and_clamped_but_never_rescaled():
    truth = torch.full((30, 50), 10.0)
    twice = score_map(torch.full((8, 8), 20.0), truth, "none", 80)
    assert (twice["abs_rel"], twice["delta3"], twice["rmse"]) == pytest.approx((1, 0, 10))
    assert score_map(torch.full((8, 8), 500.0), truth, "none", 80)["rmse"] == pytest.approx(70)
    truth[:10], truth[10:20] = 0, 80
    assert score_map(torch.full((8, 8), 10.0), truth, "none", 80)["rmse"] == pytest.approx(0, abs=1e-5)
    assert score_map(torch.full((8, 8), 10.0), truth, "none", 5) == {}


def test_the_eigen_crop_of_a_kitti_frame_is_rows_153_to_370_and_columns_44_to_1196():
    predicted, truth = torch.full((375, 1242), 10.0), torch.full((375, 1242), 50.0)
    truth[153:371, 44:1197] = 5
    truth[154:370, 45:1196] = 10
    border = 1 - 216 * 1151 / (218 * 1153)
    assert score_map(predicted, truth, "eigen", 80)["abs_rel"] == pytest.approx(border)


def test_stydesty_is_searched_trained_and_scored_on_depth(workspace, scenes, tmp_path):
    prepare_data(workspace, "scenes", scenes, {"size": "48x32"})
    assert nas_search(workspace, QUICK).summary["cut"] == "encoder"
    save_file(SemanticNetwork().state_dict(), file := tmp_path / "vgg19.safetensors")
    values = QUICK | {"method": "stydesty", "head_steps": 1}
    assert plan_training(workspace, values).recipe.settings["semantic_weights"] == "timm/vgg19.tv_in1k"
    run = train(workspace, values | {"semantic_weights": str(file)})
    assert run.recipe.settings["semantic_weights"].startswith("sha256:")

    evaluation = evaluate(workspace, run.folder)
    scores = {score["metric"]: score for score in evaluation.summary["scores"]}
    assert list(scores) == ["delta1", "delta2", "delta3", "abs_rel", "sq_rel", "rmse", "rmse_log"]
    by_image = pd.read_csv(evaluation.file("images.csv"))
    assert (scores["rmse"]["value"], scores["rmse"]["n"]) == (pytest.approx(by_image["rmse"].mean()), 5)
    protocol = evaluation.summary["depth"]
    assert (protocol["crop"], protocol["caps"], protocol["scaling"]) == ("none", [0.001, 80], "none")
    assert list(protocol["ground_truth"]) == ["dusk"]
    assert Image.open(evaluation.file("depth.png")).height > 4 * 96


def test_a_domain_with_no_depth_under_the_cap_is_refused(workspace, scenes):
    prepare_data(workspace, "scenes", scenes, {"size": 32, "depth_cap": 1})
    with pytest.raises(UserError, match="no measured depth"):
        evaluate(workspace, train(workspace, QUICK).folder)
