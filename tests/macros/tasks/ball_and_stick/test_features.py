import copy

import pytest

from khepera.calibration import Calibration
from khepera.control.schedule import BASE, absorb, begin
from khepera.tick import GRIPPER, HALF_IMAGE, twist_deg
from macros import BALL_AND_STICK
from macros.tasks.ball_and_stick.features import Features, Tracker, perceive

NOTHING = Features(*[False] * 6)


class Readings:
    """The filter, fed by hand."""

    def __init__(self):
        self.schedule, self.senses = begin(Calibration.nominal())
        self.memory = Tracker()
        self.senses.proximity[:], self.senses.image[:], self.senses.jaws_closing = 64, 240, True
        self.schedule.arm = Calibration.nominal().arm_carrying

    def tick(self, count=1, pulses=0):
        for _ in range(count):
            self.schedule.elapsed_ns += 25_000_000
            self.schedule.left_count += pulses
            self.schedule.right_count += pulses
            absorb(self.schedule, self.senses, BASE | GRIPPER | HALF_IMAGE)
            features = perceive(self.senses, self.memory)
        return features

    def show(self, what, on):
        if what == "object_near":
            self.senses.proximity[2] = 500 if on else 64
        elif what == "stick_seen":
            self.senses.image[30:34] = 60 if on else 240
        else:
            self.schedule.jaws, self.schedule.presence = 130 * on, 255 * on


@pytest.mark.parametrize("what", ["object_near", "stick_seen", "ball_held"])
@pytest.mark.parametrize("on", [False, True])
def test_one_wrong_reading_flips_no_feature_and_a_lasting_one_does(what, on):
    readings = Readings()
    readings.show(what, on)
    assert readings.tick(10) == NOTHING._replace(**{what: on})
    readings.show(what, not on)
    assert readings.tick() == NOTHING._replace(**{what: on})
    lasting = copy.deepcopy(readings)
    readings.show(what, on)
    assert readings.tick() == NOTHING._replace(**{what: on})
    assert lasting.tick(7) == NOTHING._replace(**{what: not on})


def test_daylight_is_not_taken_for_an_object_and_hides_none():
    readings = Readings()
    for counts in range(120):  # over half a minute
        readings.senses.proximity[:] = 64 + counts
        assert readings.tick(10) == NOTHING
    readings.senses.proximity[2] += 100
    assert readings.tick(3).object_near


@pytest.mark.parametrize(("pulses", "stuck"), [(25, False), (5, True)])
def test_wheels_that_turn_too_slowly_are_stuck(pulses, stuck):
    readings = Readings()
    readings.schedule.left = readings.schedule.right = 10  # 25 pulses a tick
    assert readings.tick(60, pulses).stuck == stuck


def test_wheels_that_spin_freely_against_a_wall_are_stuck():
    readings = Readings()
    readings.schedule.left = readings.schedule.right = 10
    readings.senses.forward_mm_s, readings.senses.proximity[2] = 80, 1020
    assert readings.tick(60, 25).stuck


def test_a_turn_that_leaves_the_view_as_it_was_is_stuck_and_twists_nothing():
    readings = Readings()
    readings.senses.proximity[0] = 400
    readings.schedule.left, readings.schedule.right = -10, 10
    for _ in range(100):
        readings.schedule.left_count -= 25
        readings.schedule.right_count += 25
        features = readings.tick()
    assert features.stuck and readings.senses.heading_deg > 400 and abs(twist_deg(readings.senses)) < 30


@pytest.mark.parametrize("jump", [90_000, -(2**32)], ids=["a reboot", "wrapping"])
def test_a_jump_in_the_counters_is_no_travel(jump):
    readings = Readings()
    readings.tick(10, 25)
    readings.schedule.left_count += jump
    readings.tick(10, 25)
    assert readings.senses.travel_mm == pytest.approx(40, abs=6.1) and readings.senses.heading_deg == 0


def test_dropping_the_ball_is_no_goal():
    readings = Readings()
    readings.senses.image[24:40] = 60
    readings.show("ball_held", True)
    assert readings.tick(10) == NOTHING._replace(stick_seen=True, stick_near=True, ball_held=True)
    readings.senses.arm_up = False
    dropped = copy.deepcopy(readings)
    dropped.show("ball_held", False)
    dropped.tick(3)
    for each in readings, dropped:
        each.senses.forward_mm_s = 100
        each.tick(20, 25)
        each.show("ball_held", False)
        each.senses.forward_mm_s = -100
    assert readings.tick(15, -25).stick_hit and not dropped.tick(15, -25).stick_hit


def test_the_handcrafted_policy_picks_an_allowed_macro_in_every_state_that_can_occur():
    for state in range(BALL_AND_STICK.states):
        assert BALL_AND_STICK.mask(state)[BALL_AND_STICK.handcrafted_action(state)]


def test_a_misspelt_threshold_is_refused_with_the_right_spelling():
    with pytest.raises(ValueError, match="did you mean 'stick_near_mm'"):
        BALL_AND_STICK.tuned(stik_near_mm=100)
