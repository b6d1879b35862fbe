"""An emulated robot in its arena, to test programs against: set the scene, run them, look at the truth."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from PIL import Image

from khepera import Khepera, protocol
from khepera.clock import NS_PER_S, Clock, VirtualClock
from khepera.transport.timing import DEFAULT_BAUDRATE
from sim.arena import Arena
from sim.body import Body
from sim.drawing import draw
from sim.emulator import Emulator, VirtualLink
from sim.emulator.firmware import Firmware
from sim.emulator.ports import Port, PtyPort, TcpPort
from sim.engine import Engine, Truth
from sim.engines import engine_named
from sim.faults import NO_FAULTS, Faults
from sim.server import ScaledClock, Server


class Bench:
    """An emulated robot in its arena. Use it in a `with` block.

    Time is virtual, and passes only as the robot is used or waited for, until `serve` makes it real.

    Args:
        arena: By default, a plain `Arena()`.
        body: The robot's constants; by default, those of the nominal Khepera II.
        seed: For the scene and the sensors' noise.
        baud: The rate at which bytes are paced.
        faults: What goes wrong on the line.
        gripper: Whether the robot has this turret.
        camera: The same.
        engine: "planar" or "mujoco".

    Attributes:
        emulator: Its `faults` may be replaced at any time, and its `log` holds the latest `Exchange`s.

    Raises:
        ValueError: For an unknown engine or baud rate.
    """

    def __init__(
        self,
        arena: Arena | None = None,
        body: Body | None = None,
        seed: int = 0,
        baud: int = DEFAULT_BAUDRATE,
        faults: Faults = NO_FAULTS,
        gripper: bool = True,
        camera: bool = True,
        engine: str = "planar",
    ) -> None:
        for given, kind in (arena or Arena(), Arena), (body or Body.nominal(), Body), (faults, Faults):
            if not isinstance(given, kind):
                name = kind.__name__
                raise TypeError(f"{name.lower()} should be a {kind.__module__}.{name}, not {given!r}")
        body = body or Body.nominal()
        body = replace(body, turrets=body.turrets and gripper)
        world = engine_named(engine)(arena, body, seed)
        self.emulator = Emulator(world, baud, faults, gripper, camera)
        self.clock: Clock = VirtualClock()
        self.server: Server | None = None
        self._connected = False
        self._cleanup = ExitStack()

    def connect(self, **options: Any) -> Khepera:
        """A `Khepera` with these `options`: in process, or on the robot's port if it is being served."""
        port = self.server.port.address if self.server else VirtualLink(self.emulator, self.clock)
        self._connected = True
        return self._cleanup.enter_context(Khepera(port, self.emulator.baud, clock=self.clock, **options))

    def serve(self, link: str | Path | None = None, tcp: int | None = None, speed: float = 1) -> str:
        """Put the robot on a port, in real time, and give the address that any program can open.

        That is a pseudo-terminal at `link`, or else at a temporary path; or TCP port `tcp`, where 0 picks a
        free one. A system without pseudo-terminals gets TCP. Robot time runs at `speed` times real time.
        Raises ValueError if the robot is already served or connected.
        """
        if self.server or self._connected:
            raise ValueError("serve() can be called only once, and before connect()")
        port = self._port(link, tcp)
        _compile_physics(self.emulator.world)
        self.clock = clock = ScaledClock(speed, self.clock.now_ns())
        self.server = Server(self.emulator, port, clock)
        self._cleanup.callback(self.server.close)
        return port.address

    @contextmanager
    def world(self) -> Iterator[Engine]:
        """The world as it is now, held still."""
        with self.paused() as now_ns:
            self.emulator.advance(now_ns)
            yield self.emulator.world

    def truth(self) -> Truth:
        """Where everything is now, and what has happened so far."""
        with self.world() as world:
            return world.truth()

    def place_robot(self, x_mm: float, y_mm: float, heading_deg: float = 0.0) -> None:
        """Put the robot down, moving any balls in its way. Raises ValueError if it does not fit."""
        with self.world() as world:
            world.place_robot(x_mm, y_mm, heading_deg)

    def place_ball(self, ball: int, x_mm: float, y_mm: float) -> None:
        """Put down the ball of this index. Raises ValueError if it does not fit."""
        with self.world() as world:
            world.place_ball(ball, x_mm, y_mm)

    def wait(self, seconds: float) -> None:
        """Let robot time pass. On the virtual clock, this returns at once."""
        self.clock.sleep_ns(round(seconds * NS_PER_S))

    def inflict(self, outage: str) -> None:
        """Cause a "reboot", "silence" or "unplug" now."""
        with self.paused() as now_ns:
            self.emulator.inflict(outage, now_ns)

    def close(self) -> None:
        """Close the drivers that `connect` gave, and the port."""
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _repr_png_(self) -> bytes | None:
        with self.world() as world:
            return Image.fromarray(draw(world))._repr_png_()

    def paused(self) -> AbstractContextManager[int]:
        """The present time in nanoseconds, at which the emulator is the caller's alone."""
        return self.server.paused() if self.server else nullcontext(self.clock.now_ns())

    def _port(self, link: str | Path | None, tcp: int | None) -> Port:
        if link and tcp is not None:
            raise ValueError("a robot has one port: give a link or a TCP port, not both")
        if link:
            return PtyPort(Path(link))
        if tcp is not None or not hasattr(os, "openpty"):
            return TcpPort(tcp or 0)
        return PtyPort(Path(self._cleanup.enter_context(TemporaryDirectory(prefix="khepera-"))) / "robot")


def _compile_physics(like: Engine) -> None:
    """Use everything once in a spare world, or the first requests would wait seconds for the compiler."""
    spare = type(like)(like.arena, like.body)
    firmware = Firmware(spare)
    for operation in protocol.OPERATIONS.values():
        firmware.answer(protocol.encode_request(operation, *[0] * len(operation.arguments)))
    spare.advance(NS_PER_S)
    spare.reboot()
    spare.truth()
