import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field

import numpy as np
import pytest

from khepera_jit import CompileError, compiled, fields_of, fingerprint, record_of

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


def test_the_cache_serves_unchanged_code_and_never_a_callee_that_was_edited(tmp_path):
    assert run(tmp_path, main=MAIN, helpers="K = 2\ndef scaled(x): return K * x") == ["21", "0"]
    assert run(tmp_path) == ["21", "1"]
    assert run(tmp_path, helpers="K = 3\ndef scaled(x): return K * x") == ["31", "0"]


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


def defined(folder, name, source):
    path = folder / f"{name}.py"
    path.write_text(source)
    scope = {"__name__": "theirs"}
    exec(compile(source, path, "exec"), scope)
    return scope["f"]


def test_a_fingerprint_follows_code_and_constants_but_not_comments(tmp_path):
    sources = (
        "K = 1\ndef g(): return K\ndef f(): return g()",
        'K = 1\n\ndef g():\n    "Why."\n    return K  # and why not\ndef f(): return g()',
        "K = 2\ndef g(): return K\ndef f(): return g()",
        "K = 1\ndef g(): return -K\ndef f(): return g()",
    )
    plain, commented, *changed = (fingerprint(defined(tmp_path, i, text)) for i, text in enumerate(sources))
    assert plain == commented
    assert len({plain, *changed}) == 3


@pytest.mark.parametrize(
    "source",
    [
        "import types\nC = types.SimpleNamespace(k={})\nC.itself = C\ndef f(): return C.k",
        "class K: pass\nC = K()\nC.k = {}\ndef f(): return C.k",
        "class K: k = {}\nC = K()\ndef f(): return C.k",
        "class K: _k = {}\ndef f(): return K._k",
        "class K:\n    def g(self): return {}\ng = K().g\ndef f(): return g()",
        "R = range({})\ndef f(): return len(R)",
        "S = slice({})\ndef f(a): return a[S]",
    ],
)
def test_a_fingerprint_follows_a_setting_kept_in_an_object(tmp_path, source):
    one, again, two = (fingerprint(defined(tmp_path, i, source.format(k))) for i, k in enumerate((1, 1, 2)))
    assert one == again != two


def test_functions_of_one_name_in_math_and_numpy_do_not_share_their_machine_code(tmp_path):
    source = "from {} import floor\ndef f(x): return floor(x)"
    results = [compiled(defined(tmp_path, name, source.format(name)))(1.5) for name in ("math", "numpy")]
    assert [type(result) for result in results] == [int, float]
