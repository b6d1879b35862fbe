"""The `khepera_sim` fixture. Pytest loads this file in every project, so it imports nothing until used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from khepera_lab.shadowing import our_packages

if TYPE_CHECKING:  # pytest looks at each name of a plug-in, which would carry out a lazy import
    from sim.bench import Bench


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "khepera_sim(arena, body, seed, baud, faults, gripper, camera, engine): set it up"
    )


@pytest.fixture
def khepera_sim(request: pytest.FixtureRequest) -> Iterator[Bench]:
    """An emulated Khepera in its arena: `.connect()` in process, or `.serve()` it on a port."""
    marks = list(request.node.iter_markers("khepera_sim"))[::-1]  # the test's own mark wins
    if any(mark.args for mark in marks):
        raise TypeError("the khepera_sim mark takes its settings by name, as in khepera_sim(baud=9600)")
    with our_packages():
        from sim.bench import Bench

        bench = Bench(**{name: value for mark in marks for name, value in mark.kwargs.items()})
    with bench:
        yield bench
