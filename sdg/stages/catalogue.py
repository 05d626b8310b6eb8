"""`list`: the names that other commands accept. Each listing imports only what it needs."""

from sdg.artifacts.store import Store
from sdg.errors import unknown
from sdg.settings import Settings, as_written, format_size
from sdg.stages.columns import columns

Rows = list[tuple[str, ...]]


def catalogue(store: Store, what: str, name: str | None = None) -> str:
    listings = {
        "methods": _methods,
        "backbones": _backbones,
        "datasets": lambda: _datasets(store),
        "presets": _presets,
        "settings": lambda: settings_reference(_schema(name or "train")),
    }
    if what not in listings:
        raise unknown("list", what, listings)
    return columns(listings[what]())


def _methods() -> Rows:
    from sdg.core.methods import find_method, method_names

    return [(name, (find_method(name).__doc__ or "").splitlines()[0]) for name in method_names()]


def _backbones() -> Rows:
    from sdg.core.networks.backbones import BACKBONES

    return [(name, f"{spec.description}. Cuts: {', '.join(spec.cuts)}") for name, spec in BACKBONES.items()]


def _datasets(store: Store) -> Rows:
    from sdg.stages.datasets import prepared
    from sdg.stages.sources import BENCHMARKS

    rows = {name: ("not prepared", benchmark.description) for name, benchmark in BENCHMARKS.items()}
    for dataset in prepared(store):
        rows[dataset.name] = (f"prepared at {format_size(dataset.size)} px", ", ".join(dataset.domains))
    return [(name, *row) for name, row in rows.items()]


def _presets() -> Rows:
    from sdg.stages.sweep.preset import load_preset, preset_names

    return [(name, load_preset(name).description) for name in preset_names()]


def _schema(name: str) -> type[Settings]:
    from sdg.core.method import MethodSettings
    from sdg.core.methods import method_names
    from sdg.core.search import SearchSettings
    from sdg.core.translation.gan import GanSettings
    from sdg.stages.methods import load_method
    from sdg.stages.prepare.settings import DataSettings

    commands: dict[str, type[Settings]] = {
        "prepare-data": DataSettings,
        "nas-search": SearchSettings,
        "train-cyclegan": GanSettings,
        "train": MethodSettings,
    }
    if name not in (known := [*commands, *method_names()]) and ":" not in name:
        raise unknown("method or command", name, known)
    return commands.get(name) or load_method(name).method.Settings


def settings_reference(schema: type[Settings]) -> Rows:
    """Each setting's name, its default as a user would write it, and its meaning."""
    defaults = schema.parse({}).dump()
    return [
        (name, as_written(defaults[name]), " ".join((field.description or "").split()))
        for name, field in schema.model_fields.items()
    ]
