import math

import torch

from sdg.core.losses import alignment, club, mmd, negative_log_likelihood


def test_mmd_equals_the_sum_over_pairs():
    first, second = torch.randn(5, 4) + 3, torch.randn(5, 4)
    points = [*first, *second]
    bandwidth = sum((a - b).square().sum() for a in points for b in points) / 90

    def mean_kernel(xs, ys):
        widths = [bandwidth * factor for factor in (0.25, 0.5, 1, 2, 4)]
        return sum((-(x - y).square().sum() / width).exp() for x in xs for y in ys for width in widths) / 25

    expected = mean_kernel(first, first) + mean_kernel(second, second) - 2 * mean_kernel(first, second)
    torch.testing.assert_close(mmd(first, second), expected)


def test_mmd_of_identical_flat_embeddings_is_zero_with_finite_gradients():
    flat = torch.ones(4, 3, requires_grad=True)
    distance = mmd(flat, flat)
    assert distance == 0
    assert torch.autograd.grad(distance, flat)[0].isfinite().all()


def test_likelihood_is_the_gaussian_log_density():
    samples, mean, log_variance = torch.randn(3, 6, 5)
    density = torch.distributions.Normal(mean, (log_variance / 2).exp()).log_prob(samples).mean()
    torch.testing.assert_close(negative_log_likelihood(samples, mean, log_variance), -2 * density - math.log(math.tau))


def test_club_averages_to_matched_minus_unmatched_log_density():
    mean, log_variance = torch.randn(2, 4, 3)
    samples = mean + 0.1 * torch.randn(4, 3)
    density = torch.distributions.Normal(mean, (log_variance / 2).exp()).log_prob(samples[:, None]).sum(2)
    estimate = torch.stack([club(samples, mean, log_variance) for _ in range(4000)]).mean()
    torch.testing.assert_close(estimate, density.diagonal().mean() - density.mean(), rtol=0.05, atol=0)


def test_alignment_pairs_the_halves_and_averages_over_tensors():
    near, far = torch.tensor([[0.0], [5.0], [1.0], [6.0]]), torch.tensor([[0.0], [3.0]])
    assert alignment(near) == 1
    assert alignment((near, far)) == 5
