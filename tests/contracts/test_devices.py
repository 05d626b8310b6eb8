"""Steps on the meta device, whose tensors have no values. A step fails here, without a GPU, if it reads one, as a
GPU's host would have to wait to do, mixes in a CPU tensor, or needs the fp64 that Apple's GPUs lack."""

import contextlib

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from sdg.core.engine.loop import Engine
from sdg.core.methods import find_method, method_names
from sdg.core.search.gumbel import GumbelSearch
from sdg.core.translation.cyclegan import CycleGan
from sdg.core.translation.stargan import StarGan
from tests.core.translation.test_gans import gan_engine
from tests.graphs import tensors_in
from tests.learners import EVERY_AUGMENTATION, tiny_engine
from tests.support import make_engine, make_sources


@pytest.fixture(autouse=True)
def without_kernels(monkeypatch):
    """The meta device has no autocast, fused optimisers or Dirichlet sampler."""
    monkeypatch.setattr("torch._sample_dirichlet", lambda concentration: concentration)
    monkeypatch.setattr("torch.autocast", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr("torch.is_autocast_enabled", lambda *_: False)
    monkeypatch.setattr("sdg.core.engine.optim.Stepper.step", lambda *_: None)
    for module in ("precision", "engine.device"):
        monkeypatch.setattr(f"sdg.core.{module}.WITHOUT_FP64", ("meta",))


class WithoutFp64(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten._to_copy.default and args[0].is_meta and kwargs.get("device") == torch.device("cpu"):
            assert self.may_fetch
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype", args[0].dtype))
        result = func(*args, **kwargs or {})
        assert not any(each.is_meta and each.dtype == torch.float64 for each in tensors_in(result)), func
        return result


def take_a_late_step(engine: Engine):
    engine.step = engine.settings.steps - 1  # past every warm-up and one-off round
    assert not any(each.is_meta and each.dtype == torch.float64 for each in engine.learner.buffers())
    with WithoutFp64() as mode:
        mode.may_fetch = hasattr(engine.learner, "ridge")  # whose fp64 sums stay on the host
        engine.learner.step(engine)
    assert engine.history.pending


@pytest.mark.parametrize("name", method_names())
def test_methods(name):
    sources = make_sources(find_method(name).fewest_sources, device="meta")
    cut = None if name == "shapemix-head" else "pool1"
    take_a_late_step(make_engine(name, sources, cut=cut, steps=100, **EVERY_AUGMENTATION))


@pytest.mark.parametrize("name", ["shapemix-rewound", "stydesty-dcgan", "erm-depth"])
def test_variants(name):
    take_a_late_step(tiny_engine(name, "meta", steps=100))


def test_the_search_with_every_kind_of_block():
    values = {"candidates": "conv1,pool1", "wide_kernels": 5, "colour_dropout": 0.2, "recolour": False}
    take_a_late_step(make_engine(GumbelSearch, make_sources(device="meta"), **values))


@pytest.mark.parametrize("gan", [CycleGan, StarGan])
def test_translators(gan):
    take_a_late_step(gan_engine(gan, make_sources(2, device="meta"), critic_steps=1))
