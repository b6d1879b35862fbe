"""Who may use the page's server, and what a browser that misbehaves can do to a robot: nothing."""

import http.client
import json
import time
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from khepera_lab.view import server
from khepera_lab.view.simulator import SimulatorPanel


@pytest.fixture
def panel(khepera_sim):
    khepera_sim.place_robot(150, 300, 0)
    with server.serving(SimulatorPanel(khepera_sim)) as panel:
        yield panel


def socket_of(panel, path=None, origin=None):
    address = urlsplit(panel.address)
    origin = f"http://{address.netloc}" if origin is None else origin
    return connect(f"ws://{address.netloc}{path or address.path}", origin=origin or None, proxy=None)


def ask(socket, *message):
    socket.send(json.dumps(message))
    return json.loads(socket.recv())


def status_of(panel, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(panel.address).netloc)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status


def test_the_page_needs_its_token_and_its_own_host(panel):
    address = urlsplit(panel.address)
    assert address.hostname == "127.0.0.1" and status_of(panel, address.path) == 200
    assert status_of(panel, "/") == status_of(panel, address.path[:-1]) == 403
    assert status_of(panel, address.path, Host=f"other.invalid:{address.port}") == 403
    assert status_of(panel, address.path, Origin="http://other.invalid") == 403


@pytest.mark.parametrize(
    "wrong", [{"path": "/"}, {"origin": "http://other.invalid"}, {"origin": "null"}, {"origin": ""}]
)
def test_only_the_page_itself_may_give_orders(panel, wrong):
    with pytest.raises(InvalidStatus, match="403"):
        socket_of(panel, **wrong)


def test_a_bad_order_is_answered_and_changes_nothing(panel, khepera_sim):
    before = khepera_sim.truth()
    with socket_of(panel) as socket:
        for order in ["steer", 100, 0], ["pace", "1e9"], ["arrange", "nowhere"], ["__init__"], ["place"], []:
            assert "error" in ask(socket, *order)
        ask(socket, "place", "robot", float("nan"), 1e9, False)
        assert ask(socket, "look")["result"]["at"] == [150, 300]
    assert khepera_sim.truth() == before


def speed_after_a_while(bench):
    bench.truth()
    bench.wait(0.5)
    return bench.truth().left_mm_s


def test_driving_stops_when_the_page_falls_silent(panel, khepera_sim, monkeypatch):
    with socket_of(panel) as socket:
        monkeypatch.setattr(server, "HOLD_S", 1000)
        ask(socket, "steer", 1, 0)
        assert speed_after_a_while(khepera_sim) > 50
        monkeypatch.undo()
        ask(socket, "steer", 1, 0)
        time.sleep(server.HOLD_S)
        assert speed_after_a_while(khepera_sim) == pytest.approx(0, abs=1)


def test_driving_stops_when_the_connection_drops(panel, khepera_sim, monkeypatch):
    monkeypatch.setattr(server, "HOLD_S", 20)
    with socket_of(panel) as socket:
        ask(socket, "steer", 1, 0)
        assert speed_after_a_while(khepera_sim) > 50
    deadline = time.monotonic() + 10
    while panel.wheels:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert speed_after_a_while(khepera_sim) == pytest.approx(0, abs=1)


def test_a_page_that_asks_for_nothing_costs_nothing(panel, khepera_sim, monkeypatch):
    monkeypatch.setattr(panel, "do_look", pytest.fail)
    with socket_of(panel) as socket:
        khepera_sim.connect().move(50)
        with pytest.raises(TimeoutError):
            socket.recv(timeout=0)


def test_a_paused_robot_answers_and_stands_and_a_slowed_one_goes_less_far(panel, khepera_sim):
    robot = khepera_sim.connect()
    robot.set_speed(10, 10)
    panel.do_pause(True)
    before = khepera_sim.truth()
    khepera_sim.wait(1)
    assert len(robot.proximity()) == 8 and khepera_sim.truth() == before
    panel.do_step()
    assert khepera_sim.truth().time_s == pytest.approx(before.time_s + 0.1)
    panel.do_pace("0.5")
    panel.do_pause(False)
    khepera_sim.wait(2)
    assert khepera_sim.truth().x_mm - before.x_mm == pytest.approx(80 * 1.1, abs=6)
