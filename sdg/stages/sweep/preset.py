"""The YAML description of a sweep, and its expansion into the settings of each run."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from sdg.artifacts.store import StrPath
from sdg.errors import UserError, unknown
from sdg.settings import Settings, Several, split_commas
from sdg.stages.config import Values, read_config, read_yaml

PRESETS = Path(__file__).parent.parent / "presets"


class Experiment(Settings):
    sources: str | list[str] = "each"
    """`each` domain alone, `leave-one-out`, or a list in which `a,b` is one run on both."""
    settings: Values = Field(default_factory=dict)
    """Shared by every row, and by the searches where they have the same setting. `config` names a file of them."""
    rows: list[Values] = Field([{}], min_length=1)
    """The settings of each run, starting with its `method`."""
    grid: dict[str, Several[Any]] = Field(default_factory=dict)
    """Each row runs with every combination of these values."""
    search: Values = Field(default_factory=dict)
    """Settings of the searches that rows need."""
    translators: Values = Field(default_factory=dict)
    """Settings of the translators that rows need."""

    @field_validator("settings")
    @classmethod
    def _include_config(cls, values: Values) -> Values:
        own = {name: value for name, value in values.items() if name != "config"}
        return read_config(values["config"]) | own if "config" in values else own

    @model_validator(mode="after")
    def _leave_to_the_sweep(self) -> Self:
        for name, key in {"seed": "seeds", "source": "sources", "dataset": "dataset"}.items():
            if any(name in values for values in (self.settings, self.grid, *self.rows)):
                raise ValueError(f"'{name}' is not a setting of a row. Use the sweep's own key `{key}`")
        return self

    def source_sets(self, domains: Sequence[str]) -> list[list[str]]:
        if self.sources == "each":
            return [[domain] for domain in domains]
        if self.sources == "leave-one-out":
            return [[domain for domain in domains if domain != target] for target in domains]
        return [split_commas(names) for names in ([self.sources] if isinstance(self.sources, str) else self.sources)]

    def runs(self) -> Iterator[Values]:
        for row, choice in product(self.rows, product(*self.grid.values())):
            yield self.settings | row | dict(zip(self.grid, choice, strict=True))


class Preset(Settings):
    description: str = ""
    """One line for `sdg list presets`."""
    dataset: str
    """The data set's name."""
    data: Values = Field(default_factory=dict)
    """Settings of `prepare-data`, such as `size`."""
    seeds: Several[int] = (0,)
    """Each run is repeated with each of these."""
    experiments: list[Experiment] = Field(min_length=1)
    """The runs."""


class Narrowing(Settings):
    """The part of a preset to run. What is empty is left as the preset has it."""

    seeds: Several[int] = ()
    source: Several[str] = ()
    method: Several[str] = ()


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_preset(reference: StrPath) -> Preset:
    path = PRESETS / f"{reference}.yaml" if reference in preset_names() else Path(reference)
    if not path.is_file() and not path.suffix:
        raise unknown("preset", str(reference), preset_names())
    values = read_yaml(path)
    try:
        return Preset.parse(values)
    except UserError as error:
        raise UserError(f"Cannot use {path}: {error}") from None
