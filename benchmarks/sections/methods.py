"""One step of each method at its defaults, early in a run: the rounds of ADA and its variants are not in it. The floor
is one forward and backward pass of the backbone, which some methods make many times in a step.
"""

from collections.abc import Iterator

from benchmarks import floors
from benchmarks.bench import Bench
from benchmarks.engines import method_engine
from benchmarks.table import Row
from sdg.core.methods import method_names


def rows(bench: Bench) -> Iterator[Row]:
    on_cpu, on_gpu = [("lenet", 28, 42), ("resnet18", 88, 18)], [("lenet", 28, 84), ("resnet18", 176, 54)]
    for backbone, size, batch in bench.pick([("lenet", 20, 6)], on_cpu, on_gpu):
        bare = floors.training_pass(floors.network(backbone, size), floors.images(batch, size, bench.device))
        [floor] = bench.in_turns(bare)
        for name in method_names():
            step = method_engine(name, bench.device, backbone, size, batch_size=batch).advance
            [cost] = bench.in_turns(step, seconds=0.3)
            del step  # or the next one's peak would count it
            yield Row(f"`{name}`, {backbone}, {size} px, batch {batch}", cost, "one bare pass", floor.seconds)
