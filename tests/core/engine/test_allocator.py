import ctypes
import platform
from unittest.mock import Mock

import sdg as api
from tests.support import QUICK


def test_only_a_process_of_sdgs_own_has_its_allocator_changed(sdg, shapes, images, monkeypatch):
    libc, library = Mock(), ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", lambda name, *rest, **more: library(name, *rest, **more) if name else libc)
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", ""))
    run = api.train(**QUICK, device="cpu")
    api.load(run, device="cpu")
    assert not libc.mallopt.called
    assert sdg("predict --device cpu", run, images / "day" / "bar").status == 0
    assert libc.mallopt.called
