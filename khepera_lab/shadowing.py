"""Our packages have common names, and a user's own sim.py or analysis.py may come first on the path."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

COMMON_NAMES = "analysis", "learning", "macros", "sim"
_ROOT = Path(__file__).parent.parent


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(_ROOT)]) if name in COMMON_NAMES else None


@contextmanager
def our_packages() -> Iterator[None]:
    """Within it, those names mean our packages. Afterwards they mean what they did before."""
    shadowed = [name for name in COMMON_NAMES if _is_shadowed(name)]
    theirs = {name: sys.modules.pop(name) for name in shadowed if name in sys.modules}
    sys.meta_path.insert(0, finder := _Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in shadowed:
            sys.modules.pop(name, None)
        sys.modules.update(theirs)


def _is_shadowed(name: str) -> bool:
    spec = sys.modules[name].__spec__ if name in sys.modules else PathFinder.find_spec(name)
    return spec is not None and spec.origin != str(_ROOT / name / "__init__.py")
