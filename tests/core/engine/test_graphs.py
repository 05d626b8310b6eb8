"""What is done when CUDA refuses a capture. Mocks with the signatures of torch's own functions play its part."""

import warnings
from unittest.mock import create_autospec

import pytest
import torch

from sdg.core.engine.graphs import CudaGraphs
from sdg.core.engine.replay import WARM_UP
from sdg.errors import SdgError
from tests.support import make_engine, run_to_end

MOCKED = "Stream CUDAGraph graph stream current_stream synchronize empty_cache get_sync_debug_mode set_sync_debug_mode"


@pytest.fixture
def engine(monkeypatch):
    engine = make_engine("erm", steps=WARM_UP + 2, batch_size=2, validations=1)
    for name in MOCKED.split():
        monkeypatch.setattr(torch.cuda, name, create_autospec(getattr(torch.cuda, name)))
    monkeypatch.setattr(torch.random, "fork_rng", create_autospec(torch.random.fork_rng))
    torch.cuda.graph.return_value.__exit__.return_value = False
    torch.cuda.stream.return_value.__exit__.return_value = False
    torch.random.fork_rng.return_value.__exit__.return_value = False
    engine.replayer.graphs = CudaGraphs(engine.device)
    return engine


def last_words(engine):
    engine.warn = (said := []).append
    assert run_to_end(engine).replayer.replays == 0
    [line] = said
    return line


def refuse_captures():
    torch.cuda.graph.side_effect = RuntimeError("operation not permitted when stream is capturing\nand much more")


def test_a_step_that_waits_is_never_captured(engine, monkeypatch):
    def step(_):
        if torch.cuda.set_sync_debug_mode.called and engine.replayer.graphs:
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)

    monkeypatch.setattr(engine.learner, "step", step)
    assert "waits for the device" in last_words(engine)
    assert not torch.cuda.graph.called


def test_a_draw_from_the_hosts_generator_is_noticed(engine):
    assert "draws on the host" in last_words(engine)  # as a CPU's augmentation does


def test_a_refused_capture_falls_back(engine):
    refuse_captures()
    assert last_words(engine).endswith("operation not permitted when stream is capturing")


def test_a_capture_that_torch_cannot_recover_from_names_the_way_out(engine):
    refuse_captures()
    torch.cuda.empty_cache.side_effect = RuntimeError("captures_underway.empty() INTERNAL ASSERT FAILED")
    with pytest.raises(SdgError, match="SDG_GRAPHS=0"):
        run_to_end(engine)
