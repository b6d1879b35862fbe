"""The serial protocol of the Khepera I and II, for both ends of the line, with no I/O.

A request is a code and its arguments, `T,1,E,180`. Its reply is the code in lower case and its values,
ended by CR LF. The host uses `encode_request` and `decode_reply`, the robot `decode_request` and
`encode_reply`, and each cuts what arrives into lines with a `LineBuffer`.
"""

import math
import operator
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

from khepera import units
from khepera.errors import OutOfRange, ProtocolError

MAX_LINE_BYTES = 512  # the longest reply, a full image, has 263
RESTART = b"restart"
BANNER_WORDS = b"ROM of minirobot KHEPERA"
MALFORMED = b"z,Protocol error\r\n"
NOT_FOUND = b"Command not found\r\n"
REFUSALS = (MALFORMED[:2], NOT_FOUND.rstrip())  # how they start: only that much is confirmed


@dataclass(frozen=True, eq=False)
class Operation:
    """One kind of request, for `Khepera.request`.

    `code` is what is sent before the arguments, such as "T,1,E". `arguments` and `values` hold a range for
    each number of the request and of the reply. Anything outside them is refused.
    """

    code: str
    arguments: tuple[range, ...] = ()
    values: tuple[range, ...] = ()
    repeatable: bool = True  # whether doing it twice is the same as doing it once

    @cached_property
    def reply_code(self) -> bytes:
        return self.code.lower().encode()

    @cached_property
    def longest_bytes(self) -> int:
        """At most how many bytes a request and its reply put on the line."""
        widths = [max(len(str(each[0])), len(str(each[-1]))) for each in self.arguments + self.values]
        return 2 * len(self.code) + len("\n\r\n") + len(widths) + sum(widths)

    @cached_property
    def reply_shape(self) -> re.Pattern[bytes]:
        if self is VERSION:  # K-Team's FAQ has b,5.02,5.01, KiKS b,2.2.0,2.2.0 and Webots b,0,0
            version = rb",(?=[^,]) ?[A-Za-z]?(\d{1,2})?(?:\.(\d{1,2}))?[\w .-]{0,16}"
            return re.compile(rb"b%b(?:%b)?(?:,[\w .-]{1,16})*\r\n" % (version, version))
        if self is EMULATOR:  # a refusal is an answer too
            return re.compile(rb"(?:emulator,|%b).*\r\n" % b"|".join(REFUSALS))
        if self is SET_SCAN_PERIOD:
            return re.compile(rb"(?:t,2,)?u\r\n")  # sources differ on the prefix
        return re.compile(self.reply_code + rb",(-?\d{1,10})" * len(self.values) + rb"\r\n")


def _signed(limit: int) -> range:
    return range(-limit, limit + 1)


_BIT = range(2)
_BYTE = range(256)
_GAIN = range(2**16)
_READING = range(units.MAX_READING + 1)
_PIXEL = range(units.PIXELS)
_BUS_ADDRESS = range(64)
_INT32 = range(-units.COUNTER_SPAN // 2, units.COUNTER_SPAN // 2)
_COUNTER = range(_INT32.start, units.COUNTER_SPAN)  # only one source says that counters are signed
_STATUS = (_BYTE, _BYTE, _INT32)  # on target, mode, error

SET_SPEED_PID = Operation("A", (_GAIN,) * 3)
VERSION = Operation("B", values=(range(100),) * 4)  # b,5.02,5.01 is (5, 2, 5, 1)
MOVE_TO = Operation("C", (_signed(units.MAX_TARGET),) * 2)
SET_SPEED = Operation("D", (_signed(units.MAX_SPEED),) * 2)
SPEEDS = Operation("E", values=(_signed(2 * units.MAX_SPEED),) * 2)  # a wheel can overshoot
SET_POSITION_PID = Operation("F", (_GAIN,) * 3)
SET_COUNTERS = Operation("G", (_INT32,) * 2)
COUNTERS = Operation("H", values=(_COUNTER,) * 2)
ANALOGUE = Operation("I", (range(6),), (_READING,))
SET_PROFILE = Operation("J", (range(units.MAX_SPEED + 1), _BYTE) * 2)
STATUS = Operation("K", values=_STATUS * 2)
SET_LED = Operation("L", (_BIT, range(3)), repeatable=False)  # off, on, toggle
PROXIMITY = Operation("N", values=(_READING,) * units.SENSORS)
AMBIENT = Operation("O", values=(_READING,) * units.SENSORS)
SET_PWM = Operation("P", (_signed(units.MAX_PWM),) * 2)
READ_BUS = Operation("R", (_BUS_ADDRESS,), (_BYTE,), repeatable=False)  # a device may act on being read
WRITE_BUS = Operation("W", (_BYTE, _BUS_ADDRESS), repeatable=False)

GRIPPER_VERSION = Operation("T,1,B", values=(_BYTE,) * 2)
SET_JAWS = Operation("T,1,D", (_BIT,))  # open, closed
SET_ARM = Operation("T,1,E", (_BYTE,))
RESISTIVITY = Operation("T,1,F", values=(_READING,))  # no source gives its range, so allow the widest
PRESENCE = Operation("T,1,G", values=(_BYTE,))
GRIPPER_POSITION = Operation("T,1,H", (_BIT,), (_BYTE,))  # of the jaws, of the arm
GRIPPER_JUMPERS = Operation("T,1,J", values=(_BYTE,))

CAMERA_VERSION = Operation("T,2,B", values=(_BYTE,) * 2)
LIGHT_LEVEL = Operation("T,2,L", values=(_BYTE,) * 2)  # high byte, low byte
COARSE_IMAGE = Operation("T,2,M", values=(_BYTE,) * (units.PIXELS // 2))  # two 4-bit pixels a value
IMAGE = Operation("T,2,N", values=(_BYTE,) * units.PIXELS)
BRIGHTEST = Operation("T,2,O", values=(_PIXEL,))
DARKEST = Operation("T,2,P", values=(_PIXEL,))
WINDOW_8 = Operation("T,2,Q", (_PIXEL[:-7],), (_BYTE,) * 8)
WINDOW_16 = Operation("T,2,R", (_PIXEL[:-15],), (_BYTE,) * 16)
HALF_IMAGE = Operation("T,2,S", values=(_BYTE,) * (units.PIXELS // 2))
QUARTER_IMAGE = Operation("T,2,T", values=(_BYTE,) * (units.PIXELS // 4))
SET_SCAN_PERIOD = Operation("T,2,U", (range(len(units.SCAN_PERIODS_MS)),))

OPERATIONS = {each.code: each for each in list(globals().values()) if isinstance(each, Operation)}

EMULATOR = Operation("emulator")  # no robot has this word. Our emulator answers with what it emulates

_MOTION = re.compile(rb"(?:^|[\r\n])(?!D,0,0\n)[CDP],")
_REQUEST = re.compile(rb"(T,\d,[A-Z]|[A-Z])((?:,[-+]?\d{1,10})*)")


def encode_request(operation: Operation, *arguments: int) -> bytes:
    """The request's bytes, ended by LF alone. Arguments are checked here, as the robot may not."""
    if len(arguments) != len(operation.arguments):
        raise OutOfRange(f"{operation.code} takes {len(operation.arguments)} arguments, not {len(arguments)}")
    if not arguments:
        return operation.code.encode() + b"\n"
    request = operation.code
    for argument, allowed in zip(arguments, operation.arguments, strict=True):
        request += f",{_checked(operation, argument, allowed)}"
    return f"{request}\n".encode()


def rounded(amount: Any) -> Any:
    """The nearest whole number. What is no finite number is left as it is, for `encode_request` to refuse."""
    return round(amount) if isinstance(amount, Real) and math.isfinite(amount) else amount


def _checked(operation: Operation, argument: int, allowed: range) -> int:
    if hasattr(argument, "__index__") and operator.index(argument) in allowed:
        return operator.index(argument)
    raise OutOfRange(
        f"request {operation.code} takes a whole number from {allowed[0]} to {allowed[-1]}, not {argument!r}"
    )


def sets_wheels_going(requests: bytes) -> bool:
    """Whether any of these requests is a command to the wheels, other than a stop."""
    return bool(_MOTION.search(requests))


def decode_reply(operation: Operation, line: bytes) -> tuple[int, ...]:
    """The values in a whole line, CR LF included, or ProtocolError if it is no valid reply."""
    match = operation.reply_shape.fullmatch(line)
    if not match:
        raise ProtocolError(f"{line!r} is no reply to {operation.code}")
    values = tuple(map(int, match.groups(b"0")))
    if not all(map(operator.contains, operation.values, values, strict=True)):
        raise ProtocolError(f"{line!r} has a value out of range")
    return values


@lru_cache(maxsize=1024)
def decode_request(line: bytes) -> tuple[Operation, tuple[int, ...]]:
    """What a line asks for, or ProtocolError. Ranges are left to the robot: its way is unknown."""
    match = _REQUEST.fullmatch(line.rstrip(b"\r\n"))
    if match and (operation := OPERATIONS.get(match[1].decode())):
        arguments = tuple(map(int, match[2].split(b",")[1:]))
        if len(arguments) == len(operation.arguments):
            return operation, arguments
    raise ProtocolError(f"{line!r} is no request")


def encode_reply(operation: Operation, *values: int) -> bytes:
    """The robot's answer with these values, ended by CR LF."""
    fields = b",%d.%02d,%d.%02d" if operation is VERSION else b",%d" * len(operation.values)
    return operation.reply_code + fields % values + b"\r\n"


def encode_refusal(line: bytes) -> bytes:
    """The robot's answer to a line that is no request: one error for a bad command, another for a word."""
    return MALFORMED if re.match(rb"[A-Z](,|[\r\n]*$)", line) else NOT_FOUND


class LineBuffer:
    """Cuts a stream into lines, each with its ending. Replies end in LF; requests in CR or LF.

    A line that grows past the limit is given up as it stands, so noise cannot fill the memory.
    """

    def __init__(self, endings: bytes = b"\n") -> None:
        self._line = re.compile(b"(?s)[^%b]{0,%d}+." % (endings, MAX_LINE_BYTES - 1))
        self.unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that these bytes complete."""
        stream, lines, start = self.unfinished + data, [], 0
        while start < len(stream) and (match := self._line.match(stream, start)):
            lines.append(match[0])
            start = match.end()
        self.unfinished = stream[start:]
        return lines
