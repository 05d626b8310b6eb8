import pytest

from sdg.core.methods import find_method
from sdg.jobs.plan import make_plan
from sdg.jobs.request import Request
from sdg.stages.prepare_data.command import prepare_data
from sdg.stages.train.command import TAKES
from sdg.stages.train.recommend import recommend


@pytest.mark.parametrize(("prepared", "picked"), [(24, "224"), ("64x16", "448x112"), (300, "294")])
def test_own_data_gets_the_frozen_foundation_model_at_a_size_it_takes(workspace, images, capsys, prepared, picked):
    prepare_data(workspace, "mine", images, {"size": prepared})
    request = recommend(Request.read(workspace, {"source": "day", "steps": 7}))
    method = find_method(request.method)
    settings = make_plan(request.method, method, method.Settings, request).for_recipe()
    assert {"backbone": "dinov2-small", "steps": 7, "size": picked}.items() <= settings.items()
    assert f"--method shapemix-head --backbone dinov2-small --steps 7 --set size={picked}" in capsys.readouterr().err


@pytest.mark.parametrize("choice", [{"method": "erm"}, {"backbone": "lenet"}, {"weights": None}, {"lr": 0.1}])
def test_a_users_choice_is_left_alone(workspace, shapes, choice):
    request = Request.read(workspace, {"source": "day"} | choice, TAKES)
    assert recommend(request) == request


def test_a_benchmark_keeps_its_papers_network(workspace):
    prepare_data(workspace, "demo", None, {})
    request = Request.read(workspace, {"source": "chalk"})
    assert recommend(request) == request
