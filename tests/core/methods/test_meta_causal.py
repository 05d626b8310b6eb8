import torch

from sdg.core.data.factors import FACTORS
from sdg.models.file import load_model, save_model
from tests.support import make_engine


def test_a_saved_model_blends_the_mappings_by_the_effects_of_intervening_on_each_image(tmp_path):
    trained = make_engine("meta-causal", levels=2, flip=False).learner.network
    trained.mappings.second.data.normal_()
    trained.weigher[0].weight.data.mul_(300)
    save_model(tmp_path / "model", trained, {})
    network, images = load_model(tmp_path / "model", torch.device("cpu"))[0], torch.rand(2, 3, 24, 24)
    image, maps = images[1:], network.mappings

    def logits(picture):
        return network.head(network.run(picture))

    effects, features, mapped = [], network.run(image), []
    for k, factor in enumerate(list(FACTORS.values())[:14]):
        low, high = (factor.apply(image, torch.full((1, 1, 1, 1), level), network.noise) for level in (0.25, 0.75))
        effects.append(logits(image) - (logits(low) + logits(high)) / 2)
        mapped.append(features + (features @ maps.first[k]).relu() @ maps.second[k])
    shares = network.weigher(torch.cat(effects)).softmax(0)
    assert shares.max() > 1.2 * shares.min()
    expected = network.head((shares * torch.cat(mapped)).sum(0))
    torch.testing.assert_close(network(images)[1], expected, atol=1e-4, rtol=0)


def test_without_flip_nothing_is_mirrored_or_turned():
    image = torch.zeros(64, 3, 24, 24)
    image[..., :8] = 1
    for flip in (True, False):
        method = make_engine("meta-causal", flip=flip).learner
        method.factors = [factor for factor in method.factors if factor.moves]
        moved = torch.cat([method.simulate(image) for _ in range(10)])
        assert (moved[..., 12:].sum((1, 2, 3)) > moved[..., :12].sum((1, 2, 3))).any() == flip


def test_the_weigher_and_every_factors_mapping_learn():
    engine = make_engine("meta-causal", levels=1, batch_size=4)
    network = engine.learner.network
    network.mappings.second.data.normal_(std=0.01)
    sum(engine.learner.loss(engine.batch()).values()).backward()
    assert network.weigher[0].weight.grad.any()
    assert network.mappings.first.grad.flatten(1).any(1).all()
