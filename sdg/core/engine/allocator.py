"""Tuning the C allocator. That cannot be undone, so it is never done to a program that only imports sdg."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_is_own_process = ContextVar("is_own_process", default=False)


@contextmanager
def own_process() -> Iterator[None]:
    """Around the main function of a process that runs sdg and nothing else."""
    token = _is_own_process.set(True)
    try:
        yield
    finally:
        _is_own_process.reset(token)


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the kernel, and faults it in again on the next step."""
    if _is_own_process.get() and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
