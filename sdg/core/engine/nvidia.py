"""The NVIDIA cards that the driver offers, and whether this build of PyTorch can use them.

The driver is asked, because to PyTorch a card that it cannot use looks the same as no card.
"""

import ctypes
import os
import shlex
import sys
from importlib.metadata import version
from typing import NamedTuple

import torch

from sdg.errors import UserError

# From cuda.h.
_STUB_LIBRARY, _NO_DEVICE = 34, 100
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76

FIRST_DRIVER = {12: 525, 13: 580}  # of each major version of CUDA
WITHOUT_IT = "To do without the GPU, use --device cpu."


class Build(NamedTuple):
    tag: str
    cuda: int
    capabilities: range


# Published for every version of PyTorch that sdg accepts.
BUILDS = (Build("cu130", 13, range(75, 130)), Build("cu126", 12, range(50, 100)))


class Card(NamedTuple):
    name: str
    capability: int  # 75 for 7.5
    cuda: int  # the newest major version that its driver runs


def visible_cards() -> list[Card]:
    """In PyTorch's order. It takes no memory on them."""
    if torch.version.hip or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    if (status := driver.cuInit(0)) in (_STUB_LIBRARY, _NO_DEVICE):
        return []
    if status:
        raise UserError(
            f"The NVIDIA driver is installed and does not start (CUDA error {status}). After an upgrade of the "
            f"driver, reboot. Otherwise see what nvidia-smi says, and install the driver again. {WITHOUT_IT}"
        )

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        getattr(driver, function)(ctypes.pointer(answer), *arguments)
        return answer.value

    def card(handle: int) -> Card:
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), handle)
        major, minor = (ask("cuDeviceGetAttribute", part, handle) for part in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR))
        return Card(name.value.decode(), 10 * major + minor, ask("cuDriverGetVersion") // 1000)

    return [card(ask("cuDeviceGet", index)) for index in range(ask("cuDeviceGetCount"))]


def check_usable(card: Card) -> None:
    needed = int(torch.version.cuda.partition(".")[0]) if torch.version.cuda else None
    if needed is None:
        cause = "this PyTorch was built without CUDA"
    elif not _has_kernels_for(card):
        cause = f"this PyTorch has no kernels for its compute capability, {card.capability / 10}"
    elif card.cuda < needed:
        cause = f"its driver runs CUDA {card.cuda}, and this PyTorch was built for CUDA {needed}"
    elif not torch.cuda.is_available():
        raise UserError(f"PyTorch cannot start CUDA on the {card.name}. See what nvidia-smi says. {WITHOUT_IT}")
    else:
        return
    raise UserError(f"The {card.name} cannot be used: {cause}.\n{_cure(card, needed)}\n{WITHOUT_IT}")


def _has_kernels_for(card: Card) -> bool:
    """Machine code (sm) runs within its major version, and PTX (compute) on any later card."""
    # Not torch.cuda.get_arch_list, which some versions leave empty when the driver is too old.
    for architecture in (torch._C._cuda_getArchFlags() or "").split():
        kind, number = architecture.rstrip("af").split("_")
        if int(number) <= card.capability and (kind == "compute" or int(number) // 10 == card.capability // 10):
            return True
    return False


def _cure(card: Card, needed: int | None) -> str:
    builds = [build for build in BUILDS if card.capability in build.capabilities]
    if not builds:
        return "No build of PyTorch that sdg knows has any. Choose another card with CUDA_VISIBLE_DEVICES."
    if ready := [build for build in builds if build.cuda <= card.cuda]:
        return f"Install the build that suits the card and its driver:\n  {_pip_command(ready[0])}"
    upgrade = f"Upgrade the NVIDIA driver to {FIRST_DRIVER[builds[0].cuda]} or newer"
    if needed == builds[0].cuda and _has_kernels_for(card):
        return f"{upgrade}."
    return f"{upgrade}, and install the build that suits the card:\n  {_pip_command(builds[0])}"


def _pip_command(build: Build) -> str:
    # Without the tag in the version, pip would be content with the build that is there.
    packages = [f"{name}=={version(name).partition('+')[0]}+{build.tag}" for name in ("torch", "torchvision")]
    python = sys.executable if sys.platform == "win32" else shlex.quote(sys.executable)
    return f"{python} -m pip install {' '.join(packages)} --index-url https://download.pytorch.org/whl/{build.tag}"
