"""Boxes with a GPU, played by a stand-in for NVIDIA's driver and for the build of PyTorch."""

import ctypes
import re
import sys

import pytest
import torch

from sdg.core.engine.device import devices_named, select_device
from sdg.core.precision import resolve_precision
from sdg.errors import UserError

T4, V100, H100, RTX_5090, K80 = ("T4", 7, 5), ("V100", 7, 0), ("H100", 9, 0), ("RTX 5090", 12, 0), ("K80", 3, 7)
ARCHITECTURES = {
    "13.0": "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120",
    "12.6": "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90a",
}


class Driver:
    def __init__(self, cards, version, status):
        def answering(value):
            return lambda pointer, *arguments: setattr(pointer.contents, "value", value(*arguments))

        self.cuInit = lambda _: status
        self.cuDriverGetVersion = answering(lambda: version)
        self.cuDeviceGetCount = answering(lambda: len(cards))
        self.cuDeviceGet = answering(lambda index: index)
        self.cuDeviceGetAttribute = answering(lambda attribute, card: cards[card][{75: 1, 76: 2}[attribute]])
        self.cuDeviceGetName = lambda buffer, _, card: setattr(buffer, "value", cards[card][0].encode())


@pytest.fixture
def box(monkeypatch):
    def build(*cards, driver=13000, wheel="13.0", status=0):
        real, fake = ctypes.CDLL, Driver(cards, driver, status)
        starts = bool(wheel and cards and not status and driver // 1000 >= int(float(wheel)))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(ctypes, "CDLL", lambda name, **k: fake if name == "libcuda.so.1" else real(name, **k))
        monkeypatch.setattr(torch.version, "cuda", wheel)
        monkeypatch.setattr(torch._C, "_cuda_getArchFlags", lambda: ARCHITECTURES[wheel], raising=False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
        monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
        monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)

    return build


def pip(tag):
    return rf"-m pip install torch==[\d.]+\+{tag} torchvision==[\d.]+\+{tag} --index-url \S+/whl/{tag}\n"


@pytest.mark.parametrize("name", [None, "auto", "cuda", "cuda:0"])
@pytest.mark.parametrize(
    ("card", "setup", "words"),
    [
        (H100, {"driver": 12020}, "runs CUDA 12.*built for CUDA 13.*" + pip("cu126")),
        (H100, {"wheel": None}, "without CUDA.*" + pip("cu130")),
        (T4, {"wheel": None, "driver": 12040}, "without CUDA.*" + pip("cu126")),
        (V100, {}, r"no kernels.* 7\.0.*" + pip("cu126")),
        (V100, {"driver": 11040}, "driver to 525 or newer, and.*" + pip("cu126")),
        (RTX_5090, {"driver": 12080}, r"driver to 580 or newer\.\n"),
        (RTX_5090, {"wheel": "12.6"}, r"no kernels.* 12\.0.*" + pip("cu130")),
        (K80, {"driver": 11040}, "No build"),
        (H100, {"status": 803}, "error 803.*reboot"),
    ],
)
def test_an_unusable_gpu_is_an_error_that_names_the_cure(box, card, setup, words, name):
    box(card, **setup)
    for choose in (select_device, devices_named):
        with pytest.raises(UserError, match=re.compile(words + ".*--device cpu", re.DOTALL)):
            choose(name)


@pytest.mark.parametrize(("card", "wheel"), [(T4, "13.0"), (("L4", 8, 9), "13.0"), (V100, "12.6"), (H100, "12.6")])
def test_a_usable_gpu_is_taken(box, card, wheel):
    box(card, wheel=wheel)
    assert select_device() == torch.device("cuda:0")


def test_only_the_cards_that_are_asked_for_must_be_usable(box):
    box(H100, V100)
    assert [select_device()] == devices_named("cuda:0") == [torch.device("cuda:0")]
    with pytest.raises(UserError, match="V100"):
        devices_named(None)


def test_the_cpu_can_still_be_asked_for(box, monkeypatch):
    box(H100, status=803)
    assert select_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert select_device().type == "cpu"


@pytest.mark.parametrize("status", [34, 100])
def test_a_driver_with_no_card_means_the_cpu(box, status):
    box(status=status)
    assert select_device().type == "cpu"
    with pytest.raises(UserError, match="sees 0 GPUs"):
        select_device("cuda")


def test_commands_stop_and_a_login_node_plans(box, sdg, shapes):
    box(H100, driver=12020)
    for command in ("train --method erm --backbone lenet --source day", "sweep demo"):
        result = sdg(command)
        assert result.status == 2 and "cu126" in result.err
    assert sdg("sweep demo --slurm --dry-run").status == 0


def test_mps_is_taken_by_name(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match="Apple silicon"):
        select_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert [select_device("mps")] == devices_named("mps") == [torch.device("mps")]
    assert resolve_precision("auto", torch.device("mps")) == "fp32"


@pytest.mark.parametrize(("capability", "precision"), [((6, 1), "fp32"), ((7, 0), "fp16"), ((8, 0), "bf16")])
def test_auto_precision_follows_the_card(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: capability >= (8, 0))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert resolve_precision("auto", torch.device("cuda")) == precision


def test_a_sweep_on_windows_points_to_wsl(sdg, monkeypatch):
    monkeypatch.setattr("sdg.stages.sweep.command.sys", type(sys)("sys"))
    monkeypatch.setattr("sdg.stages.sweep.command.sys.platform", "win32", raising=False)
    result = sdg("sweep demo")
    assert result.status == 2 and "WSL" in result.err
