from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from khepera import protocol
from khepera.errors import OutOfRange, ProtocolError

operations = st.sampled_from(list(protocol.OPERATIONS.values()))
noise = st.binary(max_size=30) | st.text("TDHNtdhnb,.-+0129 \r\n", max_size=20).map(str.encode)


def within(ranges):
    return st.tuples(*(st.integers(each[0], each[-1]) for each in ranges))


@st.composite
def damaged(draw, line):
    start = draw(st.integers(0, len(line)))
    return line[:start] + draw(noise)[:2] + line[start + draw(st.integers(0, 2)) :]


@pytest.mark.parametrize(
    "line",
    [
        b"n,1,2,3,4,5,6,7,10",  # half a line, as pyserial's readline gives on a time-out
        b"n,1,2,3,4,5,6,7,10\n",
        b"n,1,2,3,4,5,6,7\r\n",
        b"n,1,2,3,4,5,6,7,8,9\r\n",
        b"n,1,2,3,4,5,6,7,1024\r\n",
        b"n,1,2,3,4,5,6,7,-1\r\n",
        b"n,1,2,3,4,5,6,,8\r\n",
        b"n,1,2,3,4,5,6,7, 8\r\n",  # int() would take these three
        b"n,1,2,3,4,5,6,7,1_0\r\n",
        b"n,1,2,3,4,5,6,7,+8\r\n",
        b"o,1,2,3,4,5,6,7,8\r\n",
        b"\x00n,1,2,3,4,5,6,7,8\r\n",
        b"n,1,2,3,4,5,6,7," + b"1" * 5000 + b"\r\n",
        b"z,Protocol error\r\n",
    ],
    ids=lambda line: repr(line[:24]),
)
def test_a_reply_out_of_shape_or_range_is_refused(line):
    with pytest.raises(ProtocolError):
        protocol.decode_reply(protocol.PROXIMITY, line)


@pytest.mark.parametrize("ending", [b"\n", b"\r", b"\r\n"])
def test_the_robot_takes_three_endings(ending):
    assert protocol.decode_request(b"T,1,E,180" + ending) == (protocol.SET_ARM, (180,))


def test_replies_are_spelt_as_the_robot_spells_them():
    assert protocol.encode_reply(protocol.VERSION, 5, 2, 5, 1) == b"b,5.02,5.01\r\n"
    assert protocol.encode_reply(protocol.COUNTERS, -7, 12) == b"h,-7,12\r\n"
    assert protocol.encode_reply(protocol.SET_ARM) == b"t,1,e\r\n"
    assert protocol.encode_refusal(b"D,1\n") == b"z,Protocol error\r\n"
    assert protocol.encode_refusal(b"hello\n") == b"Command not found\r\n"


@pytest.mark.parametrize("speed", [128, -128, 1.5, float("nan"), "5", None])
def test_an_argument_must_be_a_whole_number_in_range(speed):
    with pytest.raises(OutOfRange, match="from -127 to 127"):
        protocol.encode_request(protocol.SET_SPEED, 0, speed)


def test_numpy_integers_are_whole_numbers():
    assert protocol.encode_request(protocol.SET_SPEED, np.int64(-3), np.uint8(4)) == b"D,-3,4\n"


@settings(max_examples=200)
@given(operations, st.data())
def test_each_end_reads_what_the_other_writes(operation, data):
    arguments, values = data.draw(within(operation.arguments)), data.draw(within(operation.values))
    request, reply = protocol.encode_request(operation, *arguments), protocol.encode_reply(operation, *values)
    assert protocol.decode_request(request) == (operation, arguments)
    assert protocol.decode_reply(operation, reply) == values
    assert len(request + reply) <= operation.longest_bytes


@settings(max_examples=200)
@given(operations, st.data())
def test_a_damaged_reply_is_refused_or_is_still_a_valid_one(operation, data):
    line = data.draw(damaged(protocol.encode_reply(operation, *data.draw(within(operation.values)))))
    with suppress(ProtocolError):
        values = protocol.decode_reply(operation, line)
        assert line.endswith(b"\r\n")
        assert all(value in allowed for value, allowed in zip(values, operation.values, strict=True))


@settings(max_examples=200)
@given(operations, st.data())
def test_a_damaged_request_is_refused_or_is_still_a_valid_one(operation, data):
    request = protocol.encode_request(operation, *data.draw(within(operation.arguments)))
    line = data.draw(damaged(request) | noise)
    try:
        heard, arguments = protocol.decode_request(line)
    except ProtocolError:
        assert protocol.encode_refusal(line).startswith((b"z,", b"Command not found"))
    else:
        assert line.startswith(heard.code.encode())
        assert len(arguments) == len(heard.arguments)


@given(st.lists(noise | st.just(b"x" * 700)), st.sampled_from([b"\n", b"\r\n"]))
def test_lines_do_not_depend_on_how_the_bytes_arrive_and_stay_bounded(pieces, endings):
    in_pieces, at_once = protocol.LineBuffer(endings), protocol.LineBuffer(endings)
    lines = [line for piece in pieces for line in in_pieces.feed(piece)]
    assert lines == at_once.feed(b"".join(pieces))
    assert b"".join(lines) + in_pieces.unfinished == b"".join(pieces)
    assert max(map(len, [*lines, in_pieces.unfinished])) <= protocol.MAX_LINE_BYTES
