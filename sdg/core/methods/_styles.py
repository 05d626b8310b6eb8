"""The style of a feature map is the mean and deviation of each of its channels."""

from torch import Tensor

from sdg.core.networks.adain import tensors_of
from sdg.core.networks.network import Network
from sdg.errors import UserError, unknown


def style_of(features: Tensor, channel_dim: int) -> tuple[Tensor, Tensor]:
    """Each image's channel means and deviations, without gradient, shaped to broadcast over the features."""
    features = features.detach().float()
    positions = [dim for dim in range(1, features.ndim) if dim != channel_dim % features.ndim]
    count = features[0].numel() // features.shape[channel_dim]
    mean = features.mean(positions, keepdim=True)
    variance = (features - mean).square_().sum(positions, keepdim=True) / max(1, count - 1)
    return mean, (variance + 1e-6).sqrt()


def spatial_cuts(network: Network) -> tuple[str, ...]:
    if not network.backbone.cuts:
        raise UserError(
            f"This method works on feature maps, and {network.blueprint.backbone} exposes none. "
            "Choose another backbone or another method."
        )
    return network.backbone.cuts


def style_layers(network: Network, named: tuple[str, ...], stages: int) -> list[str]:
    """The named cuts in running order, or else the ends of the first stages. A stage has one channel count."""
    cuts = spatial_cuts(network)
    for name in named:
        if name not in cuts:
            raise unknown(f"{network.blueprint.backbone} layer", name, cuts)
    if named:
        return [cut for cut in cuts if cut in named]
    outputs = network.outputs_of_blocks(network.mean.new_zeros(1, 3, *network.blueprint.size))
    shapes = {name: tensors_of(features)[0].shape for name, features in outputs.items()}
    widths = [shapes[cut][network.backbone.channel_dim] for cut in cuts]
    ends = [cut for cut, width, following in zip(cuts, widths, [*widths[1:], 0], strict=True) if width != following]
    # A plain transformer has one width throughout, so each of its blocks counts as a stage.
    ends = ends if len(ends) > 1 else list(cuts)
    # The statistics of the last map, which the classifier reads, tell the class more than the style.
    last_map = [name for name, shape in shapes.items() if len(shape) > 2][-1]
    return [cut for cut in ends if cut != last_map][:stages]
