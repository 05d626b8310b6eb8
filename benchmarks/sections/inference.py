"""One image of many, decoded from JPEG and labelled at 224 px, beside a timm loop in fp32 with batches of 32. Loading
the model is left out on both sides. The weights are random, and the ViTs are frozen, as in a probe.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from itertools import count
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

import sdg
from benchmarks import floors
from benchmarks.bench import Bench, Cost
from benchmarks.pictures import write_classes
from benchmarks.table import Row
from sdg.models.file import save_model

# By sdg's name: timm's, its options, and the number of images on a CPU.
PEERS = {
    "siglip-b16": ("vit_base_patch16_siglip_224", {}, 32),
    "dinov2-small": ("vit_small_patch14_dinov2", {"img_size": 224}, 64),
    "resnet18": ("resnet18", {}, 192),
}
BATCH, FEW = 32, 2


def rows(bench: Bench) -> Iterator[Row]:
    for backbone in bench.pick(["resnet18"], list(PEERS)):
        yield from _rows(bench, backbone)


def _rows(bench: Bench, backbone: str) -> Iterator[Row]:
    (peer, options, on_cpu), size = PEERS[backbone], bench.pick(32, 224)
    images, place = bench.pick(2, on_cpu, 4096), bench.scratch / backbone
    few, many = write_classes(place / "few", FEW, size + 3), write_classes(place / "many", FEW + images, size + 3)
    frozen = {"frozen_weights": "random"} if "vit" in peer else {}
    network, file = floors.network(backbone, size, **frozen), place / "model.safetensors"
    save_model(file, network, {"size": size, "fit": "stretch"}, precision="auto")

    model, files = sdg.load(file, device=str(bench.device)).fused(), sorted(many.glob("*/*"))[:images]
    loop = _timm_loop(timm.create_model(peer, **options), size, bench.device)
    predicting, plain = bench.in_turns(lambda: model.predict(files), lambda: loop(files), seconds=30)

    roots = (place / f"runs{number}" for number in count())

    def evaluating(folder: Path) -> float:
        with redirect_stderr(io.StringIO()):
            return bench.once(
                lambda: sdg.evaluate(file, path=folder, root=next(roots), device=str(bench.device))
            ).seconds

    evaluating(few)  # for its imports
    scoring = Cost(max(1e-6, evaluating(many) - evaluating(few)))
    for work, cost in {"`predict`": predicting, "`evaluate --from`": scoring}.items():
        yield Row(f"{work}, {backbone} in {model.precision}", cost.per(images), "timm", plain.per(images).seconds)


def _timm_loop(model: torch.nn.Module, size: int, device: torch.device) -> Callable[[list[Path]], None]:
    model.to(device).eval()

    @torch.inference_mode()
    def loop(files: list[Path]) -> None:
        for start in range(0, len(files), BATCH):
            decoded = [Image.open(file).convert("RGB").resize((size, size)) for file in files[start : start + BATCH]]
            batch = torch.from_numpy(np.stack(decoded)).to(device).permute(0, 3, 1, 2).contiguous()
            model(batch / 127.5 - 1).argmax(1).tolist()

    return loop
