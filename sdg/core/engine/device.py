"""Choosing a device, and getting the most from it."""

import ctypes
import platform

import torch

from sdg.core.engine.launch import local_rank
from sdg.core.engine.settings import Precision
from sdg.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def select_device(name: str | None = None) -> torch.device:
    """The named device, or else the best one. A device that is absent is an error, never a fallback."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
        raise UserError(f"Unknown device '{name}'. Use cpu, cuda or cuda:N.")
    if kind == "cpu":
        _keep_freed_memory()
        return torch.device("cpu")
    count = torch.cuda.device_count()
    if (process := local_rank()) is not None:
        if index or process >= count:
            raise UserError(
                f"Under torchrun each process takes a GPU of its own, and PyTorch sees {count}. Start no more "
                "processes than that, and choose GPUs with CUDA_VISIBLE_DEVICES instead of --device cuda:N."
            )
        index = str(process)
    if int(index or 0) >= count:
        raise UserError(
            f"--device {name} was asked for, but PyTorch sees {count} GPUs. "
            "Check the driver and CUDA_VISIBLE_DEVICES, or use --device cpu."
        )
    device = torch.device("cuda", int(index or 0))
    torch.cuda.set_device(device)
    torch.backends.cudnn.benchmark = True
    return device


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()})"


def uses_bf16(precision: Precision, device: torch.device) -> bool:
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def _keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the kernel, and faults it in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
