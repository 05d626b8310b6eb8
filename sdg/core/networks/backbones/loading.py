"""Finding a backbone's weights in a checkpoint of some larger model."""

from torch import Tensor, nn

from sdg.core.networks.backbones.spec import Blocks, Weights

WRAPPERS = ("module", "_orig_mod")  # what DataParallel and torch.compile add to names


def unwrapped(weights: Weights, first: str) -> dict[str, Tensor]:
    """The part of the checkpoint that has a tensor named `first`, without its prefix, such as `backbone.`."""
    named = {_plain(name): tensor for name, tensor in weights.items()}
    prefixes = [name.removesuffix(first) for name in named if f".{name}".endswith(f".{first}")]
    # The outermost, as a block within the backbone can have the same name. Of equals, such as twins, the first.
    prefix = min(prefixes, key=lambda each: each.count("."), default="")
    return {name.removeprefix(prefix): tensor for name, tensor in named.items() if name.startswith(prefix)}


def load_into(module: nn.Module, weights: Weights | None) -> None:
    """Parts that the module lacks, such as a head, are passed over. Each part that it has must fit exactly."""
    if weights is None:
        return
    own = {_plain(name): name for name in module.state_dict()}
    parts = {name.partition(".")[0] for name in own}
    found = unwrapped(weights, next(iter(own), ""))
    module.load_state_dict(
        {own.get(name, name): tensor for name, tensor in found.items() if name.partition(".")[0] in parts}
    )


def loaded(blocks: Blocks, weights: Weights | None) -> Blocks:
    """For weights that are named after the blocks themselves."""
    load_into(nn.ModuleDict(blocks), weights)
    return blocks


def _plain(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in WRAPPERS)
