"""One CycleMix step on three sources, from cached translations. Live, the paper translates the half of the batch that
is mixed, and its release the whole batch. Here both run in sdg's precision and without gradients.
"""

from collections.abc import Iterator
from itertools import permutations

from benchmarks.bench import Bench
from benchmarks.engines import method_engine
from benchmarks.pictures import DOMAINS
from benchmarks.table import Row
from sdg.core.engine.device import to_device
from sdg.core.engine.loop import Engine
from sdg.core.translation.translator import LiveTranslation, Translator, TranslatorBlueprint


def rows(bench: Bench) -> Iterator[Row]:
    backbone, size, batch = bench.pick(("lenet", 20, 6), ("resnet50", 224, 18), ("resnet50", 224, 96))
    methods = ("cyclemix", "erm", "cyclemix", "cyclemix")
    cached, erm, compact, published = (
        method_engine(name, bench.device, backbone, size, batch_size=batch) for name in methods
    )
    _translate_live(compact, *bench.pick((2, 1), (32, 6)))
    _translate_live(published, *bench.pick((4, 1), (64, 9)))

    def whole_batch() -> None:
        published.advance()
        with published.autocast():
            published.sources.bank.translations_of(published.sampler.latest[: batch // 2])

    others = [
        ("`erm`", erm.advance),
        ("live, compact generators, the mixed half", compact.advance),
        ("live, published generators, the mixed half", published.advance),
        ("live, published generators, the whole batch", whole_batch),
    ]
    cost, *floors = bench.in_turns(cached.advance, *(work for _, work in others), seconds=4)
    for (beside, _), floor in zip(others, floors, strict=True):
        yield Row(f"{backbone}, {size} px, batch {batch}", cost, beside, floor.seconds)


def _translate_live(engine: Engine, width: int, blocks: int) -> None:
    bank = engine.sources.bank
    shape = TranslatorBlueprint(kind="cyclegan", domains=DOMAINS[:2], size=bank.size, width=width, blocks=blocks)
    routes = {pair: Translator(shape.model_copy(update={"domains": pair})) for pair in permutations(DOMAINS, 2)}
    for translator in routes.values():
        to_device(translator, engine.device)
    bank.translations = [LiveTranslation(number, bank, DOMAINS, routes) for number in range(len(DOMAINS) - 1)]
