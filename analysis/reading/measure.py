"""What a trial is scored by, and which way is better."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

VALUE = "value"  # the measure's column while an analysis is under way, whatever its own name
GAINS = {
    "return",
    "returns",
    "reward",
    "rewards",
    "rew",
    "ret",
    "fitness",
    "success",
    "successes",
    "accuracy",
}
COSTS = {"decisions", "ticks", "cost", "costs", "loss", "regret", "error", "errors", "collisions"}
RETURN = (
    r"r|rollout/ep_rew_mean|episode_reward_mean|AverageEpRet|((episod(e|ic)|total)[ _]?)?(return|reward)s?"
)
# Steps, length and time are absent on purpose: few are good in a maze, and many are good under a pole.
WHOLE_NAMES = {"r": True, "seconds": False}
# Beside these words even a known one may point either way, as in `steps_to_success` or `negative_reward`.
QUALIFIERS = {"to", "until", "before", "between", "no", "non", "without", "neg", "negative", "minus"}
QUALIFIERS |= {"std", "sd", "var", "variance", "penalty", "free", "inverse", "gap", "time", "steps"}
RESULT_COLUMNS = {"source", "learner", "run", "runs", "trial", "trials", "algorithm", "family", "unit"}
RESULT_COLUMNS |= {"low", "high", "final", "complete", "timeouts", "failures", "outcome", "position", "level"}


@dataclass(frozen=True)
class Measure:
    """The number that scores a trial. Values keep their own sign and units everywhere.

    `name` is its column in the table of trials, and its name in every table, figure and sentence.
    """

    name: str = "decisions"
    higher_is_better: bool = False

    @classmethod
    def of(cls, name: str, higher_is_better: bool | None = None) -> Measure:
        """The measure called `name`. Raises ValueError if its direction is neither given nor plain."""
        if name in RESULT_COLUMNS:
            raise ValueError(f"{name!r} cannot be the measure, since the results use that name; rename it")
        if higher_is_better is None and (higher_is_better := usual_direction(name)) is None:
            raise ValueError(
                f"is a high {name!r} good or bad? Say --higher-is-better or --lower-is-better "
                "(in Python, higher_is_better=True or False)"
            )
        return cls(name, higher_is_better)

    @property
    def cost_sign(self) -> int:
        """1 or -1: a value or a difference times this is a cost, of which less is better."""
        return -1 if self.higher_is_better else 1

    @property
    def direction(self) -> str:
        """`higher is better` or `lower is better`."""
        return f"{'higher' if self.higher_is_better else 'lower'} is better"

    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its `value` column under the measure's name, in place of any other of that name."""
        if VALUE not in table or self.name == VALUE:
            return table
        return table.drop(columns=self.name, errors="ignore").rename(columns={VALUE: self.name})


DECISIONS = Measure()


def usual_direction(name: str) -> bool | None:
    """Whether a higher value of a column so named is better; None if the name does not tell."""
    if name.casefold() in WHOLE_NAMES:
        return WHOLE_NAMES[name.casefold()]
    words = {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    gain, cost = bool(words & GAINS), bool(words & COSTS)
    return None if gain == cost or words & QUALIFIERS else gain


def usual_measure(columns: Iterable[str]) -> str | None:
    """The column to measure when none is named: `decisions`, or else the only return or reward."""
    columns = list(columns)
    for wanted in "decisions", RETURN:
        if found := [name for name in columns if re.fullmatch(wanted, name, re.IGNORECASE)]:
            return found[0] if len(found) == 1 else None
    return None
