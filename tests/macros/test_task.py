import dataclasses
import enum
import math
from typing import Annotated, NamedTuple

import numpy as np
import pytest

from khepera.tick import DONE
from khepera_jit import fields_of, record_of
from macros import Bins, Macro, Memory, Reward, Task
from macros.states import StateSpace


class Side(enum.Enum):
    LEFT = 7
    NONE = 0
    RIGHT = -7


class State(NamedTuple):
    side: Side
    gap_mm: Annotated[float, Bins(20, 45)]
    fell: bool
    home: bool


def wait(senses, memory):
    return DONE


def points(senses, memory):
    return 1.0


def task(**changes):
    return dataclasses.replace(Task("test", State, wait, [Macro(wait)]), **changes)


def test_each_feature_is_a_digit_of_the_states_number_with_the_first_lowest():
    space = StateSpace(State)
    encode = space.encode
    assert space.size == 36 and encode(State(Side.RIGHT, 30.0, False, True)) == 2 + 3 * 1 + 18
    assert [encode(space.decode(number)) for number in range(36)] == list(range(36))
    assert space.digits(23) == list(np.unravel_index(23, (3, 3, 2, 2), order="F"))


def test_a_feature_may_be_annotated_through_a_type_alias():
    type Gap = Annotated[float, Bins(20, 45)]

    class Aliased(NamedTuple):
        gap_mm: Gap

    assert StateSpace(Aliased).features == StateSpace(State).features[1:2]


@pytest.mark.parametrize("gap_mm", [-5, 19.99, 20, 44.99, 45, math.inf])
def test_a_binned_reading_compares_with_each_edge_as_the_reading_did(gap_mm):
    space = StateSpace(State)
    binned = space.decode(space.encode(State(Side.NONE, gap_mm, False, False))).gap_mm
    assert (binned < 20, binned < 45) == (gap_mm < 20, gap_mm < 45)


@pytest.mark.parametrize("values", [(3, 0, 0, 0), (Side.NONE, math.nan, 0, 0), (Side.NONE, 0, 2, 0)])
def test_a_value_that_a_feature_does_not_have_gets_no_number(values):
    with pytest.raises(ValueError, match="has no such value"):
        StateSpace(State).encode(values)


def test_a_state_is_described_by_its_values():
    assert task().describe(23) == "side is RIGHT, gap_mm is 20 to 45, home"


def test_the_last_feature_is_the_goal_unless_the_task_says_otherwise():
    assert task().endings == (None,) * 18 + ("success",) * 18
    both = task(failure="fell", reward=Reward(points))
    assert [both.endings[state] for state in (0, 9, 18, 27)] == [None, "failure", "success", "failure"]
    assert both.unended(27 + 4) == 4
    assert task(success=None, reward=Reward(points)).endless


def test_a_condition_may_be_any_function_of_the_state():
    near = Macro(points, needs=lambda state: state.gap_mm < 20 and state.side is Side.LEFT)
    assert [state for state, mask in enumerate(task(macros=[Macro(wait), near]).masks) if mask[1]] == [
        0,
        9,
        18,
        27,
    ]


class Huge(NamedTuple):
    a: Annotated[float, Bins(*range(15))]
    b: Annotated[float, Bins(*range(15))]
    c: Annotated[float, Bins(*range(15))]
    d: bool


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"success": None}, "an endless task needs a reward"),
        ({"failure": "fell"}, "failing early would count as a gain"),
        ({"success": "hone"}, "did you mean 'home'"),
        ({"success": "side"}, "side, which is no bool"),
        ({"reward": points}, r"reward must be Reward\(function"),
        ({"state": Huge}, "8,192 states; the limit is 4,096"),
    ],
)
def test_a_task_that_cannot_work_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        task(**changes)


@pytest.mark.parametrize("edges", [(), (2, 1), (1, 1), (math.nan,), (1, math.inf)])
def test_bins_need_edges_that_rise(edges):
    with pytest.raises(ValueError, match="edges that rise"):
        Bins(*edges)


@dataclasses.dataclass
class Tallies(Memory):
    laps: int = 0
    seen: bool = False


@pytest.mark.parametrize("memory", [Tallies(), fields_of(record_of(Tallies()))], ids=["robot", "simulator"])
def test_a_number_takes_the_type_of_its_field(memory):
    memory.laps, memory.seen, memory.goal = -2.7, 5, np.int64(3)
    assert [repr(each) for each in (memory.laps, memory.seen, memory.goal)] == ["-2", "True", "3.0"]


def test_a_memory_whose_class_is_no_dataclass_is_refused():
    class Forgetful(Memory):
        laps: int = 0

    with pytest.raises(ValueError, match=r"Forgetful\.laps is no field"):
        task(memory=Forgetful())
