"""The motors and their counters: speeds, position moves, odometry and the leash."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from khepera import protocol, units
from khepera.clock import NS_PER_S
from khepera.errors import KheperaError, NoReply, OutOfRange, Stalled
from khepera.odometry import Pose, within_reach
from khepera.protocol import Operation, rounded
from khepera.safety.hooks import note_driver
from khepera.transport.line import Line
from khepera.waiting import STILL_TURNING, approach, stop_surely

type Pair = tuple[int, int]

LEASH_S = 0.4  # a target lasts this long at full speed; callers renew it four times a second
MOVE_SPEED_MM_S = 80.0
_LEASH_ACCELERATION = 255  # the most that a profile takes, so that the leash feels like a speed command
_DEFAULT_PROFILE = (units.PROFILE_SPEED, units.PROFILE_ACCELERATION) * 2
_ARRIVED_PULSES = 2
_SHORT_PULSES = 12  # about 1 mm: a controller that settles this far off has not stalled
_READINGS_TO_AGREE = 6


class MotorStatus(NamedTuple):
    """One motor controller's state. `error` is how far the wheel is from its speed or its target."""

    on_target: int
    mode: int  # sources disagree on which value means speed and which position
    error: int


class Wheels:
    """Left comes before right, and positive is forward. Plain names use the protocol's units.

    Amounts are rounded to the nearest that the robot takes. One out of range raises OutOfRange, and nothing
    is sent.
    """

    def __init__(self, line: Line, mm_per_pulse: float, wheel_base_mm: float) -> None:
        self.mm_per_pulse = mm_per_pulse
        self.wheel_base_mm = wheel_base_mm
        self.leash = False
        self._line = line
        self._moving = False
        self._top_speed = 0
        self._forget()

    def _forget(self) -> None:
        self._profile: tuple[int, ...] = _DEFAULT_PROFILE
        self._profile_sent: tuple[int, ...] | None = None
        self._offsets: Pair = (0, 0)  # what the robot's own counters held when we last zeroed them
        self._trusted: tuple[Pair, int] | None = None  # counters, and when they were read
        self._pose = Pose()

    def _set_origin(self) -> None:
        with suppress(NoReply):  # if the robot is still rolling, say; the next reading is then the origin
            self._trusted_counters()

    def set_speed(self, left: float, right: float) -> None:
        """In pulses per 10 ms, about 8 mm/s, up to ±127. Off the leash, the robot keeps it for ever."""
        left, right = rounded(left), rounded(right)
        protocol.encode_request(protocol.SET_SPEED, left, right)  # refuses bad speeds on the leash too
        if left == right == 0:
            self.stop()
        elif self.leash:
            self._renew_leash(left, right)
        else:
            self._drive(protocol.SET_SPEED, left, right, speed=max(abs(left), abs(right)))

    def set_speed_mm_s(self, left_mm_s: float, right_mm_s: float) -> None:
        """Like `set_speed`, in mm/s. The robot's speeds come in steps of about 8 mm/s."""
        self.set_speed(self._speed(left_mm_s), self._speed(right_mm_s))

    def stop(self, *, wait: bool = False) -> None:
        """Stop the wheels.

        A garbled stop can be a valid speed, so `wait` repeats it until the wheels are seen still, and raises
        Stalled if they never are.
        """
        if not wait:
            self._line.request(protocol.SET_SPEED, 0, 0)
        elif not stop_surely(self._line):
            raise Stalled(STILL_TURNING)
        self._moving = False
        note_driver(self._line, driving=False)

    def set_pwm(self, left: float, right: float) -> None:
        """Motor power, up to ±255, with no speed control and no leash."""
        self._drive(protocol.SET_PWM, rounded(left), rounded(right), speed=units.MAX_SPEED)

    def speeds(self) -> Pair:
        """As measured, in pulses per 10 ms."""
        left, right = self._line.request(protocol.SPEEDS)
        return left, right

    def speeds_mm_s(self) -> tuple[float, float]:
        """As measured, in mm/s."""
        left, right = (each * units.PULSES_PER_S_PER_SPEED * self.mm_per_pulse for each in self.speeds())
        return left, right

    def status(self) -> tuple[MotorStatus, MotorStatus]:
        """The state of the left and the right motor controller."""
        values = self._line.request(protocol.STATUS)
        return MotorStatus(*values[:3]), MotorStatus(*values[3:])

    def set_speed_pid(self, kp: int = 3800, ki: int = 800, kd: int = 100) -> None:
        """The gains of speed control. The defaults are the robot's own."""
        self._line.request(protocol.SET_SPEED_PID, kp, ki, kd)

    def set_position_pid(self, kp: int = 3000, ki: int = 20, kd: int = 4000) -> None:
        """The gains of position control. The defaults are the robot's own."""
        self._line.request(protocol.SET_POSITION_PID, kp, ki, kd)

    def counters(self) -> Pair:
        """In pulses, as signed 32-bit numbers that wrap. They carry on across a reboot."""
        left, right = self._line.request(protocol.COUNTERS)
        return units.wrapped(left + self._offsets[0]), units.wrapped(right + self._offsets[1])

    def set_counters(self, left: float, right: float) -> None:
        """Overwrite the counters, in pulses. The pose stays as it is."""
        left, right = rounded(left), rounded(right)
        protocol.encode_request(protocol.SET_COUNTERS, left, right)
        if self._trusted:
            self.pose()  # the travel so far would be lost
        self._line.request(protocol.SET_COUNTERS, left, right)
        self._offsets = (0, 0)
        if self._trusted:
            self._trusted = (left, right), self._line.clock.now_ns()

    def pose(self) -> Pose:
        """Odometry since connecting, or since `set_pose`.

        The way since the last call or move is taken to be one arc, so call it at least at each change of
        speed. Raises NoReply if the counters make no sense.
        """
        self._trusted_counters()
        return self._pose

    def set_pose(self, x_mm: float = 0.0, y_mm: float = 0.0, heading_deg: float = 0.0) -> None:
        """Say where the robot is now. Odometry carries on from there."""
        self._trusted_counters()
        self._pose = Pose(x_mm, y_mm, heading_deg)

    def set_profile(
        self, left_speed: float, left_acceleration: float, right_speed: float, right_acceleration: float
    ) -> None:
        """How `move_to` moves. Speeds are as for `set_speed`; a unit of acceleration is 3.125 mm/s²."""
        profile = tuple(map(rounded, (left_speed, left_acceleration, right_speed, right_acceleration)))
        self._send_profile(profile)
        self._profile = profile

    def move_to(self, left: float, right: float, *, wait: bool = False) -> None:
        """Drive until the counters hold these values, in pulses. Waiting raises Stalled if blocked."""
        left, right = rounded(left), rounded(right)
        protocol.encode_request(protocol.MOVE_TO, left, right)
        if wait:
            self._go(self._trusted_counters(), (left, right), self._profile)
        else:
            self._aim((left, right), self._profile)

    def move(self, distance_mm: float, speed_mm_s: float = MOVE_SPEED_MM_S) -> None:
        """Drive straight, backwards if negative, and wait until there.

        Raises Stalled after a second without progress. Wheels that slip against a wall count as progress.
        """
        self._travel(distance_mm, distance_mm, speed_mm_s)

    def turn(self, angle_deg: float, speed_mm_s: float = MOVE_SPEED_MM_S) -> None:
        """Turn on the spot, to the left if positive, and wait until there. Raises Stalled if blocked."""
        arc_mm = math.radians(angle_deg) * self.wheel_base_mm / 2
        self._travel(-arc_mm, arc_mm, speed_mm_s)

    def _speed(self, mm_s: float) -> int:
        unit_mm_s = self.mm_per_pulse * units.PULSES_PER_S_PER_SPEED
        if not abs(mm_s) <= units.MAX_SPEED * unit_mm_s:
            raise OutOfRange(f"a speed must be within ±{units.MAX_SPEED * unit_mm_s:.0f} mm/s, not {mm_s}")
        return round(mm_s / unit_mm_s)

    def _drive(self, operation: Operation, left: int, right: int, speed: int) -> None:
        self._moving, self._top_speed = True, max(self._top_speed, speed)
        note_driver(self._line, driving=True)
        self._line.request(operation, left, right)

    def _send_profile(self, profile: tuple[int, ...]) -> None:
        self._profile_sent = None
        self._line.request(protocol.SET_PROFILE, *profile)
        self._profile_sent = profile

    def _aim(self, target: Pair, profile: tuple[int, ...]) -> None:
        if max(map(abs, _difference(target, self._offsets))) > units.MAX_TARGET:
            self._zero_own_counters()  # targets end at 670 m, which is a few hours' driving
        if profile != self._profile_sent:
            self._send_profile(profile)
        self._drive(protocol.MOVE_TO, *_difference(target, self._offsets), speed=max(profile[::2]))

    def _zero_own_counters(self) -> None:
        self.stop()  # what new counters do to a move under way is unknown
        counters = self._trusted_counters()
        self._line.request(protocol.SET_COUNTERS, 0, 0)
        self._offsets = counters

    def _renew_leash(self, left: int, right: int) -> None:
        here = self._trusted_counters()
        profile = (max(abs(left), 1), _LEASH_ACCELERATION, max(abs(right), 1), _LEASH_ACCELERATION)
        self._aim((here[0] + _leash_pulses(left), here[1] + _leash_pulses(right)), profile)

    def _travel(self, left_mm: float, right_mm: float, speed_mm_s: float) -> None:
        farthest_mm = units.MAX_TARGET * self.mm_per_pulse
        if not abs(right_mm) < farthest_mm:
            raise OutOfRange(f"a wheel can travel up to {farthest_mm:.0f} mm in one move, not {right_mm}")
        if not speed_mm_s > 0:
            raise OutOfRange(f"the speed of a move must be positive, not {speed_mm_s}")
        profile = (max(self._speed(speed_mm_s), 1), units.PROFILE_ACCELERATION) * 2
        left, right = start = self._trusted_counters()
        target = (left + round(left_mm / self.mm_per_pulse), right + round(right_mm / self.mm_per_pulse))
        self._go(start, target, profile)

    def _go(self, start: Pair, target: Pair, profile: tuple[int, ...]) -> None:
        faults = -1

        def gap() -> int:
            nonlocal faults
            if faults != self._line.faults:  # at first, and after a fault, which may have ended the move
                faults = self._line.faults
                self._aim(target, profile)
            return _distance(target, self._trusted_counters())

        with self._stopping_on_error():
            left = approach(self._line.clock, gap, _ARRIVED_PULSES)
        self.stop()
        if left > _SHORT_PULSES:
            raise Stalled(
                f"the robot stopped {left * self.mm_per_pulse:.0f} mm from the end of a move of "
                f"{_distance(target, start) * self.mm_per_pulse:.0f} mm. Check for obstacles and the cable."
            )

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            if not self._line.failed:  # a line that gives up has sent its own stop
                with suppress(KheperaError):
                    self.stop()
            raise

    def _trusted_counters(self) -> Pair:
        """Counters that the wheels can have reached: one wrong digit must not become a far target."""
        witnesses = [self._trusted] if self._trusted else []
        for _ in range(_READINGS_TO_AGREE):
            asked_ns, counters = self._line.clock.now_ns(), self.counters()
            if any(self._within_reach(counters, *witness) for witness in witnesses):
                self._reckon(counters, asked_ns)
                return counters
            witnesses.append((counters, asked_ns))
        raise NoReply("the wheel counters jump about from one reading to the next. Check the cable.")

    def _within_reach(self, counters: Pair, earlier: Pair, earlier_ns: int) -> bool:
        seconds = (self._line.clock.now_ns() - earlier_ns) / NS_PER_S
        return within_reach(*_difference(counters, earlier), self._top_speed, seconds)

    def _reckon(self, counters: Pair, time_ns: int) -> None:
        if self._trusted:
            left_mm, right_mm = (each * self.mm_per_pulse for each in _difference(counters, self._trusted[0]))
            self._pose = self._pose.after(left_mm, right_mm, self.wheel_base_mm)
        self._trusted = counters, time_ns


def _difference(later: Pair, earlier: Pair) -> Pair:
    return units.wrapped(later[0] - earlier[0]), units.wrapped(later[1] - earlier[1])


def _distance(one: Pair, other: Pair) -> int:
    return max(map(abs, _difference(one, other)))


def _leash_pulses(speed: int) -> int:
    """How far ahead a target must be for a wheel to keep its speed for LEASH_S before it brakes."""
    pulses_s = speed * units.PULSES_PER_S_PER_SPEED
    braking_s = abs(pulses_s) / (_LEASH_ACCELERATION * units.PULSES_PER_S2_PER_ACCELERATION)
    return round(pulses_s * (LEASH_S + braking_s / 2))
