"""How long bytes take on the line."""

BAUDRATES = (38400, 9600, 57600, 115200, 19200)  # likeliest first; the Khepera I stops at 38400
DEFAULT_BAUDRATE = BAUDRATES[0]


def check_baudrate(baud: int) -> None:
    """Raise ValueError unless a Khepera has this rate."""
    if baud not in BAUDRATES:
        raise ValueError(f"a Khepera's baud rate is one of {sorted(BAUDRATES)}, not {baud}")


def byte_ns(baud: int) -> int:
    """One start bit, eight data bits and two stop bits (K-Team's FAQ)."""
    return 11_000_000_000 // baud
