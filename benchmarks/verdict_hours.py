"""How many robot hours does a verdict take, beside the fixed design of release 0.1.0 and beside AdaStop?

First it plays pools of rounds as a robot would: unattended, with no world met twice, on drawn robots. A pool
is then the population, so the truth is known, and whole studies are drawn from it with replacement. Every
method meets the same true difference, and has the robot as a block.
"""

import argparse
import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from analysis import analyze
from analysis.statistics.comparisons import level_verdict
from analysis.statistics.estimates import Excess, Paired, widened
from khepera_lab.experiment import Experiment
from khepera_lab.settling.rehearsal import rehearse, tables
from khepera_lab.study import Study

CONTROL = "handcrafted"
POOLS = {
    "default": [CONTROL, "default"],
    "classic": [CONTROL, "adp", "artdp", "sarsa", "q-learning"],
    "pair": ["default", "q-learning"],
}
MARGIN, POWER, TRIALS, LAST = 0.1, 0.8, 100, 20
ROUNDS_A_ROBOT = 5
SIZES = np.unique(np.geomspace(3, 3000, 150).round().astype(int))  # the looks, and the fixed designs on offer
OLD_SKEWNESS = 3.0


def play_pool(learners: list[str], rounds: int, seed: int) -> pd.DataFrame:
    """A row for each run, with its level as the analysis takes it, and as a run without repeats shows it."""
    experiment = Experiment(Study(seed=seed, reset="carry-on", robot={"vary": True}, learners=learners))
    played = []
    for number in range(rounds):
        if number % ROUNDS_A_ROBOT == 0:
            env = experiment.simulator(experiment.seeds(learners[0], number))
        played.append(rehearse(experiment, env, number, learners))
    trials, departures, _ = tables(experiment, played)
    runs = analyze(trials, departures=departures, textbook=False).runs.astype({"run": int})
    keys, own = [trials["learner"], trials["run"]], trials["trial"] <= TRIALS
    departed = departures.query("player == learner").set_index(["learner", "run"])["expected"].notna()
    more = {
        "plain": trials["decisions"].where(own & (trials["trial"] > TRIALS - LAST)).groupby(keys).mean(),
        "hours": trials["seconds"].groupby(keys).sum() / 3600,
        "plain_hours": trials["seconds"].where(own).groupby(keys).sum() / 3600,
        "departing": departed.groupby(level=[0, 1]).mean(),
    }
    runs = runs[["learner", "run", "level", "final", "noise"]]
    return runs.join(pd.DataFrame(more), on=["learner", "run"])


def plain_runs(pool: pd.DataFrame, name: str, mean: float) -> np.ndarray:
    """A learner's runs as a fixed design sees them, less its robot's level, and with the given true mean."""
    runs = pool["plain"][name] - pool["final"].mean(axis=1).groupby(pool.index // ROUNDS_A_ROBOT).transform(
        "mean"
    )
    return (runs - runs.mean() + mean).to_numpy()


@np.errstate(invalid="ignore")  # a small study may draw the same run every time
def fixed_design_settles(learner: np.ndarray, control: np.ndarray) -> np.ndarray:
    """For studies × runs. Welch's t widened for skew; at most 10% worse at one-sided 5%, or worse at 2.5%."""
    runs, excess = learner.shape[1], learner.mean(axis=1) / control.mean(axis=1) - 1

    def shows(share: float, side: int, alpha: float) -> np.ndarray:
        arms = learner, -(1 + share) * control
        variances = np.array([arm.var(axis=1, ddof=1) / runs for arm in arms])
        error, df = (
            np.sqrt(variances.sum(axis=0)),
            (runs - 1) * variances.sum(axis=0) ** 2 / (variances**2).sum(axis=0),
        )
        seen = sum(((arm - arm.mean(axis=1, keepdims=True)) ** 3).sum(axis=1) for arm in arms) / runs**3
        assumed = OLD_SKEWNESS * (variances[0] ** 1.5 - variances[1] ** 1.5) / runs**0.5
        skew = np.maximum(np.maximum(-side * seen, -side * assumed) / error**3, 0)
        return side * sum(arm.mean(axis=1) for arm in arms) > error * widened(
            special.stdtrit(df, 1 - alpha), skew
        )

    return np.where(excess < MARGIN, shows(MARGIN, -1, 0.05), shows(0, 1, 0.025))


def fixed_design_runs(learner: np.ndarray, control: np.ndarray, rng: np.random.Generator) -> float:
    """The fewest runs of each that settle 80% of 1,000 studies."""
    drawn = np.array([learner, control])[:, rng.integers(len(learner), size=(1000, SIZES[-1]))]
    return next(
        (n for n in SIZES if fixed_design_settles(*(d[:, :n] for d in drawn)).mean() >= POWER), np.inf
    )


def is_settled(rounds: Paired) -> bool:
    """As `level_verdict` reads Fieller's interval, which need only be tried at the margin and at zero."""
    excess = Excess(rounds, "learner", "control")
    high = 0.0 if excess.beyond(MARGIN).interval()[1] < 0 else np.inf
    low = excess.value if excess.value >= MARGIN and excess.beyond(0).interval()[0] > 0 else -np.inf
    return level_verdict(excess.value, low, high, MARGIN) != "undecided"


def stops(
    rule: Callable[[Paired], bool],
    arms: np.ndarray,
    studies: int,
    rng: np.random.Generator,
    most: int = SIZES[-1],
) -> np.ndarray:
    """The round at which the rule first holds in each study, or infinity.

    The rows of `arms` are the learner's levels, the control's, and the noise.
    """

    def design(learner: np.ndarray, control: np.ndarray, noise: np.ndarray) -> Paired:
        return Paired({"learner": learner, "control": control}, noise={"learner": noise.mean()})

    draws = (arms[:, rounds] for rounds in rng.integers(arms.shape[1], size=(studies, most)))
    looks = SIZES[: SIZES.searchsorted(most, "right")]
    return np.array([next((n for n in looks if rule(design(*drawn[:, :n]))), np.inf) for drawn in draws])


def at_power(rounds: np.ndarray, power: float = POWER) -> tuple[float, float]:
    """The limit of rounds that settles that share of studies, and the mean rounds under that limit."""
    limit = np.quantile(rounds, power, method="higher")
    return limit, np.minimum(rounds, limit).mean()


def against_control(
    pool: pd.DataFrame, name: str, studies: int, rng: np.random.Generator
) -> dict[str, float]:
    arms = learner, control, _ = pool[[("level", name), ("level", CONTROL), ("noise", name)]].to_numpy().T
    truth, plain = learner.mean() / control.mean() - 1, pool["final"][name] - control
    hours, plain_hours = (pool[each][[name, CONTROL]].mean().sum() for each in ("hours", "plain_hours"))
    fixed = fixed_design_runs(
        plain_runs(pool, name, learner.mean()), plain_runs(pool, CONTROL, control.mean()), rng
    )
    limit, mean = at_power(stops(is_settled, arms, studies, rng))

    def misses(rounds: Paired) -> bool:
        """A miss on the high side is false good news, had the margin been just there."""
        low, high = rounds.contrast({"learner": 1, "control": -1 - truth}).interval()
        return not low <= 0 <= high

    return {
        "departs, %": 100 * pool["departing"][name].mean(),
        "excess, %": 100 * truth,
        "its standard error": 100 * (learner - control).std() / len(control) ** 0.5 / control.mean(),
        "plain excess, %": 100 * plain.mean() / control.mean(),
        "standard error": 100 * plain.sem() / control.mean(),
        "fixed design, runs": fixed,
        "until settled, mean rounds": mean,
        "fixed design, hours": fixed * plain_hours,
        "until settled, mean hours": mean * hours,
        "until settled, 80% by hour": limit * hours,
        "times fewer, mean": fixed * plain_hours / (mean * hours),
        "times fewer, at the limit": fixed * plain_hours / (limit * hours),
        "interval ever misses, %": 100 * np.isfinite(stops(misses, arms, studies, rng, most=100)).mean(),
    }


def adastop(
    arms: list[np.ndarray], scores: int, runs_a_score: int, studies: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Its power and mean runs of each learner, with five looks.

    Its permutations are made for a few scores a look, and it overflows on many, so a score averages runs.
    """
    from adastop import MultipleAgentsComparator

    outcomes = []
    for seed in range(studies):
        test = MultipleAgentsComparator(n=scores, K=5, alpha=0.05, seed=seed)
        drawn = np.array(arms)[:, rng.integers(len(arms[0]), size=(5 * scores, runs_a_score))].mean(axis=2)
        for count in range(scores, 6 * scores, scores):
            test.partial_compare({"a": drawn[0][:count], "b": drawn[1][:count]}, verbose=False)
            if test.is_finished:
                break
        outcomes.append(("smaller" in test.decisions.values(), count * runs_a_score))
    return tuple(np.mean(outcomes, axis=0))


def two_learners(
    pool: pd.DataFrame, names: list[str], studies: int, rng: np.random.Generator
) -> dict[str, float]:
    """The second is moved so that its final level is exactly 10% above the first's."""
    first, second = (pool["level"][name].to_numpy() for name in names)
    second = second - second.mean() + 1.1 * first.mean()

    def told_apart(rounds: Paired) -> bool:
        return rounds.contrast({"learner": 1, "control": -1}).interval()[0] > 0

    rounds = stops(told_apart, np.array([second, first, pool["noise"][names[1]]]), studies, rng)
    arms = [plain_runs(pool, name, level.mean()) for name, level in zip(names, (first, second), strict=True)]
    least = 2.8**2 * sum(arm.var() for arm in arms) / (0.1 * first.mean()) ** 2  # what a single look needs
    for runs_a_score in itertools.count(max(round(least / 25), 1)):
        power, runs = adastop(arms, 5, runs_a_score, studies // 2, rng)
        if power >= POWER:
            break
    limit, mean = at_power(rounds, power)  # AdaStop's sizes are coarse, so it may have more than 80%
    hours, plain_hours = (pool[each].mean().sum() for each in ("hours", "plain_hours"))
    return {
        "power of both, %": 100 * power,
        "AdaStop, mean hours": runs * plain_hours,
        "AdaStop, most hours": 25 * runs_a_score * plain_hours,
        "ours, mean hours": mean * hours,
        "ours, most hours": limit * hours,
        "ours as a share of AdaStop's, %": 100 * mean * hours / (runs * plain_hours),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", nargs="*", default=POOLS, help=", ".join(POOLS))
    parser.add_argument("--rounds", type=int, default=100, help=f"in a pool, {ROUNDS_A_ROBOT} on each robot")
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--keep", type=Path, help="a folder in which to keep pools, or from which to take them"
    )
    options = parser.parse_args()
    for title in options.pools:
        names, file = POOLS[title], options.keep and options.keep / f"{title}.csv"
        pool = pd.read_csv(file) if file and file.exists() else play_pool(names, options.rounds, options.seed)
        if file:
            pool.to_csv(file, index=False)
        pool, rng = pool.pivot(index="run", columns="learner"), np.random.default_rng(options.seed)
        if CONTROL in names:
            table = {name: against_control(pool, name, options.studies, rng) for name in names[1:]}
        else:
            table = {" and ".join(names): two_learners(pool, names, options.studies, rng)}
        print(pd.DataFrame(table).round(1).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
