"""What each setting means, read from the code: for one method or command, or all of them as docs/settings.md."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic.fields import FieldInfo

from sdg.core.engine.settings import EngineSettings
from sdg.core.method import SMALL_IMAGE, Method, MethodSettings
from sdg.core.methods import method_names
from sdg.core.methods._stylization import StylizationSettings
from sdg.core.networks.backbones import BACKBONES
from sdg.core.probe.settings import FROZEN_METHODS
from sdg.core.search.gumbel import GumbelSearch
from sdg.core.search.settings import SearchSettings
from sdg.core.search.trials import Trial
from sdg.core.student import Student, StudentSettings
from sdg.core.translation.gan import Gan, GanSettings
from sdg.datasets.benchmarks import BENCHMARKS
from sdg.datasets.settings import DataSettings
from sdg.errors import unknown
from sdg.jobs.methods import load_method
from sdg.settings import Settings, as_written, format_size
from sdg.stages.sweep.draws import Range
from sdg.stages.sweep.preset import Experiment, Preset
from sdg.stages.sweep.slurm.settings import SlurmSettings
from sdg.stages.train_cyclegan import GANS

COMMAND = "sdg list settings all > docs/settings.md"
INTRODUCTION = f"""# Settings

Give a setting with `--set NAME=VALUE`, in a `--config` file, or as a keyword in Python. Lists are written `a,b`.
`sdg list settings NAME` prints all that one method or command takes. A backbone or a benchmark can change a default:
see [the last section](#defaults-that-backbones-and-benchmarks-change).

This page is written by `{COMMAND}`, from the docstrings in the code."""

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Topic:
    schema: type[Settings]
    about: str = ""
    defaults: Values = field(default_factory=dict)  # in place of the schema's own
    cases: Mapping[str, Values] = field(default_factory=dict)  # the defaults that differ, by when they do

    def rows(self) -> list[tuple[str, str, str]]:
        """Each setting's name, its default as a user would write it, and its meaning."""
        fields = self.schema.model_fields.items()
        return [
            (name, self._default(name, entry), " ".join((entry.description or "").split())) for name, entry in fields
        ]

    def _default(self, name: str, entry: FieldInfo) -> str:
        if entry.is_required():
            return "required"
        usual = self.defaults.get(name, entry.get_default(call_default_factory=True))
        cases = {case: values[name] for case, values in self.cases.items() if values.get(name, usual) != usual}
        return "; ".join([_shown(name, usual), *(f"{case}: {_shown(name, value)}" for case, value in cases.items())])


def find_topic(name: str) -> Topic:
    commands = _commands()
    if name not in (known := [*commands, *method_names()]) and ":" not in name:
        raise unknown("method or command", name, [*known, "all"])
    return commands.get(name) or _method(load_method(name).method)


def page() -> str:
    """A setting is listed once, and again only where its default or meaning differs."""
    commands, small = _commands(), _method(GumbelSearch).cases
    topics = {
        "prepare-data": commands["prepare-data"],
        "All training": Topic(EngineSettings, "For `train`, `distil`, `nas-search` and `train-cyclegan`."),
        "train": commands["train"],
        "Stylizers": Topic(StylizationSettings, "For the methods that train a stylizer.", cases=small),
        "Searches": Topic(SearchSettings, "For both strategies of `nas-search`.", cases=small),
        "nas-search": commands["nas-search"],
        "gumbel": commands["gumbel"],
        "train-cyclegan": commands["train-cyclegan"],
        **{name: find_topic(name) for name in method_names()},
        "zero-shot": commands["zero-shot"],
        "probe": commands["probe"],
        "distil": commands["distil"],
        "sweep": commands["sweep"],
        "An experiment": Topic(Experiment, "The keys of each entry of a sweep's `experiments`."),
        "A range": Topic(Range, "Each entry of an experiment's `random` has one of these keys."),
        "slurm": commands["slurm"],
    }
    # Where several share a schema, the first stands for it.
    titles: dict[type, str] = {topic.schema: title for title, topic in reversed(topics.items())}
    sections = [INTRODUCTION]
    for title, topic in topics.items():
        base = next((titles[schema] for schema in topic.schema.__mro__ if titles.get(schema, title) != title), None)
        inherited = topics[base].rows() if base else []
        rows = [(f"`{row[0]}`", *row[1:]) for row in topic.rows() if row not in inherited]
        link = f"Takes the settings of [{base}](#{base.lower().replace(' ', '-')})." if base else ""
        sections += [f"## {title}", f"{topic.about} {link}".strip(), _table(("Setting", "Default", "Meaning"), rows)]
    sections += ["## Defaults that backbones and benchmarks change", _table(("Name", "Defaults"), _changed_defaults())]
    return "\n\n".join(filter(None, sections))


def _commands() -> dict[str, Topic]:
    (_, usual), *others = (
        (f"{kind} {scale}", {**Gan.DEFAULTS, **values})
        for kind, gan in GANS.items()
        for scale, values in gan.scales.items()
    )
    # A scale that names no steps counts epochs.
    unchanged = {name: GanSettings.model_fields[name].default for name in usual} | {"steps": "see `epochs`"}
    following_the_data = {"size": "at most 128, or 176 for a light network", "steps": "by the number of images"}
    return {
        "prepare-data": Topic(DataSettings),
        "nas-search": _method(Trial),
        "gumbel": _method(GumbelSearch),
        "train-cyclegan": Topic(GanSettings, "", usual, {case: unchanged | values for case, values in others}),
        "train": Topic(MethodSettings, "For every method but `probe` and `zero-shot`."),
        **{name: Topic(schema, schema.__doc__ or "") for name, schema in FROZEN_METHODS.items()},
        "distil": Topic(StudentSettings, "", {**Student.defaults((224, 224)), **following_the_data}),
        "sweep": Topic(Preset, "The keys of a sweep file."),
        "slurm": Topic(SlurmSettings, "What each job of `sweep --slurm` asks for, given as `--set slurm.NAME=VALUE`."),
    }


def _method(method: type[Method]) -> Topic:
    small = {f"below {SMALL_IMAGE} px": method.defaults((SMALL_IMAGE - 1, SMALL_IMAGE - 1))}
    return Topic(method.Settings, (method.__doc__ or "").partition("\n")[0], method.defaults((224, 224)), small)


def _changed_defaults() -> Iterator[tuple[str, str]]:
    named = {name: backbone.defaults for name, backbone in BACKBONES.items()}
    named |= {name: {"size": data.size, **data.preparation, **data.defaults} for name, data in BENCHMARKS.items()}
    for name, values in named.items():
        if values:
            yield f"`{name}`", " ".join(f"`{key}={_shown(key, value)}`" for key, value in values.items())


def _shown(name: str, value: Any) -> str:
    if name == "size" and isinstance(value, tuple):
        return format_size(value)
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, tuple | list | dict) and not any(part != {} for part in value):
        return "(empty)"
    return as_written(list(value) if isinstance(value, tuple) else value) or "(empty)"


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) if lines[1:] else ""
