"""Finding a method by name: a built-in one, or `my_module:MyMethod` from a user's own file."""

import hashlib
import inspect
import sys
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from sdg.artifacts.files import file_digest
from sdg.core.method import Method
from sdg.core.methods import find_method
from sdg.errors import UserError, unknown


@dataclass(frozen=True)
class NamedMethod:
    name: str  # without any folder, so that ids do not depend on where the file lies
    method: type[Method]
    revision: int | str
    path: str | None = None  # a user's method as FILE:CLASS


def load_method(reference: str) -> NamedMethod:
    if ":" not in reference:
        method = find_method(reference)
        return NamedMethod(reference, method, method.revision)
    where, _, name = reference.rpartition(":")
    path = _locate(where)
    source = path.read_bytes()
    members = vars(_execute(path, source))
    methods = {key: value for key, value in members.items() if isinstance(value, type) and issubclass(value, Method)}
    if name not in methods:
        raise unknown(f"method of {path.name}", name, methods)
    # The file stands for its revision, together with the files of any base classes from outside sdg.
    bases = [base for base in methods[name].__mro__ if issubclass(base, Method) and base.__module__[:4] != "sdg."]
    others = [file_digest(file) for base in bases if (file := inspect.getfile(base)) != str(path)]
    digest = hashlib.sha256(source + "".join(others).encode()).hexdigest()[:10]
    return NamedMethod(f"{path.stem}:{name}", methods[name], f"{methods[name].revision}-{digest}", f"{path}:{name}")


def _locate(where: str) -> Path:
    """A .py file, or a module in the current folder or on Python's path."""
    if where.endswith(".py"):
        if not Path(where).is_file():
            raise UserError(f"The method's file {where} does not exist.")
        return Path(where).resolve()
    *packages, module = where.split(".")
    spec = PathFinder.find_spec(module, [str(Path(folder, *packages).resolve()) for folder in (".", *sys.path)])
    if spec is None or spec.origin is None:
        raise UserError(f"There is no module '{where}' in this folder or on Python's path. Give FILE.py:CLASS.")
    return Path(spec.origin)


@cache
def _execute(path: Path, source: bytes) -> ModuleType:
    """Runs the very bytes that are hashed. Python's own caches can miss an edit."""
    module = ModuleType(f"sdg_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    exec(compile(source, path, "exec"), vars(module))
    return module
