import time
from collections import deque

import pytest

from khepera import Khepera
from khepera.clock import VirtualClock


class Script:
    """A robot made of literal bytes, which shares no code with the driver's codec or the emulator."""

    def __init__(self):
        self.clock = VirtualClock()
        self.replies = {
            b"B": b"b,5.02,5.01\r\n",
            b"N": b"n,1,2,3,4,5,6,7,1023\r\n",
            b"E": b"e,0,0\r\n",
            b"H": b"h,0,0\r\n",
            b"D,0,0": b"d\r\n",
            b"T,1,B": b"t,1,b,1,2\r\n",
            b"T,2,B": b"t,2,b,3,4\r\n",
        }
        self.otherwise = b"z,Protocol error\r\n"
        self.next_replies = deque()  # these come first, whatever is asked
        self.sent = []
        self.waiting = b""

    def connect(self):
        robot = Khepera(self, clock=self.clock)
        self.sent.clear()
        return robot

    def write(self, data):
        for request in data.splitlines(keepends=True):
            self.sent.append(request)
            usual = self.replies.get(request[:-1], self.otherwise)
            self.waiting += self.next_replies.popleft() if self.next_replies else usual

    def read(self, timeout_ns):
        data, self.waiting = self.waiting, b""
        self.clock.sleep_ns(0 if data else timeout_ns)
        return data

    def close(self):
        pass


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def robot(khepera_sim):
    """In process, in the middle of the arena with the balls out of the way."""
    khepera_sim.place_robot(250, 250, 0)
    for ball in range(3):
        khepera_sim.place_ball(ball, 40, 150 + 50 * ball)
    return khepera_sim.connect()


@pytest.fixture
def eventually():
    """Waits far longer than it should need to: how soon things happen is for the benchmarks to say."""

    def wait_for(condition):
        deadline = time.monotonic() + 10
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.01)

    return wait_for
