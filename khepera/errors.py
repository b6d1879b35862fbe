"""What can go wrong with a robot. Each message says what to check."""


class KheperaError(Exception):
    """Any failure of the robot, its line or its driver."""


class PortError(KheperaError):
    """The port cannot be opened, belongs to another program, or has gone away."""


class NoReply(KheperaError):
    """A request got no valid reply, however often it was safe to try."""


class ProtocolError(KheperaError):
    """A line breaks the protocol's shape or range."""


class Unsupported(KheperaError):
    """The robot is not a Khepera I or II, or lacks the turret that a request needs."""


class OutOfRange(KheperaError, ValueError):
    """The caller asked for something outside the protocol's range. Nothing was sent."""


class Halted(KheperaError):
    """The wheels have been stopped for good, by `khepera stop` or the main thread's end. Connect again."""


class Stalled(KheperaError):
    """A movement did not arrive."""
