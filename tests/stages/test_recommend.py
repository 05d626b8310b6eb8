import pytest

from sdg.stages.prepare import prepare_data
from sdg.stages.recommend import recommend
from sdg.stages.train import plan_training


@pytest.mark.parametrize(("prepared", "picked"), [(24, "224"), ("64x16", "448x112"), (300, "294")])
def test_own_data_gets_the_frozen_foundation_model_at_a_size_it_takes(workspace, images, capsys, prepared, picked):
    prepare_data(workspace, "mine", images, {"size": prepared})
    settings = plan_training(workspace, recommend(workspace, {"source": "day", "steps": 7})).recipe.settings
    expected = {"method": "shapemix-head", "backbone": "dinov2-small", "steps": 7, "size": picked}
    assert expected.items() <= settings.items()
    assert f"--method shapemix-head --backbone dinov2-small --steps 7 --set size={picked}" in capsys.readouterr().err


@pytest.mark.parametrize("choice", [{"method": "erm"}, {"backbone": "lenet"}, {"weights": None}, {"lr": 0.1}])
def test_a_users_choice_is_left_alone(workspace, shapes, choice):
    assert recommend(workspace, {"source": "day"} | choice) == {"source": "day"} | choice


def test_a_benchmark_keeps_its_papers_network(workspace):
    prepare_data(workspace, "demo", None, {})
    assert recommend(workspace, {"source": "chalk"}) == {"source": "chalk"}
