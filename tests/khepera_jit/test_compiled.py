import gc
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field

import numba
import numpy as np
import pytest

from khepera_jit import CompileError, NotCached, cached_only, compiled, fields_of, record_of
from khepera_jit.digest import UNSHARED, cache_key

MAIN = """
    import helpers
    from khepera_jit import compiled

    def total(x):
        return helpers.scaled(x) + 1

    function = compiled(total)
    print(function(10), sum(function.dispatcher.stats.cache_hits.values()))
"""


def run(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.py").write_text(textwrap.dedent(text))
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-B", "main.py"]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=True
    ).stdout.split()


@pytest.mark.slow
def test_the_cache_serves_unchanged_code_and_never_a_callee_that_was_edited(tmp_path):
    assert run(tmp_path, main=MAIN, helpers="K = 2\ndef scaled(x): return K * x") == ["21", "0"]
    assert run(tmp_path) == ["21", "1"]
    assert run(tmp_path, helpers="K = 3\ndef scaled(x): return K * x") == ["31", "0"]


@pytest.mark.slow
def test_the_cache_follows_an_edit_behind_a_lazy_import(tmp_path):
    main = MAIN.replace("import helpers", "lazy import helpers")
    helpers = "lazy from constants import K\ndef scaled(x): return K * x"
    assert run(tmp_path, main=main, helpers=helpers, constants="K = 2") == ["21", "0"]
    assert run(tmp_path) == ["21", "1"]
    assert run(tmp_path, constants="K = 3") == ["31", "0"]


@pytest.mark.slow
def test_a_module_of_a_package_can_be_imported_lazily(tmp_path):
    (tmp_path / "kit").mkdir()
    main = MAIN.replace("import helpers", "lazy import kit.helpers").replace("helpers.sc", "kit.helpers.sc")
    assert run(tmp_path, main=main, **{"kit/helpers": "def scaled(x): return 2 * x"}) == ["21", "0"]


@pytest.mark.slow
def test_a_damaged_cache_is_mended(tmp_path):
    run(tmp_path, main=MAIN, helpers="def scaled(x): return x")
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert [run(tmp_path), run(tmp_path)] == [["11", "0"], ["11", "1"]]


def adding(amount):
    def inner(x):
        return x + amount

    return lambda x: inner(x)


def test_closures_that_share_their_code_do_not_share_their_machine_code():
    assert [compiled(adding(amount))(1) for amount in (1, 2)] == [2, 3]


def test_an_index_past_the_end_raises():
    with pytest.raises(IndexError):
        compiled(lambda values: values[3])(np.zeros(3))


def untypable(x):
    return textwrap.dedent(x)


def test_what_cannot_be_compiled_is_named_by_its_line_even_in_a_callee():
    with pytest.raises(CompileError, match=f"test_compiled.py, line {untypable.__code__.co_firstlineno + 1}"):
        compiled(lambda x: untypable(x)).prepared(1)


@pytest.mark.parametrize(
    "source",
    [
        "import contextlib\ndef f(x):\n    with contextlib.nullcontext(): return x",
        "lazy from nowhere import g\ndef f(x):\n    return g(x)",
    ],
)
def test_a_with_statement_and_a_lazy_import_that_fails_are_named_by_their_line(source):
    with pytest.raises(CompileError, match="line 3"):
        compiled(defined(source)).prepared(1)


@dataclass
class Part:
    x: float = 0


@dataclass
class Whole:
    name: str = "left out"
    count: int = 2
    parts: list[Part] = field(default_factory=lambda: [Part(), Part(1)])


def shift(whole):
    for index in range(whole.count):
        whole.parts[index].x += 0.5


def test_one_function_works_on_a_dataclass_on_its_record_and_on_the_view_of_that():
    whole, record = Whole(), record_of(Whole())
    shift(whole)
    shift(whole)
    shift(fields_of(record))
    compiled(shift, records=1)(record)
    assert [part.x for part in whole.parts] == record["parts"]["x"][0].tolist() == [1, 2]


def defined(source):
    scope = {"__name__": "theirs"}
    exec(source, scope)
    return scope["f"]


@pytest.mark.parametrize(
    "source",
    [
        "K = {}\ndef g(): return K\ndef f(): return g()",
        "def g(k={}): return k\ndef f(): return g()",
        "import numpy as np\nA = np.zeros(5000)\nA[2500] = {}\ndef f(): return A[2500]",
        "import numpy as np\nD = np.dtype('i{}')\ndef f(): return np.ones(1, D).itemsize",
        "from typing import NamedTuple\nclass T(NamedTuple): k: int = {}\ndef f(): return T().k",
        "from typing import NamedTuple\nclass T(NamedTuple): k: int\nt = (T({}),)\ndef f(): return t[0].k",
        "import enum\nclass E(enum.IntEnum): A = {}\ndef f(): return E.A.value",
        "class K:\n    @staticmethod\n    def _g(): return {}\ng = K._g\ndef f(): return g()",
        "import types\nm = types.ModuleType('mine')\nm.K = {}\ndef f(): return m.K",
        "import types\nm = types.ModuleType('trace')\nm.K = {}\ndef f(): return m.K",  # a library's name
        "import types\nm = types.ModuleType('mine')\nm.g = lambda: {}\ndef f(): return [m.g() for _ in 'a']",
        "K = {}\ndef f():\n    def g(x: int) -> int: return x[K:]\n    return g",
        "def f(x): return x[{}:]",
        "import numba\ng = numba.njit(lambda: {})\ndef f(): return g()",
    ],
)
def test_the_key_follows_all_that_numba_freezes_into_code(source):
    one, again, two = (cache_key(defined(source.format(k))) for k in (1, 1, 2))
    assert one == again != two
    assert UNSHARED not in one


@pytest.mark.parametrize("thing", ["[1]", "{1: 2}", "collections.deque()", "type('K', (), {})", "object()"])
def test_code_that_reaches_what_the_key_cannot_describe_is_never_shared(thing):
    source = f"import collections\nK = {thing}\ndef f(): return K"
    assert cache_key(defined(source)) != cache_key(defined(source))
    assert cache_key(defined(source)).endswith(UNSHARED)


@pytest.mark.slow
def test_what_was_taught_to_numba_is_not_served_from_the_cache_once_edited(tmp_path):
    helpers = """
        from numba import extending, types
        extending.overload_method(types.Integer, "scaled")(lambda x: lambda x: {} * x)
        def scaled(x): return x.scaled()
    """
    assert [run(tmp_path, main=MAIN, helpers=helpers.format(k))[0] for k in (2, 3)] == ["21", "31"]


def test_functions_of_one_name_in_math_and_numpy_do_not_share_their_machine_code():
    source = "from {} import floor\ndef f(x): return floor(x)"
    results = [compiled(defined(source.format(name)))(1.5) for name in ("math", "numpy")]
    assert [type(result) for result in results] == [int, float]


def test_a_caller_of_linked_code_follows_an_edit_to_it():
    def through(amount):
        def put(part):
            part.x = amount

        linked = compiled(put, records=1).linked(record := record_of(Part()))
        compiled(lambda part: linked(part), records=1)(record)
        return record["x"][0]

    assert [through(amount) for amount in (1, 2)] == [1, 2]


@pytest.mark.slow
def test_a_caller_that_was_cached_with_a_hollow_link_runs_the_real_code(tmp_path):
    main = """
        import numpy as np
        from khepera_jit import cached_only, compiled

        def put(cell):
            cell.x = 7

        cell = np.zeros(1, [("x", float)])
        linked = compiled(put, records=1).linked(cell, hollow={0})
        caller = compiled(lambda cell: linked(cell), records=1)
        if {0}:
            caller.prepared(cell)
        else:
            with cached_only():
                caller(cell)
        print(cell["x"][0])
    """
    assert [run(tmp_path, main=main.format(hollow)) for hollow in (True, False)] == [["0.0"], ["7.0"]]


def test_what_was_refused_for_not_being_cached_compiles_afterwards(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    function = compiled(adding(72))
    with pytest.raises(NotCached), cached_only():
        function.prepared(1)
    assert function(1) == 73


def test_numba_and_the_garbage_collector_are_left_as_they_were_even_by_a_failure():
    before = dict(vars(numba.types.Record))
    with pytest.raises(CompileError):
        compiled(lambda x: untypable(x + 1)).prepared(1)
    assert gc.isenabled()
    assert vars(numba.types.Record) == before


def test_recursion_and_printing_work_in_inner_functions(capsys):
    source = """
        def even(n): return True if n == 0 else odd(n - 1)
        def odd(n): return False if n == 0 else even(n - 1)
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        def f(n): print("got", n); return even(n), fib(n)
    """
    assert compiled(defined(textwrap.dedent(source)))(10) == (True, 55)
    assert capsys.readouterr().out == "got 10\n"


@pytest.mark.slow
def test_functions_that_call_each_other_run_at_the_second_start_too(tmp_path):
    helpers = """
        def scaled(n): return 0 if n == 0 else 1 + other(n - 1)
        def other(n): return 0 if n == 0 else 2 + scaled(n - 1)
    """
    assert [run(tmp_path, main=MAIN, helpers=helpers)[0] for _ in range(2)] == ["16", "16"]


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert compiled(adding(71))(1) == 72
    assert "Set NUMBA_CACHE_DIR" in caplog.text
