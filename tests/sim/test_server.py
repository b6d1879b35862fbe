"""The served robot, as another program meets it: through pyserial, or with no library at all."""

import os
import socket
import time

import pytest
import serial

from khepera.clock import NS_PER_S
from sim.bench import Bench
from sim.faults import Faults
from sim.server import ScaledClock

PATIENCE_S = 20
needs_pty = pytest.mark.skipif(not hasattr(os, "openpty"), reason="no pseudo-terminals here")
either_port = pytest.mark.parametrize("tcp", [pytest.param(None, marks=needs_pty, id="pty"), 0])


def opened(address):
    return serial.serial_for_url(address, 38400, stopbits=2, timeout=PATIENCE_S)


def dialled(address):
    host, port = address.removeprefix("socket://").split(":")
    return socket.create_connection((host, int(port)), PATIENCE_S)


def ask(port, request):
    port.write(request)
    return port.readline()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@either_port
def test_the_robot_keeps_its_state_and_its_speed_as_clients_come_and_go(khepera_sim, tcp):
    address = khepera_sim.serve(tcp=tcp)
    with opened(address) as port:
        assert ask(port, b"W,77,3\r") == b"w\r\n"
        assert ask(port, b"D,-3,3\r\n") == b"d\r\n"
    wait_until(lambda: khepera_sim.truth().right_mm_s > 20)
    with opened(address) as port:
        assert ask(port, b"R,3\n") == b"r,77\r\n"


@either_port
@pytest.mark.khepera_sim(baud=9600)
def test_no_reply_comes_sooner_than_the_baud_rate_allows(khepera_sim, tcp):
    with opened(khepera_sim.serve(tcp=tcp)) as port:
        start = time.perf_counter()
        reply = ask(port, b"T,2,S\n")
        assert time.perf_counter() - start >= (6 + len(reply)) * 11 / 9600
    assert reply.count(b",") == 34


def test_a_second_tcp_client_is_hung_up_on_and_the_first_is_undisturbed(khepera_sim):
    address = khepera_sim.serve(tcp=0)
    with dialled(address) as first, dialled(address) as second:
        assert second.recv(1) == b""
        first.sendall(b"B\n")
        first.shutdown(socket.SHUT_WR)  # as netcat does at the end of its input
        assert first.makefile("rb").readline() == b"b,5.02,5.01\r\n"


def test_a_tcp_port_in_use_is_named(khepera_sim):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        number = taken.getsockname()[1]
        with pytest.raises(OSError, match=f"TCP port {number}"):
            khepera_sim.serve(tcp=number)


@needs_pty
def test_a_program_that_sets_nothing_up_gets_no_echo_and_whole_line_endings(khepera_sim):
    with os.fdopen(os.open(khepera_sim.serve(), os.O_RDWR | os.O_NOCTTY), "r+b", buffering=0) as port:
        assert ask(port, b"B\n") == b"b,5.02,5.01\r\n"


@needs_pty
@pytest.mark.khepera_sim(faults=Faults(unplug_ms=50))
def test_unplugging_kills_the_open_port_and_the_path_comes_back(khepera_sim):
    address = khepera_sim.serve()
    with opened(address) as port:
        khepera_sim.inflict("unplug")
        with pytest.raises(serial.SerialException):
            port.read(1)
    wait_until(lambda: os.path.lexists(address))
    with opened(address) as port:
        assert ask(port, b"E\n") == b"e,0,0\r\n"


@needs_pty
def test_the_link_goes_with_the_server_and_a_live_one_is_not_taken_over(tmp_path):
    link = tmp_path / "robot"
    with Bench() as first, Bench() as second:
        first.serve(link)
        with pytest.raises(OSError, match="exists already"):
            second.serve(link)
        assert link.is_char_device()
    assert not link.is_symlink()


@needs_pty
def test_a_link_left_by_a_killed_server_is_replaced(tmp_path):
    link = tmp_path / "robot"
    with Bench() as bench:
        bench.serve(link)
        terminal = link.readlink()
    link.symlink_to(f"{terminal}9999")
    with Bench() as bench, opened(bench.serve(link)) as port:
        assert ask(port, b"E\n") == b"e,0,0\r\n"


@needs_pty
def test_a_users_file_or_link_is_neither_replaced_nor_removed(tmp_path):
    notes, adapter, link = tmp_path / "notes", tmp_path / "adapter", tmp_path / "robot"
    notes.write_text("mine")
    adapter.symlink_to(tmp_path / "ttyUSB0")  # dangling, as when the adapter is out
    with Bench() as bench:
        for path in (notes, adapter):
            with pytest.raises(OSError, match="exists already"):
                bench.serve(path)
        bench.serve(link)
        link.unlink()
        link.write_text("mine too")
    assert (notes.read_text(), adapter.readlink().name, link.read_text()) == ("mine", "ttyUSB0", "mine too")


def test_a_scaled_clock_multiplies_time_and_divides_sleep(monkeypatch):
    real_ns = [123]
    monkeypatch.setattr(time, "perf_counter_ns", lambda: real_ns[-1])
    monkeypatch.setattr(time, "sleep", lambda s: real_ns.append(real_ns[-1] + round(s * NS_PER_S)))
    clock = ScaledClock(4, start_ns=10)
    clock.sleep_ns(NS_PER_S)
    assert (clock.now_ns(), real_ns[-1]) == (10 + NS_PER_S, 123 + NS_PER_S // 4)
