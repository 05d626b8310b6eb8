"""How many images go through a network at a time, when no gradient is needed."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

LIVE_MAPS = 4  # of the largest size at once: a block's input, its shortcut, and a layer's input and output
SHARE = 0.25  # of the free memory. The rest is for cuDNN's workspace, fragments, and other jobs on the card.
MOST_VALUES = 2**31 - 1  # in one tensor, since some CUDA kernels count in 32 bits
TYPICAL_WIDTH = 64  # channels at full resolution, as in VGG and WRN-16-4


def fastest_batch_size(size: tuple[int, int], device: torch.device) -> int:
    """On a CPU, few enough images for their activations to stay in the cache. On a GPU, enough to keep it busy."""
    pixels = 2**18 if device.type == "cpu" else 2**23
    return max(1, pixels // (size[0] * size[1]))


def inference_batch_size(
    size: tuple[int, int], device: torch.device, network: nn.Module | None = None, *arguments: Any
) -> int:
    """The fastest that the free memory allows. `network(images, *arguments)` must be in evaluation mode."""
    fastest = fastest_batch_size(size, device)
    if (free := free_memory(device)) is None:
        return fastest
    values = TYPICAL_WIDTH * size[0] * size[1] if network is None else _largest_map(network, size, device, arguments)
    within_memory = max(1, min(int(SHARE * free) // (torch.float32.itemsize * LIVE_MAPS), MOST_VALUES) // values)
    # A power of two, so that the size seldom changes: cuDNN times its kernels again for each new one.
    return min(fastest, 1 << within_memory.bit_length() - 1)


def free_memory(device: torch.device) -> int | None:
    """A GPU's free bytes, not counting its resident images and its graphs' pool. None for any other device."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        torch.mps.empty_cache()
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return None


@torch.no_grad()
def _largest_map(network: nn.Module, size: tuple[int, int], device: torch.device, arguments: tuple[Any, ...]) -> int:
    """The most values that any layer takes or gives for one image."""
    counts: list[int] = []

    def count(_: nn.Module, *tensors: Any) -> None:
        counts.extend(leaf.numel() for leaf in tree_leaves(tensors) if isinstance(leaf, Tensor))

    hooks = [layer.register_forward_hook(count) for layer in network.modules()]
    try:
        network(torch.zeros(1, 3, *size, device=device), *arguments)
    finally:
        for hook in hooks:
            hook.remove()
    return max(counts)
