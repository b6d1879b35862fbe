"""A million requests over a line that spoils 1% of them: is any reading malformed or mismatched?

The robot's readings are random, so that no two are alike. A reading is judged by the emulator's own log,
without the driver's codec: it must be the reply, as it arrived, to a request made during that very call.
A plain client that writes a request and reads a line is judged alike, to show what the faults can do.
"""

import argparse
import time
from collections import Counter
from random import Random

from khepera import Khepera, KheperaError
from khepera.clock import NS_PER_S, VirtualClock
from sim.body import Body
from sim.emulator import Emulator, VirtualLink
from sim.faults import Faults

HANG_S = 3

# Request, how many values its reply has and their limit, and our call. The gripper's look alike.
CALLS = (
    (b"N", 8, 1023, lambda robot: robot.proximity()),
    (b"N", 8, 1023, lambda robot: robot.proximity()),
    (b"O", 8, 1023, lambda robot: robot.ambient()),
    (b"H", 2, 2**31, lambda robot: robot.counters()),
    (b"E", 2, 254, lambda robot: robot.speeds()),
    (b"D,5,-5", 0, 0, lambda robot: robot.set_speed(5, -5) or ()),
    (b"T,1,H,0", 1, 255, lambda robot: (robot.gripper.jaws(),)),
    (b"T,1,H,1", 1, 255, lambda robot: (robot.gripper.arm(),)),
    (b"T,2,P", 1, 63, lambda robot: (robot.camera.darkest(),)),
    (b"T,2,R,9", 16, 255, lambda robot: robot.camera.window(9)),
)


class RandomWorld:
    def __init__(self, seed):
        self.random, self.seed = Random(seed), seed
        self.name, self.body = "random", Body.nominal()

    def proximity(self):
        return [4 * each for each in self.random.randbytes(8)]

    def counters(self):
        return self.random.randrange(-99_999, 99_999), self.random.randrange(-99_999, 99_999)

    def speeds(self):
        return [each - 128 for each in self.random.randbytes(2)]

    def arm(self):
        return self.random.randrange(256)

    def image(self):
        return list(self.random.randbytes(64))

    def status(self):
        return [0] * 6

    def advance(self, *arguments):
        pass

    ambient = proximity
    jaws = presence = resistivity = light_level = arm
    set_speed = set_pwm = move_to = set_profile = set_counters = set_arm = set_jaws = reboot = advance
    set_scan_period = advance


def numbers(line):
    """What a trusting reader makes of a reply."""
    fields = line.strip().split(b",")
    return tuple(
        int(each) for each in fields[3 if fields[0] == b"t" else 1 :] if each.removeprefix(b"-").isdigit()
    )


def judge(values, request, count, limit, exchanges):
    own = [each for each in exchanges if each.request == request + b"\n"]
    if len(values) != count or any(abs(value) > limit for value in values):
        return "malformed"
    if not own or numbers(own[-1].received) != values:
        return "mismatched"
    return "right" if numbers(own[-1].reply) == values else "wrong but plausible"


def driver(link, clock):
    robot = Khepera(link, clock=clock)
    return lambda request, call: call(robot)


def plain_client(link, clock):
    unread = b""

    def ask(request, call):
        nonlocal unread
        link.write(request + b"\n")
        while b"\n" not in unread and (data := link.read(NS_PER_S // 2)):
            unread += data
        line, _, unread = unread.partition(b"\n")
        return numbers(line)

    return ask


def soak(client, requests, faults):
    """How many calls ended each way, and the longest that one took, in robot seconds."""
    clock, random = VirtualClock(), Random(faults.seed)
    emulator = Emulator(RandomWorld(faults.seed))
    ask = client(VirtualLink(emulator, clock), clock)
    emulator.faults = faults
    tally, longest_ns = Counter(), 0
    for _ in range(requests):
        request, count, limit, call = random.choice(CALLS)
        emulator.log.clear()
        start_ns = clock.now_ns()
        try:
            tally[judge(ask(request, call), request, count, limit, emulator.log)] += 1
        except KheperaError:
            tally["given up"] += 1
        tally["spoilt"] += bool(emulator.log and emulator.log[0].faults)
        longest_ns = max(longest_ns, clock.now_ns() - start_ns)
    return tally, longest_ns / NS_PER_S


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--spoilt", type=float, default=0.01)
    parser.add_argument("--seed", type=int, default=2026)
    options = parser.parse_args()
    faults = Faults.spoiling(options.spoilt, seed=options.seed)
    start_s = time.process_time()
    plain, _ = soak(plain_client, options.requests // 100, faults)
    ours, longest_s = soak(driver, options.requests, faults)
    print(f"{'':20}{'driver':>10}{'target':>8}{'plain client':>14}")
    print(f"{'requests':20}{options.requests:10,}{'':8}{options.requests // 100:14,}")
    for name in "spoilt", "right", "wrong but plausible", "given up", "malformed", "mismatched":
        target = "0" if name in ("malformed", "mismatched") else ""
        print(f"{name:20}{ours[name]:10,}{target:>8}{plain[name]:14,}")
    print(f"{'longest call, s':20}{longest_s:10.2f}{f'< {HANG_S}':>8}")
    print(f"{time.process_time() - start_s:.0f} s of CPU")
    raise SystemExit(bool(ours["malformed"] or ours["mismatched"] or longest_s >= HANG_S))


if __name__ == "__main__":
    main()
