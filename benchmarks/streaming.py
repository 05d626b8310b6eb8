"""Prepare and train on generated data of PACS's size and of ten times that, and compare memory and time.

Memory is each command's peak anonymous memory, sampled from /proc, so this needs Linux. It leaves out the
memory-mapped shards, which the kernel drops when it needs the room.

    python benchmarks/streaming.py --size 64
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from sdg.stages.sources.pacs import CLASSES, PACS

SCALES = (1, 10)


def generate(folder: Path, scale: int, size: int) -> int:
    """PACS's domains and classes, filled with smooth noise. No two pictures are equal."""
    random = np.random.default_rng(scale)
    for domain, count in PACS.counts.items():
        for label in CLASSES:
            (folder / domain / label).mkdir(parents=True)
        for number in range(count * scale):
            picture = Image.fromarray(random.integers(256, size=(4, 4, 3), dtype=np.uint8))
            path = folder / domain / CLASSES[number % len(CLASSES)] / f"pic_{number:06}.jpg"
            picture.resize((size, size), Image.Resampling.BILINEAR).save(path)
    return scale * sum(PACS.counts.values())


def measure(*arguments: object) -> tuple[float, float, float]:
    """The peak anonymous MiB, the seconds and the CPU seconds of one sdg command."""
    started, before, peak = time.perf_counter(), cpu_seconds(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, "-m", "sdg", *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            if match := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = max(peak, int(match[1]))
            time.sleep(0.005)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return peak / 1024, time.perf_counter() - started, cpu_seconds() - before


def cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=64, help="side of the generated and the prepared images")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--backbone", default="lenet")
    options = parser.parse_args()

    results: dict[str, list[tuple[float, float, float]]] = {"prepare-data": [], "train": []}
    training = ("--method", "erm", "--backbone", options.backbone, "--steps", options.steps, "--device", "cpu")
    training += ("--source", ",".join(PACS.counts), "--set", "weights=none", "--set", "validations=1")
    print(f"{'command':14}{'images':>8}{'peak MiB':>10}{'seconds':>9}{'CPU s':>8}")
    for scale in SCALES:
        with tempfile.TemporaryDirectory(prefix="sdg-streaming-") as scratch:
            images, root = Path(scratch) / "images", Path(scratch) / "runs"
            count = generate(images, scale, options.size)
            commands = {"prepare-data": ("generated", "--from", images, "--size", options.size), "train": training}
            for command, arguments in commands.items():
                memory, seconds, cpu = result = measure(command, *arguments, "--root", root)
                results[command].append(result)
                print(f"{command:14}{count:>8,}{memory:>10.0f}{seconds:>9.1f}{cpu:>8.1f}", flush=True)
    for command, (small, large) in results.items():
        memory, seconds = large[0] / small[0], large[1] / small[1]
        print(f"{command}: ten times the data takes {memory:.2f}× the memory and {seconds:.1f}× the time")


if __name__ == "__main__":
    main()
