"""A step that only draws and augments its batch, as a share of a whole step of `erm`."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.engines import engine_of, method_engine
from benchmarks.table import Row
from sdg.core.data.augment import AugmentSettings
from sdg.core.engine.learner import Learner
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.jobs.config import read_config


class DataAlone(Learner):
    replayable = True

    def groups(self) -> dict[str, Group]:
        return {}

    def step(self, engine: Engine) -> None:
        engine.batch()


def rows(bench: Bench) -> Iterator[Row]:
    domainbed = {
        name: value for name, value in read_config("domainbed").items() if name in AugmentSettings.model_fields
    }
    usual = [("lenet", 36, 112), ("resnet18", 208, bench.pick(2, 20, 80))]
    for backbone, size, batch in bench.pick([("lenet", 20, 4)], usual):
        for name, values in {"flips": {}, "DomainBed's augmentation": domainbed}.items():
            erm = method_engine("erm", bench.device, backbone, size, batch_size=batch, **values)
            data = engine_of(lambda *_: DataAlone(), erm.settings, erm.sources)
            cost, step = bench.in_turns(data.advance, erm.advance)
            work = f"{name}, {size} px, batch {batch}"
            yield Row(work, cost, f"a step of {backbone}", step.seconds)
