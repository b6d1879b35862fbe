"""Loads the Python files that a study names."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from khepera import KheperaError
from khepera.documents import suggestion
from khepera_lab.errors import StudyError
from khepera_lab.shadowing import COMMON_NAMES
from khepera_lab.study import sources


class UserCode:
    """The user's files for one study, read afresh: an earlier study's may have been edited since.

    A file may import its neighbours. Its folder comes last in the search, and the file itself gets a name of
    its own, so a user's sim.py or analysis.py never stands in for ours.
    """

    _current: ClassVar[UserCode | None] = None

    def __init__(self) -> None:
        self._loaded: dict[Path, ModuleType] = {}
        self.files: set[Path] = set()  # the named ones, and what they import or read as they load
        self.digests: dict[str, str] = {}  # of those, and of the installed packages that they import
        self._folders: set[Path] = set()  # of the named ones
        self._surveyed: set[Path] = set()  # those of the files that have a digest
        self._opened: dict[Path, bool] = {}  # by their code, and whether it has ever written to each
        self._read_later: dict[Path, str] = {}
        self._forgotten: set[Path] = set()
        self._added: list[str] = []  # to sys.path
        self._modules: dict[str, ModuleType] = {}

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Note each of the user's files that is imported or read meanwhile, or that a function imports."""
        with self.blamed(), sources.watching() as opened:
            yield
        found = sources.survey(list(self._loaded), opened)
        self.files, self.digests = self.files | found.files, found.digests
        self._surveyed = set(self.files)
        if self.files:
            sources.listen(UserCode._hear)

    def read_in_trials(self) -> dict[str, str]:
        """The digest of each further file of the user's that their code has read, and has not written to.

        A file is named by the way to it from the first Python file, so that they can move together.
        """
        read = [path for path, written in list(self._opened.items()) if not written]
        for path in sources.users_among(set(read) - self._surveyed - set(self._read_later), self.files):
            self._read_later[path] = sources.digest_of_file(path)
        return {
            Path(os.path.relpath(path, self._home)).as_posix(): digest
            for path, digest in list(self._read_later.items())
            if not self._opened.get(path)
        }

    def changed_among(self, digests: dict[str, str]) -> list[str]:
        """The names of the files, from an earlier `read_in_trials`, that now hold something else."""
        return sorted(name for name in digests if sources.digest_of_file(self._home / name) != digests[name])

    @property
    def _home(self) -> Path:
        return next(iter(self._loaded), Path()).parent

    @classmethod
    def _hear(cls, path: Path, writing: bool) -> None:
        callers = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
        if (code := cls._current) and code.files and not set(map(str, list(code.files))).isdisjoint(callers):
            code._opened[path] = writing or code._opened.get(path, False)

    def get(self, file: str, name: str) -> Any:
        """Only while `loading`."""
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
        self._take_over()
        try:
            with self._noting_imports():
                yield
        except KheperaError, StudyError:
            raise
        except Exception as error:
            if not (place := self.place(error)):
                raise
            raise StudyError(f"{place}{type(error).__name__}: {error}{self._name_clash(error)}") from error

    @contextmanager
    def _noting_imports(self) -> Iterator[None]:
        if not self._folders:
            yield
            return
        before, setting = set(sys.modules), sys.dont_write_bytecode
        sys.dont_write_bytecode = True  # a .pyc file misses an edit that is made within the second
        try:
            yield
        finally:
            sys.dont_write_bytecode = setting
            for name in set(sys.modules) - before:
                self._note(name, sys.modules.get(name))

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
        spec = spec_from_file_location(f"khepera_user_{len(self._loaded)}_{path.stem}", path)
        assert spec, "a .py file has one"
        module = module_from_spec(spec)
        self.files.add(path)
        self._folders.add(path.parent)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
            self._added.append(str(path.parent))
        invalidate_caches()
        self._forget(sources.survey([path], ()).files)
        with self.blamed():
            sys.modules[module.__name__] = module
            try:
                exec(compile(path.read_bytes(), path, "exec"), vars(module))
            except SyntaxError as error:
                raise StudyError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
            except SystemExit as error:  # or the command would end there, perhaps with a status of success
                raise StudyError(f"{self.place(error)}it exits as it is loaded: {error!r}") from None
        return module

    def _forget(self, files: set[Path]) -> None:
        """A notebook may hold these modules from before an edit, which the digest would then not describe."""
        stale = {str(file) for file in files - self._forgotten if file.suffix == ".py"}
        self._forgotten |= files
        for name, module in list(sys.modules.items()):
            if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in stale:
                del sys.modules[name]

    def _take_over(self) -> None:
        """Give `import` this study's neighbours: another study's may have the same names."""
        if (other := UserCode._current) is self:
            return
        if other:
            for name in other._modules:
                sys.modules.pop(name, None)
            sys.path[:] = [folder for folder in sys.path if folder not in other._added]
        sys.modules.update(self._modules)
        sys.path.extend(self._added)
        UserCode._current = self

    def _note(self, name: str, module: Any) -> None:
        file = getattr(module, "__file__", None)  # a folder with no __init__.py has none
        place = Path(file or next(iter(getattr(module, "__dict__", {}).get("__path__", ())), ""))
        tops = [folder / name.partition(".")[0] for folder in self._folders]
        if place in self.files or any(
            place == top.with_suffix(".py") or place.is_relative_to(top) for top in tops
        ):
            self._modules[name] = module
            if file:
                self.files.add(place)
