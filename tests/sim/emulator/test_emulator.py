"""The emulator's bytes and their timing, against literal values, on a world with fixed readings."""

from dataclasses import replace
from unittest.mock import Mock, call

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khepera import protocol
from khepera.clock import VirtualClock
from sim.body import Body
from sim.emulator import Emulator, VirtualLink
from sim.emulator.wire import MAX_BACKLOG
from sim.faults import Faults

NOMINAL = Body.nominal()
MS = 1_000_000
BYTE = 286_458  # 11 bits at 38400 baud
IMAGE = [100 + pixel for pixel in range(64)]
IMAGE[20] = IMAGE[21] = 7
IMAGE[40] = IMAGE[41] = 250
NIBBLES = bytes.fromhex("666666666666 77777777 00 777777 888888888888 ff 88 9999999999999999 aaaa")
PROXIMITY = b"n,0,1,20,300,1023,5,6,7\r\n"
BANNER = (
    b"ROM of minirobot KHEPERA, Edoardo Franzi K-Team S.A. October 22, 1998 Rev. 5.01\r\n"
    b"Serial Communication Protocol\r\n"
)


def connect(body=NOMINAL, **options):
    readings = {
        "proximity": (0, 1, 20, 300, 1023, 5, 6, 7),
        "ambient": (450,) * 8,
        "counters": (-12, 2147483647),
        "speeds": (5, -5),
        "status": (1, 0, -2, 0, 1, 3),
        "arm": 180,
        "jaws": 200,
        "presence": 255,
        "resistivity": 3,
        "light_level": 2600,
        "image": IMAGE,
    }
    world = Mock(body=body, **{f"{name}.return_value": value for name, value in readings.items()})
    return VirtualLink(Emulator(world, **options), VirtualClock())


def ask(link, request):
    link.write(request)
    return b"".join(iter(lambda: link.read(2000 * MS), b""))


def listed(values):
    return ",".join(map(str, values)).encode()


REPLIES = {
    b"A,3800,800,100": b"a",
    b"B": b"b,5.02,5.01",
    b"E": b"e,5,-5",
    b"F,3000,20,4000": b"f",
    b"H": b"h,-12,2147483647",
    b"I,3": b"i,0",
    b"K": b"k,1,0,-2,0,1,3",
    b"L,1,2": b"l",
    b"N": PROXIMITY.strip(),
    b"O": b"o,450,450,450,450,450,450,450,450",
    b"R,9": b"r,0",
    b"W,200,9": b"w",
    b"T,1,B": b"t,1,b,1,0",
    b"T,1,F": b"t,1,f,3",
    b"T,1,G": b"t,1,g,255",
    b"T,1,H,0": b"t,1,h,200",
    b"T,1,H,1": b"t,1,h,180",
    b"T,1,J": b"t,1,j,0",
    b"T,2,B": b"t,2,b,1,0",
    b"T,2,L": b"t,2,l,10,40",
    b"T,2,M": b"t,2,m," + listed(NIBBLES),
    b"T,2,N": b"t,2,n," + listed(IMAGE),
    b"T,2,O": b"t,2,o,40",
    b"T,2,P": b"t,2,p,20",
    b"T,2,Q,16": b"t,2,q,116,117,118,119,7,7,122,123",
    b"T,2,R,48": b"t,2,r," + listed(range(148, 164)),
    b"T,2,S": b"t,2,s," + listed(IMAGE[pixel] for pixel in range(0, 64, 2)),
    b"T,2,T": b"t,2,t,100,104,108,112,116,7,124,128,132,136,250,144,148,152,156,160",
}
COMMANDS = {
    b"C,1000,-1000": (b"c", call.move_to(1000, -1000)),
    b"D,5,-5": (b"d", call.set_speed(5, -5)),
    b"D,+999,-999": (b"d", call.set_speed(127, -127)),
    b"G,0,7": (b"g", call.set_counters(0, 7)),
    b"J,20,64,10,32": (b"j", call.set_profile(20, 64, 10, 32)),
    b"P,-255,100": (b"p", call.set_pwm(-255, 100)),
    b"T,1,D,1": (b"t,1,d", call.set_jaws(True)),
    b"T,1,E,249": (b"t,1,e", call.set_arm(249)),
    b"T,2,U,0": (b"t,2,u", call.set_scan_period(200)),
    b"T,2,U,1": (b"t,2,u", call.set_scan_period(50)),
}


@pytest.mark.parametrize("line", REPLIES)
def test_a_request_gets_its_documented_reply(line):
    assert ask(connect(), line + b"\n") == REPLIES[line] + b"\r\n"


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_reaches_the_world_once_when_its_last_byte_arrives(line):
    link, (reply, effect) = connect(), COMMANDS[line]
    assert ask(link, line + b"\n") == reply + b"\r\n"
    assert link.emulator.world.mock_calls == [call.advance((len(line) + 1) * BYTE), effect]


def test_the_tables_above_cover_the_whole_protocol():
    covered = {protocol.decode_request(line)[0].code for line in [*REPLIES, *COMMANDS]}
    assert covered == set(protocol.OPERATIONS)


@pytest.mark.parametrize("ending", [b"\n", b"\r", b"\r\n"])
def test_each_ending_gives_exactly_one_reply(ending):
    assert ask(connect(), b"N" + ending) == PROXIMITY


@pytest.mark.parametrize("line", [b"D,5", b"D,a,b", b"N,1", b"M", b"T,1,Z", b"T,9,B", b"D, 5,5"])
def test_a_malformed_command_is_a_protocol_error(line):
    assert ask(connect(), line + b"\n") == b"z,Protocol error\r\n"


@pytest.mark.parametrize("line", [b"hello", b" ", b"n"])
def test_a_word_is_not_found(line):
    assert ask(connect(), line + b"\n") == b"Command not found\r\n"


def test_a_bare_robot_refuses_the_turrets_commands():
    link = connect(gripper=False, camera=False)
    assert ask(link, b"T,1,B\nT,2,B\nN\n") == b"z,Protocol error\r\n" * 2 + PROXIMITY


def test_leds_and_bus_keep_their_state_until_a_restart():
    link = connect()
    assert ask(link, b"L,0,1\nL,1,2\nL,0,2\nW,200,9\nR,9\n").endswith(b"r,200\r\n")
    assert link.emulator.firmware.leds == [False, True]
    assert ask(link, b"restart\nN\n") == BANNER  # it is deaf while it boots
    link.emulator.world.reboot.assert_called_once()
    assert (ask(link, b"R,9\n"), link.emulator.firmware.leds) == (b"r,0\r\n", [False, False])


@pytest.mark.parametrize(("baud", "byte", "latency_ms"), [(38400, BYTE, 0), (9600, 1_145_833, 16)])
def test_a_reply_is_complete_after_both_wire_times_the_turnaround_and_the_latency(baud, byte, latency_ms):
    link = connect(baud=baud, faults=Faults(latency_ms=latency_ms))
    link.clock.sleep_ns(7)
    link.write(b"N\n")
    assert link.read(1000 * MS) == PROXIMITY
    assert link.clock.now_ns() == 7 + (2 + 25) * byte + 500_000 + latency_ms * MS


def test_a_read_that_ends_early_gets_only_the_bytes_that_have_arrived():
    link = connect()
    link.write(b"N\n")
    assert link.read(3 * BYTE + 499_999) == b""
    assert link.read(1) == b"n"
    assert link.read(4 * BYTE) == b",0,1"


def test_requests_in_flight_are_answered_in_order_back_to_back():
    link = connect()
    link.write(b"N\nE\rH\r\n")
    link.clock.sleep_ns((2 + 25 + 8 + 18) * BYTE + 499_999)
    assert link.read(0) == PROXIMITY + b"e,5,-5\r\nh,-12,2147483647\r"
    assert link.read(1) == b"\n"


def test_a_request_typed_key_by_key_counts_from_its_last_key():
    link = connect()
    for key in b"D,1,2\r":
        link.clock.sleep_ns(100 * MS)
        link.write(bytes([key]))
    assert link.read(1000 * MS) == b"d\r\n"
    assert link.emulator.world.mock_calls == [call.advance(600 * MS + BYTE), call.set_speed(1, 2)]


def test_a_flood_of_requests_overflows_instead_of_filling_the_memory():
    link = connect()
    assert MAX_BACKLOG <= ask(link, b"T,2,N\n" * 3000).count(b"\n") < 1.2 * MAX_BACKLOG
    assert ask(link, b"N\n") == PROXIMITY


@given(
    st.lists(st.binary(max_size=700) | st.sampled_from([*REPLIES, *COMMANDS, b"\n", b"9" * 10]), max_size=8)
)
def test_no_bytes_leave_the_robot_unable_to_answer(chunks):
    link = connect()
    for chunk in chunks:
        link.write(chunk)
    ask(link, b"\n")
    assert ask(link, b"N\n") == PROXIMITY


def test_a_lost_byte_and_a_flipped_bit_are_just_that():
    lost = ask(connect(faults=Faults(lost=1, direction="replies")), b"N\n")
    assert lost in [PROXIMITY[:i] + PROXIMITY[i + 1 :] for i in range(25)]
    garbled = ask(connect(faults=Faults(garbled=1, direction="replies")), b"N\n")
    assert (int.from_bytes(garbled) ^ int.from_bytes(PROXIMITY)).bit_count() == 1


def test_a_dropped_request_does_nothing_but_one_whose_reply_is_dropped_does():
    for direction, calls in [("requests", 0), ("replies", 1)]:
        link = connect(faults=Faults(dropped=1, direction=direction))
        assert ask(link, b"D,1,1\n") == b""
        assert link.emulator.world.set_speed.call_count == calls


@pytest.mark.parametrize(("fault", "reads"), [("late", 1), ("split", 2), ("trickled", 25)])
@pytest.mark.parametrize("direction", ["requests", "replies"])
def test_delays_keep_the_bytes_and_cost_time(fault, reads, direction):
    link = connect(faults=Faults(**{fault: 1}, direction=direction))
    link.write(b"N\n")
    assert b"".join(link.read(2000 * MS) for _ in range(reads if direction == "replies" else 1)) == PROXIMITY
    assert link.clock.now_ns() > 27 * BYTE + 500_000


def test_a_reboot_breaks_off_the_reply_and_sends_the_banner():
    link = connect(faults=Faults(reboot=1))
    start, banner, rest = ask(link, b"N\n").partition(BANNER)
    assert PROXIMITY[:-1].startswith(start) and banner and not rest
    link.emulator.world.reboot.assert_called_once()


def test_silence_passes():
    link = connect()
    link.emulator.inflict("silence", 0)
    assert ask(link, b"N\n") == b""
    assert ask(link, b"N\n") == PROXIMITY


def test_an_unplugged_link_raises_until_it_is_back():
    link = connect(faults=Faults(unplug=1, unplug_ms=300))
    with pytest.raises(OSError, match="unplugged"):
        ask(link, b"N\n")
    with pytest.raises(OSError, match="unplugged"):
        link.write(b"N\n")
    link.emulator.faults = Faults()
    link.clock.sleep_ns(300 * MS)
    assert ask(link, b"N\n") == PROXIMITY


def spoilt_traffic(seed, exchanges=300):
    link = connect(faults=Faults.spoiling(0.2, seed=seed))
    return [ask(link, b"N\n") for _ in range(exchanges)], link.emulator.log


def test_faults_follow_from_their_seed():
    assert spoilt_traffic(1) == spoilt_traffic(1) != spoilt_traffic(2)


def test_the_log_tells_what_each_request_got_and_the_asked_share_is_spoilt():
    received, log = spoilt_traffic(3, exchanges=3000)
    assert [exchange.received for exchange in log] == received
    assert sum(bool(exchange.faults) for exchange in log) == pytest.approx(600, abs=66)  # 3 s.d.


def test_faults_are_read_as_people_type_them():
    typed = Faults.parse(["Garbled = 1e-2", "latency-ms=16", "direction=replies"], seed=4)
    assert typed == Faults(garbled=0.01, latency_ms=16, direction="replies", seed=4)
    assert Faults.parse(["spoiling=0.01"]) == Faults.spoiling(0.01)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("garbeld=0.1", "did you mean 'garbled'"),
        ("lost", "give a number"),
        ("lost=5", "from 0 to 1"),
        ("late_ms=nan", "late_ms must be from 0"),
        ("direction=up", "one of both"),
    ],
)
def test_a_bad_fault_is_refused_by_name(setting, message):
    with pytest.raises(ValueError, match=message):
        Faults.parse([setting])


@pytest.mark.parametrize(("style", "reply"), [(1, b"b,2.2.0,2.2.0\r\n"), (2, b"b,0,0\r\n")])
def test_the_version_reply_can_be_that_of_kiks_or_webots(style, reply):
    assert ask(connect(replace(NOMINAL, version_reply=style)), b"B\n") == reply


def test_an_echoing_adapter_gives_back_the_request_before_the_reply():
    assert ask(connect(replace(NOMINAL, echoing_adapter=True)), b"N\n") == b"N\n" + PROXIMITY


@pytest.mark.parametrize(("line", "later_ns"), [(b"T,2,O\n", 50 * MS), (b"T,1,G\n", 0), (b"N\n", 0)])
def test_a_slow_camera_delays_only_its_own_replies(line, later_ns):
    prompt, slow = connect(), connect(replace(NOMINAL, camera_delay_ms=50))
    for link in prompt, slow:
        link.write(line)
        assert link.read(1000 * MS).endswith(b"\r\n")
    assert slow.clock.now_ns() - prompt.clock.now_ns() == later_ns
