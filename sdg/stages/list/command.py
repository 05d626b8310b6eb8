"""`list`: the names that other commands accept. Each listing imports only what it needs."""

from collections.abc import Sequence

from sdg.artifacts.store import Store
from sdg.display.text import aligned
from sdg.errors import unknown
from sdg.settings import format_size, usual_case

Rows = Sequence[tuple[str, ...]]


def catalogue(store: Store, what: str, name: str | None = None) -> str:
    listings = {
        "methods": _methods,
        "backbones": _backbones,
        "datasets": lambda: _datasets(store),
        "presets": _presets,
        "settings": lambda: _settings(usual_case(name or "train")),
    }
    if what.lower() not in listings:
        raise unknown("list", what, listings)
    return aligned(listings[what.lower()]())


def _methods() -> Rows:
    from sdg.core.methods import find_method, method_names
    from sdg.core.probe.settings import FROZEN_METHODS

    described: dict[str, type] = {name: find_method(name) for name in method_names()} | FROZEN_METHODS
    return [(name, (described[name].__doc__ or "").splitlines()[0]) for name in sorted(described)]


def _backbones() -> Rows:
    from sdg.core.networks.backbones import BACKBONES

    return [
        (name, f"{spec.description}. Cuts: {', '.join(spec.usable_cuts) or 'none'}") for name, spec in BACKBONES.items()
    ]


def _datasets(store: Store) -> Rows:
    from sdg.datasets.benchmarks import BENCHMARKS
    from sdg.datasets.versions import prepared

    rows = {name: ("not prepared", benchmark.description) for name, benchmark in BENCHMARKS.items()}
    for dataset in prepared(store):
        rows[dataset.name] = (f"prepared at {format_size(dataset.size)} px", ", ".join(dataset.domains))
    return [(name, *row) for name, row in rows.items()]


def _presets() -> Rows:
    from sdg.stages.sweep.preset import load_preset, preset_names

    return [(name, load_preset(name).description) for name in preset_names()]


def _settings(name: str) -> Rows:
    from sdg.stages.list.settings_page import find_topic, page

    return [(line,) for line in page().splitlines()] if name == "all" else find_topic(name).rows()
