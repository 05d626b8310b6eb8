import torch

from tests.support import make_engine, make_sources


def test_only_the_most_affected_images_lose_their_most_telling_features():
    engine = make_engine("rsc", make_sources(side=16), backbone="wrn16-4", muted=0.3)
    method, batch, kinds = engine.learner.eval(), engine.batch(), set()
    features = method.network.run(batch.images, until="block3").detach()

    def logit(image, label):
        return method.network.head(method.network.run(image[None], after="block3"))[0, label]

    for _ in range(8):
        masks = method.challenge(features.clone(), batch.labels, share=0.25)
        challenged = ~masks.flatten(1).all(1)
        assert challenged.sum() == 3
        for mask, image, label in zip(masks[challenged], features[challenged], batch.labels[challenged], strict=True):
            slopes = torch.func.grad(logit)(image, label).mean((1, 2))
            by_channel = bool(mask.flatten(1).all(1).any())
            scores = slopes if by_channel else torch.einsum("c,chw->hw", slopes, image)
            kept = mask[:, 0, 0] if by_channel else mask[0]
            assert (~kept).sum() == (77 if by_channel else 5)
            assert scores[~kept].min() >= scores[kept].max()
            kinds.add(by_channel)
    assert kinds == {True, False}
    assert all(parameter.grad is None for parameter in method.parameters())


def test_behind_dense_layers_the_hidden_units_that_weigh_most_for_the_class_are_muted():
    engine = make_engine("rsc", muted=0.25)
    method, batch = engine.learner, engine.batch()
    features = method.network.run(batch.images, until=method.layer).detach()
    weights = method.network.head.weight[batch.labels]
    assert torch.equal(method.challenge(features, batch.labels, share=1), weights < weights.quantile(0.75, 1, True))
