"""What holds for every method."""

import math

import pytest
import torch

from sdg.core.methods import find_method, method_names
from sdg.stages.models import load_model, read_state, save_model, write_state
from tests.support import make_engine, make_sources, run_to_end

pytestmark = pytest.mark.parametrize("name", method_names())

# What a method needs beyond its defaults to run here, or to run quickly.
SETTINGS = {"stydesty": {"cut": "pool1", "head_steps": 2}}


def engine_for(name, sources=None, **values):
    return make_engine(name, sources, **SETTINGS.get(name, {}) | values)


def test_learns_a_small_problem_and_predicts_from_its_file_alone(name, tmp_path):
    engine = run_to_end(engine_for(name, steps=60))
    save_model(tmp_path / "model.safetensors", engine.learner.network, {})
    network, _ = load_model(tmp_path / "model.safetensors", engine.device)
    batch = engine.sources.bank.batch(engine.sources.validation)
    assert torch.equal(network(batch.images), engine.learner.network.eval()(batch.images))
    assert (network(batch.images).argmax(1) == batch.labels).float().mean() >= 0.9


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_blank_images_train_finitely(name, precision):
    sources = make_sources(find_method(name).fewest_sources)
    sources.bank.images.shards[0][:] = 0
    engine = run_to_end(engine_for(name, sources, precision=precision, steps=3, batch_size=6))
    assert all(math.isfinite(value) for row in engine.history.rows for value in row.values())


def test_resuming_at_any_step_gives_the_same_weights_and_log(name, tmp_path):
    straight, resumed = run_to_end(engine_for(name, steps=6)), engine_for(name, steps=6)
    while not resumed.done:
        resumed.advance()
        write_state(tmp_path / "checkpoint", *resumed.state())
        resumed = engine_for(name, steps=6)
        resumed.restore(*read_state(tmp_path / "checkpoint"))
    resumed.finish()
    torch.testing.assert_close(resumed.learner.state_dict(), straight.learner.state_dict(), atol=0, rtol=0)
    assert resumed.history.rows == straight.history.rows


@pytest.mark.gpu
def test_learns_on_a_gpu(name):
    sources = make_sources(find_method(name).fewest_sources, device="cuda")
    engine = run_to_end(engine_for(name, sources, steps=60, precision="auto"))
    assert engine.history.rows[-1]["validation/accuracy"] >= 90
