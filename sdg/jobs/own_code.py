"""A user's Python file and the modules of theirs that it imports: finding, hashing, running and copying them."""

import ast
import inspect
import io
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from zipfile import ZipFile, ZipInfo

from sdg.artifacts.files import check_exists, value_digest
from sdg.core.method import Method
from sdg.errors import UserError


@dataclass(frozen=True)
class PythonFile:
    path: Path
    text: bytes

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py"

    @cached_property
    def tree(self) -> ast.Module:
        """Without docstrings. Comments and layout never reach it."""
        try:
            tree = ast.parse(self.text, self.path)
        except SyntaxError as error:
            raise UserError(f"Cannot read {self.path}, line {error.lineno}: {error.msg}.") from None
        for node in ast.walk(tree):
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [each for each in body if not _is_docstring(each)]
        return tree

    def is_current(self) -> bool:
        return self.path.is_file() and self.path.read_bytes() == self.text


@dataclass(frozen=True)
class Code:
    module: ModuleType
    file: PythonFile
    helpers: Mapping[str, PythonFile]  # by module name

    @cached_property
    def digest(self) -> str:
        helpers = {name: ast.unparse(python_file.tree) for name, python_file in self.helpers.items()}
        return value_digest([ast.unparse(self.file.tree), helpers])[:10]

    def files(self) -> dict[str, bytes]:
        """Laid out so that the file finds every helper beside it."""
        files = {self.file.path.name: self.file.text}
        for name, python_file in self.helpers.items():
            files[name.replace(".", "/") + ("/__init__.py" if python_file.is_package else ".py")] = python_file.text
        return files


def archive(folders: Mapping[str, Code]) -> bytes:
    """A zip file with no dates in it."""
    with ZipFile(content := io.BytesIO(), "w") as zipped:
        for folder, code in folders.items():
            for name, text in sorted(code.files().items()):
                zipped.writestr(ZipInfo(f"{folder}/{name}"), text)
    return content.getvalue()


def load_code(where: str) -> Code:
    """Runs a .py file, or a module in the current folder or on Python's path, unless it has run as it now stands."""
    path = _locate(where)
    code = _loaded.get(path)
    if code is None or not all(python_file.is_current() for python_file in (code.file, *code.helpers.values())):
        code = _loaded[path] = _run(PythonFile(path, path.read_bytes()))
    _importer.serve(code.helpers)
    return code


class _Importer:
    """Imports the very bytes that were hashed, however late. Python's own caches can miss an edit."""

    def __init__(self) -> None:
        self.helpers: dict[str, PythonFile] = {}

    def serve(self, helpers: Mapping[str, PythonFile]) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        for name, python_file in sorted(helpers.items()):
            if self.helpers.get(name) is not python_file:
                self.helpers[name] = python_file
                sys.modules.pop(name, None)
                if parent := sys.modules.get(name.rpartition(".")[0]):  # `from parent import name` looks there first
                    vars(parent).pop(name.rpartition(".")[2], None)

    def forget(self) -> None:
        for name in self.helpers:
            sys.modules.pop(name, None)
        self.helpers.clear()

    def find_spec(self, name: str, path: object = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.helpers or target:  # importlib.reload is asked for the file as it is now
            return None
        python_file = self.helpers[name]
        return spec_from_file_location(name, python_file.path, loader=_Loader(name, python_file))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, python_file: PythonFile) -> None:
        super().__init__(name, str(python_file.path))
        self.text = python_file.text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.text, self.path, "exec")


_loaded: dict[Path, Code] = {}
_importer = _Importer()


def _locate(where: str) -> Path:
    if where.endswith(".py"):
        check_exists(Path(where))
        return Path(where).resolve()
    *packages, module = where.split(".")
    spec = PathFinder.find_spec(module, [str(Path(folder, *packages).resolve()) for folder in (".", *sys.path)])
    if spec is None or spec.origin is None:
        raise UserError(f"There is no module '{where}' in this folder or on Python's path. Give FILE.py:CLASS.")
    return Path(spec.origin)


def _run(file: PythonFile) -> Code:
    """Running can show more helpers than reading does, as when a file extends `sys.path`. It then runs again."""
    if str(file.path.parent) not in sys.path:
        sys.path.append(str(file.path.parent))  # for the modules beside it
    _importer.forget()
    invalidate_caches()
    helpers = _helpers(file, {})
    while True:
        _importer.serve(helpers)
        module, before = ModuleType(f"sdg_user_{file.path.stem}"), set(sys.modules)
        module.__file__, sys.modules[module.__name__] = str(file.path), module
        exec(compile(file.text, file.path, "exec"), vars(module))
        imported = {name: _own_file(name, file.path.parent) for name in sys.modules.keys() - before}
        known = {name: python_file.path for name, python_file in helpers.items()}
        found = _helpers(file, known | {name: path for name, path in imported.items() if path} | _bases(module))
        if found.keys() == helpers.keys():
            return Code(module, file, helpers)
        helpers = found


def _helpers(file: PythonFile, known: Mapping[str, Path]) -> dict[str, PythonFile]:
    """Those that are known, and all that they and the file import, in a function or at the top."""
    helpers, waiting = {}, [*known, *_imports("", file)]
    for name in waiting:
        if name not in helpers and (path := known.get(name) or _own_file(name, file.path.parent)):
            helpers[name] = PythonFile(path, path.read_bytes())
            waiting += _imports(name, helpers[name])
    return helpers


def _imports(module: str, python_file: PythonFile) -> Iterator[str]:
    """Every name that may be a module, with its parents."""
    package = module if python_file.is_package else module.rpartition(".")[0]
    for node in ast.walk(python_file.tree):
        names: Iterable[str] = ()
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{parent}.{alias.name}" for alias in node.names]
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[: length + 1]) for length in range(len(parts)))


def _own_file(name: str, folder: Path) -> Path | None:
    """Where a module of the user's own is. None for a library, and for a name that is no module. Nothing is run."""
    top, *rest = name.split(".")
    if top in (*sys.stdlib_module_names, "sdg", "__main__") or top.startswith("sdg_user_"):
        return None
    elsewhere = PathFinder.find_spec(top)
    with suppress(ValueError):  # a module that was made by hand has no spec
        elsewhere = elsewhere or find_spec(top)
    if elsewhere and any(map(_is_installed, elsewhere.submodule_search_locations or [elsewhere.origin or ""])):
        return None
    beside = PathFinder.find_spec(top, [str(folder)])
    spec = beside if beside and beside.origin else elsewhere
    if spec is None:
        return None
    folders = [Path(each, *rest) for each in spec.submodule_search_locations or ()]
    files = [each / "__init__.py" for each in folders]
    files += [each.with_name(f"{each.name}.py") for each in folders] if rest else [Path(spec.origin or "")]
    return next((path for path in files if path.suffix == ".py" and path.is_file()), None)


def _is_installed(location: str) -> bool:
    folder = Path(location).parent
    return folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info"))


def _bases(module: ModuleType) -> dict[str, Path]:
    """The files of the methods that its own build on, which count even if they are installed."""
    methods = [each for each in vars(module).values() if isinstance(each, type) and issubclass(each, Method)]
    names = {base.__module__ for method in methods for base in method.__mro__ if issubclass(base, Method)}
    others = (name for name in names if not name.startswith(("sdg.", "sdg_user_", "__main__")))
    return {name: Path(inspect.getfile(sys.modules[name])) for name in others}


def _is_docstring(statement: Any) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
