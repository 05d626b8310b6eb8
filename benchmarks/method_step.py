"""Time one step of some methods beside a step of ERM, on noise, in one process.

    python benchmarks/method_step.py cyclemix cyclemix-live --backbone resnet50 --sources 3 --batch-size 96

`cyclemix-live` translates at every step, with generators of the shape that --width and --blocks give.
"""

import argparse
from itertools import permutations

from timing import median_times

from sdg.core.engine.device import describe_device, select_device
from sdg.core.engine.loop import Engine, place
from sdg.core.methods import find_method
from sdg.core.networks.backbones import find_backbone
from sdg.core.translation.translator import LiveView, Translator, TranslatorBlueprint
from sdg.stages.banks import made_up_sources
from sdg.stages.datasets import Dataset


def engine_for(name: str, options: argparse.Namespace) -> Engine:
    method, size, device = find_method(name.removesuffix("-live")), (options.size,) * 2, select_device(options.device)
    values = {"backbone": options.backbone, "size": size, "batch_size": options.batch_size}
    settings = method.Settings.parse(values, find_backbone(options.backbone).defaults, method.defaults(size))
    domains = tuple(f"domain{number}" for number in range(options.sources))
    sources = made_up_sources(Dataset("noise", size, {}), domains, size, device)
    bank = sources.bank
    bank.views = [bank.images] * (len(domains) - 1)
    if name.endswith("-live"):
        shape = {"kind": "cyclegan", "size": size, "width": options.width, "blocks": options.blocks}
        routes = {pair: Translator(TranslatorBlueprint(domains=pair, **shape)) for pair in permutations(domains, 2)}
        for translator in routes.values():
            place(translator, device)
        bank.views = [LiveView(number, bank, domains, routes) for number in range(len(domains) - 1)]
    bank.keep_on_device_if_it_fits()
    engine = Engine(lambda: method(settings, sources, None), settings, sources)
    engine.learner.start(engine)
    return engine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+")
    parser.add_argument("--backbone", default="resnet18")
    parser.add_argument("--device")
    for name, default in {"size": 224, "batch-size": 24, "sources": 3, "width": 32, "blocks": 6, "repeats": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    engines = {name: engine_for(name, options) for name in ["erm", *options.methods]}
    device = engines["erm"].device
    work = {name: lambda engine=engine: engine.learner.step(engine) for name, engine in engines.items()}
    times = median_times(work, options.repeats, device)
    print(f"{describe_device(device)}, {'bf16' if engines['erm'].bf16 else 'fp32'}, {vars(options)}")
    for name, seconds in times.items():
        print(f"{name}: {seconds:.3f} s, {seconds / times['erm']:.2f} times erm")


if __name__ == "__main__":
    main()
