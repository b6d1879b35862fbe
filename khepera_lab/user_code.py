"""Loads the Python files that a study names."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from khepera import KheperaError
from khepera.documents import suggestion
from khepera_lab.errors import StudyError
from khepera_lab.shadowing import COMMON_NAMES

_folders: list[str] = []  # that we added to sys.path
_modules: list[str] = []  # that came from them


class UserCode:
    """The user's files for one study, read afresh: an earlier study's may have been edited since.

    A file may import its neighbours. Its folder comes last in the search, and the file itself gets a name of
    its own, so a user's sim.py or analysis.py never stands in for ours.
    """

    def __init__(self) -> None:
        self._loaded: dict[Path, ModuleType] = {}
        self.files: set[Path] = set()  # the named ones, and the neighbours that they import
        while _modules:
            sys.modules.pop(_modules.pop(), None)
        sys.path[:] = [folder for folder in sys.path if folder not in _folders]
        _folders.clear()

    def get(self, file: str, name: str) -> Any:
        path = Path(file)
        if path not in self._loaded:
            self._loaded[path] = self._load(path)
        public = [each for each in vars(self._loaded[path]) if not each.startswith("_")]
        if name not in public:
            raise StudyError(f"{path} does not define '{name}'; {suggestion(name, public)}")
        return getattr(self._loaded[path], name)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn an error that arose in the user's code into a message with its file and line."""
        try:
            yield
        except (KheperaError, StudyError):
            raise
        except Exception as error:
            if not (place := self.place(error)):
                raise
            raise StudyError(f"{place}{type(error).__name__}: {error}{self._name_clash(error)}") from error

    def place(self, error: BaseException) -> str:
        """The last line of the user's that the error passed through, as the start of a message."""
        theirs = [
            each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename) in self.files
        ]
        return f"{theirs[-1].filename}, line {theirs[-1].lineno}: " if theirs else ""

    def _name_clash(self, error: Exception) -> str:
        name = (
            error.name
            if isinstance(error, ImportError)
            else getattr(getattr(error, "obj", None), "__name__", "")
        )
        if name in COMMON_NAMES and any(file.with_name(f"{name}.py").is_file() for file in self.files):
            return f". `import {name}` gives khepera-lab's package: to import your {name}.py, rename it"
        return ""

    def _load(self, path: Path) -> ModuleType:
        if path.suffix != ".py" or not path.is_file():
            raise StudyError(f"there is no Python file {path}")
        module = ModuleType(f"khepera_user_{len(self._loaded)}_{path.stem}")
        module.__file__ = str(path)
        self.files.add(path)
        with self._importing_from(path.parent), self.blamed():
            sys.modules[module.__name__] = module
            try:
                exec(compile(path.read_bytes(), path, "exec"), vars(module))
            except SyntaxError as error:
                raise StudyError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
            except SystemExit as error:  # or the command would end there, perhaps with a status of success
                raise StudyError(f"{self.place(error)}it exits as it is loaded: {error!r}") from None
        return module

    @contextmanager
    def _importing_from(self, folder: Path) -> Iterator[None]:
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
            _folders.append(str(folder))
        invalidate_caches()
        before, setting = set(sys.modules), sys.dont_write_bytecode
        sys.dont_write_bytecode = True  # a .pyc file misses an edit that is made within the second
        try:
            yield
        finally:
            sys.dont_write_bytecode = setting
            for name in set(sys.modules) - before:
                file = Path(getattr(sys.modules[name], "__file__", None) or "")
                top = folder / name.partition(".")[0]
                if file in self.files or file == top.with_suffix(".py") or file.is_relative_to(top):
                    _modules.append(name)
                    self.files.add(file)
