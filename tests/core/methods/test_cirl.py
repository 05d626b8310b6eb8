import numpy as np
import torch

from sdg.core.losses import factorisation
from sdg.core.methods.cirl import mix_amplitudes
from sdg.core.methods.cirl.masker import soft_top
from tests.support import make_engine


def test_an_image_keeps_its_phases_and_takes_a_share_of_its_partners_amplitudes():
    images = torch.rand(2, 3, 6, 9)
    mixed = mix_amplitudes(images, torch.tensor([1, 0]), torch.tensor([0, 0.7]).view(2, 1, 1, 1))
    torch.testing.assert_close(mixed[0], images[0])
    partner, own = np.fft.fft2(images.numpy())
    expected = (0.3 * abs(own) + 0.7 * abs(partner)) * own / abs(own)
    np.testing.assert_allclose(np.fft.fft2(mixed[1].numpy()), expected, atol=1e-4)


def test_factorisation_compares_the_correlation_matrix_with_the_identity():
    first, second = torch.randn(2, 8, 5)
    correlations, diagonal = torch.corrcoef(torch.cat([first, second], 1).T)[:5, 5:], torch.eye(5).bool()
    expected = (correlations[diagonal] - 1).square().mean() + 2 * correlations[~diagonal].square().mean()
    torch.testing.assert_close(factorisation(first, second, 2), expected, atol=1e-4, rtol=0)


def test_the_mask_and_its_gradient_are_those_of_the_maximum_over_gumbel_softmax_draws():
    logits, noise = torch.randn(3, 10, requires_grad=True), torch.randn(6, 10)
    masks = soft_top(logits, noise), ((logits[:, None] + noise) / 0.5).softmax(2).amax(1)
    torch.testing.assert_close(*masks)
    torch.testing.assert_close(*(torch.autograd.grad(mask.square().sum(), logits)[0] for mask in masks))


def test_the_masker_helps_the_superior_classifier_and_hinders_the_inferior_one():
    engine = make_engine("cirl", masker_width=16)
    method, batch = engine.learner, engine.batch()

    def loss(term, mask):
        method.masker.forward = lambda _: mask
        torch.manual_seed(0)
        return method.causal_loss(batch, warm_up_done=1)[term]

    for term, falls in (("superior", True), ("inferior", False)):
        mask = torch.full((24, 1024), 0.5, requires_grad=True)
        before = loss(term, mask)
        assert (loss(term, mask - 0.1 * torch.autograd.grad(before, mask)[0].sign()) < before) == falls
