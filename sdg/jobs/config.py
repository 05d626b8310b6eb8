"""Settings as users write them: YAML files and key=value pairs, kept as text until a schema reads them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from sdg.artifacts.manifest import MANIFEST, Manifest
from sdg.artifacts.store import StrPath
from sdg.errors import UserError
from sdg.settings import is_code

Values = dict[str, Any]

SHIPPED = Path(__file__).with_name("configs")
REPLAYED = "--config"  # the key of the manifest that values came from, which no setting can have as its name


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so `1e-3`, `no` and `010` mean what their settings say, and refuses repeats."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _refuse_repeats(str(key.value) for key, _ in node.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Values:
    try:
        content = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        lines = sorted({mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark})
        where = f"{path} (line {' to '.join(map(str, lines))})"
        advice = "Write one `name: value` per line, with plain spaces."
        raise UserError(f"Cannot use {where} as YAML: {error.problem}. {advice}") from None
    except (yaml.YAMLError, UserError) as error:
        raise UserError(f"Cannot use {path}: {error}") from None
    if not isinstance(content, dict | None):
        raise UserError(f"{path} should hold one `name: value` pair per line.")
    return content or {}


def read_config(path: StrPath) -> Values:
    """The settings in a YAML file, or in a shipped one by its name. A manifest gives those that remake its artifact."""
    path = {file.stem: file for file in SHIPPED.iterdir()}.get(str(path).lower(), path)
    content = read_yaml(Path(path))
    if Path(path).name != MANIFEST and "recipe" not in content:
        return content
    manifest = Manifest.read(Path(path))
    return values_of(manifest) | {REPLAYED: manifest}


def values_of(manifest: Manifest) -> Values:
    return manifest.recipe.settings | manifest.recipe.inputs | manifest.record.get("paths", {})


def gather(config: StrPath | None, assignments: Iterable[str], **flags: Any) -> Values:
    """The file's settings, overridden by `--set` pairs and by the named flags that were given."""
    pairs = [(name, value) for name, value in flags.items() if value is not None]
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes name=value, not '{assignment}'.")
        pairs.append((name.strip().replace("-", "_"), value.strip()))
    _refuse_repeats(name for name, _ in pairs)
    from_file, given = read_config(config) if config else {}, dict(pairs)
    if unnamed := [f"--{name} {value}" for name, value in code_in(from_file).items() if name not in given]:
        raise UserError(f"{config} names Python code, which runs only if you name it too. Add {' '.join(unnamed)}")
    return from_file | given


def code_in(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(values[name]) for name in ("method", "backbone") if is_code(str(values.get(name)))}


def _refuse_repeats(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise UserError(f"The setting '{name}' is given twice. Keep one.")
        seen.add(name)
