"""CycleGAN training, per image, at each scale's default batch size. The plain loop trains the same networks in fp32
on one image of each domain.
"""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.engines import ENDLESS, engine_of, noise
from benchmarks.plain_cyclegan import PlainCycleGan
from benchmarks.table import Row
from sdg.core.translation.cyclegan import CycleGan
from sdg.core.translation.gan import GanSettings


def rows(bench: Bench) -> Iterator[Row]:
    on_cpu, on_gpu = [("compact", 104), ("published", 136)], [("compact", 136), ("published", 256)]
    for scale, size in bench.pick([("compact", 20)], on_cpu, on_gpu):
        values = {"size": size, "epochs": None, **ENDLESS} | bench.pick({"width": 2, "blocks": 1}, {})
        settings = GanSettings.parse(values, CycleGan.DEFAULTS, CycleGan.scales[scale])
        engine = engine_of(CycleGan, settings, noise(size, bench.device, domains=2))
        for _ in range(bench.pick(0, 0, settings.pool)):  # steps are replayed once the pools are full
            engine.advance()
        cost, plain = bench.in_turns(engine.advance, PlainCycleGan(settings, bench.device).step, seconds=3)
        cost = cost.per(settings.batch_size)
        work = f"{scale}, {size} px, batch {settings.batch_size}: {1 / cost.seconds:.1f} images a second"
        yield Row(work, cost, "the plain loop", plain.per(2).seconds)
