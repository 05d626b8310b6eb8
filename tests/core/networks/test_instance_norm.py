import torch
from torch.nn import functional as F

from sdg.core.networks.instance_norm import standardise


def test_equals_instance_norm_in_values_and_gradients():
    maps = (torch.randn(2, 3, 4, 5, dtype=torch.float64) * 3 + 1).requires_grad_()
    torch.testing.assert_close(standardise(maps), F.instance_norm(maps))
    assert torch.autograd.gradcheck(standardise, maps)
