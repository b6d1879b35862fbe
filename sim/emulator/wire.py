"""A robot at the far end of a serial line: firmware, a wire paced at the baud rate, and its faults.

The emulator has no I/O and no clock: each call is told the time. `VirtualLink` runs it in process, and
`sim.server` on a port.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from khepera import protocol
from khepera.clock import NS_PER_MS, Clock
from khepera.transport.timing import DEFAULT_BAUDRATE, byte_ns, check_baudrate
from sim.emulator.firmware import BANNER, Firmware
from sim.faults import NO_FAULTS, OUTAGES, Faults, Pieces
lazy from sim.engine import Engine

# No source gives these three for a real robot.
TURNAROUND_NS = 500_000  # from a request's last byte to the start of its reply
BOOT_NS = 100 * NS_PER_MS  # from a reset to the start of the banner
MAX_BACKLOG = 1024  # replies waiting for the wire; past it requests are lost, as in a full buffer

LOG_LENGTH = 10_000
_ENDINGS = b"\r\n"
_TO_CAMERA = b"T,2,"
_UNPLUGGED = "the emulated robot's adapter is unplugged"


@dataclass(slots=True)
class Exchange:
    """One request and what became of it: the truth that a test of a driver is judged by."""

    sent_ns: int  # when the host wrote the request's last byte
    request: bytes  # as the host wrote it
    reply: bytes = b""  # as the robot made it, for what it heard
    received: bytes = b""  # the reply as it reaches the host
    faults: list[str] = field(default_factory=list)


class Wire:
    """One direction of the line. Bytes leave in order, and each takes its time."""

    def __init__(self, baud: int) -> None:
        self.byte_ns = byte_ns(baud)
        self.free_ns = 0

    def carry(self, ready_ns: int, pause_ns: int, length: int) -> int:
        """When the last of these bytes arrives."""
        self.free_ns = max(self.free_ns, ready_ns) + pause_ns + length * self.byte_ns
        return self.free_ns


class Emulator:
    """Takes the host's bytes, and gives back the robot's when they are due. `faults` may be replaced."""

    def __init__(
        self,
        world: Engine,
        baud: int = DEFAULT_BAUDRATE,
        faults: Faults = NO_FAULTS,
        gripper: bool = True,
        camera: bool = True,
    ) -> None:
        check_baudrate(baud)
        self.world, self.baud, self.faults = world, baud, faults
        self.firmware, self.camera = Firmware(world, gripper, camera), camera
        self.before_moving: Callable[[], None] = lambda: None  # for a hand that overrules the motors
        self._paced: tuple[int, int, float] = 0, 0, 1  # the line's time and the world's then, and the pace
        self.log: deque[Exchange] = deque(maxlen=LOG_LENGTH)
        self.unplugged_until_ns = 0
        self._deaf_until_ns = 0
        self._up, self._down = Wire(baud), Wire(baud)
        self._written, self._heard = protocol.LineBuffer(_ENDINGS), protocol.LineBuffer(_ENDINGS)
        self._requests: deque[tuple[int, bytes, Exchange]] = deque()  # each with its time of arrival
        self._replies: deque[tuple[int, bytes]] = deque()

    @property
    def faults(self) -> Faults:
        return self._faults

    @faults.setter
    def faults(self, faults: Faults) -> None:
        self._faults, self._random = faults, Random(faults.seed)

    def write(self, data: bytes, now_ns: int) -> None:
        """The host writes. Nothing happens to the robot until the bytes have arrived."""
        waiting = len(self._written.unfinished)  # these are on the wire already
        for line in self._written.feed(data):
            self._send_request(line, waiting, now_ns)
            waiting = 0
        self._up.carry(now_ns, 0, len(self._written.unfinished) - waiting)

    def read(self, now_ns: int) -> bytes:
        """The bytes that have reached the host since it last read."""
        self._serve(now_ns)
        arrived = b""
        while self._replies and self._replies[0][0] <= now_ns:
            arrived += self._replies.popleft()[1]
        if self._replies:
            end_ns, data = self._replies[0]
            if (count := len(data) + (now_ns - end_ns) // self._down.byte_ns) > 0:
                arrived, self._replies[0] = arrived + data[:count], (end_ns, data[count:])
        return arrived

    def next_event_ns(self) -> int | None:
        """When the next request arrives or the next reply is complete; None on an idle line."""
        requests, replies = self._requests, self._replies
        if requests and replies:
            return min(requests[0][0], replies[0][0])
        return requests[0][0] if requests else replies[0][0] if replies else None

    def writable_ns(self) -> int:
        """When all that the host has written will have left it."""
        return self._up.free_ns

    def advance(self, now_ns: int) -> None:
        """Bring the world up to this time, before looking at it or moving things in it."""
        self._serve(now_ns)
        self._move_world(now_ns)

    def set_pace(self, pace: float, now_ns: int, skip_ns: int = 0) -> None:
        """Let the world skip ahead, then run at `pace` times the line's time. At 0 the robot only answers."""
        self.advance(now_ns)
        self._paced = now_ns, self._world_ns(now_ns) + skip_ns, pace

    def plugged(self, now_ns: int) -> bool:
        self._serve(now_ns)
        return now_ns >= self.unplugged_until_ns

    def inflict(self, outage: str, now_ns: int) -> None:
        """Cause a "reboot", "silence" or "unplug" now."""
        if outage not in OUTAGES:
            raise ValueError(f"an outage is one of {', '.join(OUTAGES)}, not {outage!r}")
        self.advance(now_ns)
        self._suffer(outage, now_ns)

    def _world_ns(self, now_ns: int) -> int:
        then_ns, world_ns, pace = self._paced
        return world_ns + round((now_ns - then_ns) * pace)

    def _move_world(self, now_ns: int) -> None:
        self.before_moving()
        self.world.advance(self._world_ns(now_ns))

    def _suffer(self, outage: str, now_ns: int) -> None:
        if outage == "reboot":
            self.firmware.reboot()
            self._heard.unfinished = b""
            self._deaf_until_ns = max(self._deaf_until_ns, now_ns + BOOT_NS)
            self._send_reply([(BOOT_NS, BANNER)], now_ns)
        elif outage == "silence":
            self._deaf_until_ns = now_ns + round(self.faults.silence_ms * NS_PER_MS)
        else:
            self.unplugged_until_ns = now_ns + round(self.faults.unplug_ms * NS_PER_MS)
            self._requests.clear()
            self._replies.clear()
            self._written.unfinished = b""
            self._up.free_ns = self._down.free_ns = now_ns

    def _send_request(self, line: bytes, on_wire: int, now_ns: int) -> None:
        exchange, pieces = Exchange(now_ns, line), [(0, line)]
        if line.strip(_ENDINGS):
            pieces, exchange.faults = self._faults.spoil(line, "requests", self._random)
            self.log.append(exchange)
        pause_ns, heard = 0, b""
        for pause, data in pieces:
            pause_ns, heard = pause_ns + pause, heard + data
        self._requests.append((self._up.carry(now_ns, pause_ns, len(line) - on_wire), heard, exchange))

    def _serve(self, now_ns: int) -> None:
        while self._requests and self._requests[0][0] <= now_ns:
            arrival_ns, data, exchange = self._requests.popleft()
            if self.world.body.echoing_adapter:
                self._send_reply([(0, data)], arrival_ns - len(data) * self._up.byte_ns)
            if arrival_ns < self._deaf_until_ns or len(self._replies) >= MAX_BACKLOG:
                exchange.faults.append("unheard")
                continue
            for line in self._heard.feed(data):
                if line.strip(_ENDINGS):
                    self._move_world(arrival_ns)
                    self._answer(line, exchange, arrival_ns)

    def _answer(self, line: bytes, exchange: Exchange, now_ns: int) -> None:
        if line.rstrip(_ENDINGS) == protocol.RESTART:
            self._suffer("reboot", now_ns)
            return
        outages = self._faults.strike(OUTAGES, self._random)
        if not outages or outages == ["reboot"]:
            reply = self.firmware.answer(line)
            pieces, struck = self._faults.spoil(reply, "replies", self._random)
            if outages:
                pieces, struck = [(0, reply[: self._random.randrange(len(reply))])], []
            exchange.reply += reply
            for _, data in pieces:
                exchange.received += data
            exchange.faults += struck
            delay_ms = self.world.body.camera_delay_ms * line.startswith(_TO_CAMERA)
            self._send_reply(pieces, now_ns + TURNAROUND_NS + round(delay_ms * NS_PER_MS))
        exchange.faults += outages
        for outage in outages:
            self._suffer(outage, now_ns)

    def _send_reply(self, pieces: Pieces, ready_ns: int) -> None:
        latency_ns = round(self._faults.latency_ms * NS_PER_MS)
        for pause_ns, data in pieces:
            end_ns = self._down.carry(ready_ns, pause_ns, len(data))
            if data:
                self._replies.append((end_ns + latency_ns, data))


class VirtualLink:
    """A `Link` to an emulator in this process. On a `VirtualClock`, waiting for a reply takes no time.

    A read wakes when a reply is complete, not at each byte, which spares the work and changes no timing.
    """

    def __init__(self, emulator: Emulator, clock: Clock) -> None:
        self.emulator, self.clock = emulator, clock

    def write(self, data: bytes) -> None:
        if not self.emulator.plugged(now_ns := self.clock.now_ns()):
            raise OSError(_UNPLUGGED)
        self.emulator.write(data, now_ns)

    def read(self, timeout_ns: int) -> bytes:
        emulator, now_ns = self.emulator, self.clock.now_ns()
        deadline_ns = now_ns + timeout_ns
        while True:
            data = emulator.read(now_ns)
            if now_ns < emulator.unplugged_until_ns:
                raise OSError(_UNPLUGGED)
            if data or now_ns >= deadline_ns:
                return data
            self.clock.sleep_ns(min(emulator.next_event_ns() or deadline_ns, deadline_ns) - now_ns)
            now_ns = self.clock.now_ns()

    def close(self) -> None:
        """The robot carries on with what it has been sent, as a real one does."""
