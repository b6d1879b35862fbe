"""What can go wrong on a serial line, drawn from a seed so that a failure can be repeated."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from random import Random
from typing import Any, Self

from khepera.clock import NS_PER_MS
from khepera.documents import suggestion

SPOILERS = ("lost", "garbled", "dropped", "late", "split", "trickled")  # each acts on one message
OUTAGES = ("reboot", "silence", "unplug")  # each acts on the whole robot or line
DIRECTIONS = ("both", "requests", "replies")
MAX_DURATION_MS = 86_400_000  # a day

type Pieces = list[tuple[int, bytes]]  # a message as it travels: bytes, each lot after a pause in ns


@dataclass(frozen=True)
class Faults:
    """How often each fault strikes, and for how long. The default is a perfect line."""

    lost: float = 0  # the chance that a request or a reply loses one byte
    garbled: float = 0  # that it has one bit flipped
    dropped: float = 0  # that it never arrives
    late: float = 0  # that it is held up, with all that follows it, for up to late_ms
    split: float = 0  # that it comes in two parts, up to split_ms apart
    trickled: float = 0  # that it comes byte by byte, with up to trickle_ms between them
    direction: str = "both"  # which messages those six strike: "both", "requests" or "replies"

    reboot: float = 0  # the chance that the robot breaks off a reply, restarts and sends its banner
    silence: float = 0  # that the robot hears nothing for silence_ms, and keeps moving
    unplug: float = 0  # that the port is gone for unplug_ms, and the robot keeps moving

    latency_ms: float = 0  # added to every reply; an FTDI adapter adds up to 16
    late_ms: float = 1000
    split_ms: float = 50
    trickle_ms: float = 5
    silence_ms: float = 1000
    unplug_ms: float = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            most = MAX_DURATION_MS if name.endswith("_ms") else 1
            if name not in ("direction", "seed") and not 0 <= value <= most:
                raise ValueError(f"fault {name} must be from 0 to {most}, not {value}")
        if self.direction not in DIRECTIONS:
            raise ValueError(f"fault direction is one of {', '.join(DIRECTIONS)}, not {self.direction!r}")

    @classmethod
    def spoiling(cls, share: float, **others: Any) -> Self:
        """A line that spoils this share of all exchanges, in each of the six ways alike."""
        if not 0 <= share <= 1:
            raise ValueError(f"fault spoiling must be from 0 to 1, not {share}")
        messages = 2 if others.get("direction", "both") == "both" else 1
        chance = 1 - (1 - share) ** (1 / (messages * len(SPOILERS)))
        return cls(**(dict.fromkeys(SPOILERS, chance) | others))

    @classmethod
    def parse(cls, settings: Iterable[str], **defaults: Any) -> Self:
        """From words such as `garbled=0.01`. `spoiling=0.01` is as the method of that name."""
        kinds = {field.name: field.type for field in fields(cls)} | {"spoiling": float}
        values = defaults | dict(_parsed(setting, kinds) for setting in settings)
        return cls.spoiling(values.pop("spoiling", 0), **values)

    @cached_property
    def _may_strike(self) -> bool:
        return any(getattr(self, name) for name in SPOILERS + OUTAGES)

    def strike(self, names: Iterable[str], random: Random) -> list[str]:
        """Which of these faults strike now."""
        if not self._may_strike:
            return []
        return [name for name in names if (chance := getattr(self, name)) and random.random() < chance]

    def spoil(self, message: bytes, direction: str, random: Random) -> tuple[Pieces, list[str]]:
        """The message as it comes through, and the faults that struck it."""
        struck = self.strike(SPOILERS, random) if self.direction in ("both", direction) else []
        if not struck:
            return [(0, message)], struck
        return self._delayed(_damaged(message, struck, random), struck, random), struck

    def _delayed(self, message: bytes, struck: list[str], random: Random) -> Pieces:
        def pause_ns(longest_ms: float) -> int:
            return round(random.random() * longest_ms * NS_PER_MS)

        pieces = [(pause_ns(self.late_ms) if "late" in struck else 0, b"")]
        if "trickled" in struck:
            return pieces + [(pause_ns(self.trickle_ms), bytes([byte])) for byte in message]
        if "split" in struck and len(message) > 1:
            cut = random.randrange(1, len(message))
            return [*pieces, (0, message[:cut]), (pause_ns(self.split_ms), message[cut:])]
        return [*pieces, (0, message)]


NO_FAULTS = Faults()


def _damaged(message: bytes, struck: list[str], random: Random) -> bytes:
    damaged = bytearray(message)
    if "garbled" in struck:
        damaged[random.randrange(len(damaged))] ^= 1 << random.randrange(8)
    if "lost" in struck:
        del damaged[random.randrange(len(damaged))]
    return b"" if "dropped" in struck else bytes(damaged)


def _parsed(setting: str, kinds: dict[str, Any]) -> tuple[str, Any]:
    name, _, text = (part.strip() for part in setting.lower().partition("="))
    name = name.replace("-", "_")
    if name not in kinds:
        raise ValueError(f"there is no fault {name!r}; {suggestion(name, kinds)}")
    try:
        return name, kinds[name](text)
    except ValueError:
        raise ValueError(f"fault {name} cannot be {text!r}: give a number, as in {name}=1") from None
