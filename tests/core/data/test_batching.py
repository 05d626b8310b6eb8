"""Inference batches on a card with a given amount of free memory, which the meta device plays."""

import pytest
import torch

from sdg.core.data.batching import inference_batch_size
from sdg.core.networks.architectures import build_network
from sdg.core.networks.network import Blueprint
from sdg.core.translation.translator import Translator, TranslatorBlueprint
from tests.support import make_engine, make_sources

GIB, CARD = 2**30, torch.device("meta")


@pytest.fixture
def free(monkeypatch):
    return lambda count: monkeypatch.setattr("sdg.core.data.batching.free_memory", lambda _: int(count))


def batch_for(backbone, side):
    network = build_network(Blueprint(backbone=backbone, size=side, classes=("a", "b"))).to(CARD).eval()
    return inference_batch_size((side, side), CARD, network)


def test_the_batch_follows_the_card_and_the_network(free):
    free(80 * GIB)
    assert batch_for("wrn16-4", 32) == batch_for("lenet", 32) == 8192
    free(7 * GIB)
    # Four fp32 maps of 64×32×32 are 1 MiB an image, and a quarter of the memory holds 1,792 of those.
    assert batch_for("wrn16-4", 32) == 1024
    assert batch_for("resnet18", 32) == 4096  # whose widest map is 64×16×16
    free(0)
    assert batch_for("lenet", 32) == 1


def test_no_map_of_a_generator_outgrows_32_bits(free, monkeypatch):
    monkeypatch.setattr("sdg.core.translation.generator.standardise", lambda maps: maps)  # meta has no autocast
    free(1000 * GIB)
    blueprint = TranslatorBlueprint(kind="cyclegan", domains=("a", "b"), size=256, width=64, blocks=1)
    with CARD:
        translator = Translator(blueprint)
    assert 2**30 < inference_batch_size((128, 128), CARD, translator, "a") * 64 * 262**2 < 2**31


def test_a_cpus_batch_depends_on_the_image_size_alone():
    assert [inference_batch_size((side, side), torch.device("cpu")) for side in (32, 224, 1024)] == [256, 5, 1]


def test_validation_in_little_memory_takes_small_batches_and_scores_the_same(free):
    method, seen = make_engine("erm", make_sources()).learner.eval(), []
    expected = method.score()
    method.network.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    free(2**23)
    assert method.score() == pytest.approx(expected)
    assert 1 < max(seen) < len(method.sources.validation)
