import torch

from tests.support import make_engine


def test_only_the_most_affected_images_lose_their_most_telling_features():
    engine = make_engine("rsc", steps=20, optimizer="adam", lr=1e-3, validations=1, backbone="lenet", muted=0.3)
    for _ in range(5):
        engine.advance()
    method, batch, kinds = engine.learner, engine.batch(), set()
    features = method.network.run(batch.images, until="pool2").detach()

    def logit(image, label):
        return method.network.head(method.network.run(image[None], after="pool2"))[0, label]

    for _ in range(8):
        masks = method.challenge(features.clone(), batch.labels, share=0.25)
        challenged = ~masks.flatten(1).all(1)
        assert challenged.sum() == 3
        for mask, image, label in zip(masks[challenged], features[challenged], batch.labels[challenged], strict=True):
            slopes = torch.func.grad(logit)(image, label).mean((1, 2))
            by_channel = bool(mask.flatten(1).all(1).any())
            scores = slopes if by_channel else torch.einsum("c,chw->hw", slopes, image)
            kept = mask[:, 0, 0] if by_channel else mask[0]
            assert (~kept).sum() == (39 if by_channel else 3)
            assert scores[~kept].min() >= scores[kept].max()
            kinds.add(by_channel)
    assert kinds == {True, False}
    assert all(parameter.grad is None for parameter in method.parameters())
