import torch
from torch.nn import functional as F

from sdg.core.networks.adain import AdaIN, Destylizer


def test_equals_affine_instance_norm_on_maps_and_on_tokens():
    maps = torch.randn(3, 5, 4, 6) * 3 + 2
    on_maps, tokens = AdaIN(maps, channel_dim=1), maps.flatten(2).mT
    on_maps.load_state_dict({"scale": torch.randn(5), "shift": torch.randn(5)}, strict=False)
    on_tokens = AdaIN(tokens, channel_dim=-1)
    on_tokens.load_state_dict(on_maps.state_dict())
    expected = F.instance_norm(maps, weight=on_maps.scale, bias=on_maps.shift)
    torch.testing.assert_close(on_maps(maps), expected)
    torch.testing.assert_close(on_tokens(tokens), expected.flatten(2).mT)


def test_matched_to_one_image_it_leaves_that_image_alone():
    maps = torch.randn(1, 5, 4, 6) * 3 + 2
    layer = AdaIN(maps, channel_dim=1)
    layer.match(maps)
    torch.testing.assert_close(layer(maps), maps)


def test_in_its_own_units_the_output_does_not_depend_on_the_scale_of_the_features():
    maps = torch.randn(3, 5, 4, 6)

    def comparable(features):
        destylizer = Destylizer(features, channel_dim=1)
        destylizer.match(features)
        return destylizer.in_units(destylizer(features))

    torch.testing.assert_close(comparable(40 * maps), comparable(maps), atol=1e-3, rtol=0)
