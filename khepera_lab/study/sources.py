"""Finds the files that a user's task and learners are made of, and takes a digest of each.

Nothing here looks at live objects. Whatever is in a file counts, apart from comments, docstrings and layout.
"""

import ast
import functools
import hashlib
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

OUR_PACKAGES = "analysis", "khepera", "khepera_jit", "khepera_lab", "learning", "macros", "sim"
# Updating one of these must not strand a study that is half done.
_LIBRARIES = {"gymnasium", "matplotlib", "numba", "numpy", "pandas", "pydantic", "pytest", "scipy", "yaml"}
_NOT_THE_USERS = {*sys.stdlib_module_names, *OUR_PACKAGES, *_LIBRARIES, "__main__"}
_OUR_FOLDERS = [Path(__file__).parents[2] / name for name in OUR_PACKAGES]

_watchers: list[set[Path]] = []


@dataclass
class Survey:
    """The user's own files, and by name the digests of those and of the packages that they import."""

    files: set[Path] = field(default_factory=set)
    digests: dict[str, str] = field(default_factory=dict)


@contextmanager
def watching() -> Iterator[set[Path]]:
    """A set that gains each file that Python opens for reading meanwhile."""
    listen(_tell_watcher)
    _watchers.append(opened := set[Path]())
    try:
        yield opened
    finally:
        _watchers.pop()


def _tell_watcher(path: Path, writing: bool) -> None:
    if _watchers and not writing:
        _watchers[-1].add(path)


@functools.cache
def listen(listener: Callable[[Path, bool], None]) -> None:
    """From now on, tell it of each file that Python opens, and whether for writing."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(file := arguments[0], int):
            with suppress(FileNotFoundError):  # the working folder has been deleted
                listener(Path(os.fsdecode(file)).absolute(), bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))

    sys.addaudithook(hear)


def survey(named: Sequence[Path], opened: Collection[Path]) -> Survey:
    """From the Python files that a study names, follow every import, wherever in a file it stands.

    Of the `opened` files, those count that lie in or below the folder of one of the user's modules.
    """
    found, seen = Survey(), set[Path]()
    waiting = [path.absolute() for path in named]
    while waiting:
        if (path := waiting.pop()).resolve() not in seen:
            seen.add(path.resolve())
            found.files.add(path)
            waiting += _take(path, found)
        if not waiting:
            waiting = [each for each in users_among(opened, found.files) if each.resolve() not in seen]
    return found


def users_among(opened: Iterable[Path], files: Iterable[Path]) -> list[Path]:
    """Those of the opened files that lie in or below the folder of a module among the user's `files`."""
    folders = {each.parent for each in files if each.suffix == ".py"}
    return sorted(each for each in set(map(_source_of, opened)) if _lies_in(each, folders))


def digest_of_file(path: Path) -> str:
    """Of what it holds; empty if it is missing."""
    if not path.is_file():
        return ""
    tree = _parsed(path)
    return _digest([ast.unparse(tree).encode(errors="backslashreplace") if tree else path.read_bytes()])


def _take(path: Path, found: Survey) -> Iterator[Path]:
    """Enter one file's digest, and give the user's files that it imports."""
    tree = _parsed(path)
    alike = found.digests.get(path.name, "").split()  # such as the __init__.py of two packages
    found.digests[path.name] = " ".join(sorted([*alike, digest_of_file(path)]))
    for name, folder in _imports(tree, path) if tree else ():
        for spec in _specs(name, folder):
            if not _is_installed(
                place := Path(spec.origin or next(iter(spec.submodule_search_locations or ())))
            ):
                yield from [place] if spec.origin else []
            elif "." not in spec.name and (label := f"the package {spec.name}") not in found.digests:
                parts = [p for top in spec.submodule_search_locations or () for p in Path(top).rglob("*.py")]
                found.digests[label] = _digest(
                    each.read_bytes() for each in sorted(parts) or [place] if each.is_file()
                )


def _parsed(path: Path) -> ast.Module | None:
    try:
        tree = ast.parse(path.read_bytes()) if path.suffix == ".py" else None
    except SyntaxError, ValueError:  # it fails where it is imported, if it ever is
        return None
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return tree


def _imports(tree: ast.Module, path: Path) -> Iterator[tuple[str, Path | None]]:
    """Each dotted name that may be a module, with the folder that it starts from if it is relative."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from ((each.name, None) for each in names)
            case ast.ImportFrom(module, names, level):
                folder = path.joinpath(*[".."] * level).resolve() if level else None
                yield from ((f"{module or ''}.{each.name}".lstrip("."), folder) for each in names)
            case ast.Call(function, [ast.Constant(str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield name, None


def _specs(name: str, folder: Path | None) -> Iterator[ModuleSpec]:
    """Of the packages on the way to a module, and of the module. Nothing is imported to find them."""
    top, *parts = name.split(".")
    if not top.isidentifier() or (not folder and top in _NOT_THE_USERS):
        return
    spec = PathFinder.find_spec(top, [str(folder)] if folder else None)
    if not spec and not folder and top not in sys.modules:
        spec = find_spec(top)  # an editable install has a finder of its own
    spec = spec or (None if folder else getattr(sys.modules.get(top), "__spec__", None))
    while spec and (spec.has_location or spec.submodule_search_locations):
        yield spec
        within = list(spec.submodule_search_locations or ())
        if not (parts and within) or _is_installed(Path(within[0])):
            return
        spec = _child(parts.pop(0), within)


def _child(name: str, folders: list[str]) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, folders)
    if spec and not spec.origin:  # a folder with no __init__.py, whose path Python would work out anew
        spec.submodule_search_locations = [str(Path(folder, name)) for folder in folders]
    return spec


def _source_of(path: Path) -> Path:
    cached = path.parent.name == "__pycache__" and path.suffix == ".pyc"
    return path.parent.parent / f"{path.name.partition('.')[0]}.py" if cached else path


def _lies_in(path: Path, folders: set[Path]) -> bool:
    below = [path.relative_to(folder).parts for folder in folders if path.is_relative_to(folder)]
    plain = any(
        not any(part.startswith((".", "__pycache__")) and part != ".." for part in each) for each in below
    )
    elsewhere = [*_OUR_FOLDERS, Path(os.__file__).parent]
    ours = path.suffix == ".khepera-jit" or any(
        map(path.is_relative_to, elsewhere)
    )  # compiled code is cached
    return plain and path.is_file() and not _is_installed(path) and not ours


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _digest(contents: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:24]
