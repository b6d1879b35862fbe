"""How often does each test of `analysis.analyze` cry wolf, and how often does each interval miss?

Studies are drawn with known true means, and go through the whole analysis. The runs of a learner differ in
level and in speed of learning. Exits non-zero if a rate exceeds its stated level by more than sampling error.
"""

import argparse
import itertools
import multiprocessing
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import binom

from analysis import Analysis, analyze
from analysis.statistics.markov import count_histories, markov_test

ALPHA, MARGIN, LEVEL, TRIALS = 0.05, 0.1, 20.0, 20
LEARNERS = [("handcrafted", "fixed", ""), *itertools.product(["adp"], ["model-based"], ["0.1", "1"])]
LEARNERS += itertools.product(["sarsa"], ["model-free"], ["0.1", "1"])

# Each has mean 0 and variance 1.
LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.exponential(size=n) - 1,
    "stuck": lambda rng, n: ((rng.random(n) < 0.1) - 0.1) / 0.3,  # one run in ten never finds the way
}
EQUAL, UNEQUAL = (0.15,) * 5, (0.02, 0.05, 0.1, 0.15, 0.25)  # of a run's level, as a share, by learner
TIGHT = (0.005, 0.01, 0.02, 0.04, 0.06)  # with wider spreads, hardly any study could show equivalence


@dataclass(frozen=True)
class Scenario:
    law: str
    runs: int
    spreads: tuple[float, ...]
    excess: float = 0.0  # of every learner over handcrafted
    robots: int = 1
    noise: float = 0.2  # of a trial, as a share


SCENARIOS = {
    "skewed": Scenario("skewed", 5, EQUAL),
    "margin": Scenario("skewed", 10, TIGHT, +MARGIN, noise=0.03),
    "few": Scenario("skewed", 2, EQUAL),
    "stuck": Scenario("stuck", 10, EQUAL),
    "robots": Scenario("skewed", 6, EQUAL, robots=2),
    "unequal": Scenario("normal", 5, UNEQUAL),
    "both": Scenario("skewed", 5, UNEQUAL),
    "below": Scenario("normal", 20, TIGHT, -MARGIN, noise=0.03),
    "stuck-margin": Scenario("stuck", 10, TIGHT, +MARGIN, noise=0.03),
}


def draw(scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    """Each learner's true mean is LEVEL × (1 + excess), over all its trials, on the middle robot."""
    runs, tables = scenario.runs, []
    fading = np.exp(-np.arange(TRIALS) / 4)
    for i, ((name, family, temperature), spread) in enumerate(zip(LEARNERS, scenario.spreads, strict=True)):
        level = 1 + spread * LAWS[scenario.law](rng, runs)[:, None]
        slowness = 1 + spread * LAWS[scenario.law](rng, runs)[:, None]
        curve = (1 + slowness * fading) / (1 + fading.mean())
        luck = rng.gamma(scenario.noise**-2, scenario.noise**2, curve.shape)
        decisions = LEVEL * (1 + scenario.excess * (i > 0)) * level * curve * luck
        robot = (np.arange(runs) + i) % scenario.robots
        decisions += 10 * (robot - (scenario.robots - 1) / 2)[:, None]
        run, trial = np.indices(curve.shape).reshape(2, -1)
        columns = {"run": run, "trial": trial, "decisions": decisions.ravel().clip(0), "source": robot[run]}
        tables.append(pd.DataFrame({"learner": name, "family": family, "setting.t": temperature, **columns}))
    return pd.concat(tables, ignore_index=True)


def alarms_of_difference(result: Analysis, identical: bool) -> dict[str, float]:
    """Tests that assume equal variances, or ask whether runs are alike at all, need identical learners."""
    one_way = (result.blocked if result.blocks else result.one_way).loc["learner"]
    interaction, mixed = result.factorial.droplevel(0).loc["algorithm:t"], result.mixed.loc["learner:trials"]
    p_values = {
        "one-way ANOVA, robust": one_way.p_robust,
        "factorial interaction, robust": interaction.p_robust,
        "learner × trials, robust": mixed.p_robust,
        "model-based against model-free": result.families["p"].min(),
        "any against handcrafted": result.against_control["p"].min(),
        "any pair": result.pairs["p"].min(),
    }
    if identical:
        p_values |= {
            "one-way ANOVA": one_way.p,
            "factorial interaction": interaction.p,
            "learner × trials": mixed.p,
            "Welch's ANOVA": result.welch["p"].min(),
            "whole curves": result.whole_curves["p"].min(),
        }
    return {name: p < ALPHA for name, p in p_values.items()}


def misses(table: pd.DataFrame, truth: float | np.ndarray) -> np.ndarray:
    return ((table["low"] > truth) | (table["high"] < truth)).to_numpy()


def errors(scenario: Scenario, seed: int) -> dict[str, float]:
    """What one study got wrong. The last learner, whose runs differ most, stands for each single learner."""
    rng = np.random.default_rng(seed)
    result = analyze(draw(scenario, rng), margin=MARGIN)
    truth = dict.fromkeys(result.learners.index, LEVEL * (1 + scenario.excess)) | {"handcrafted": LEVEL}
    verdicts = result.equivalence["verdict"]
    untrue = ["better"] * (scenario.excess >= 0) + ["worse"] * (scenario.excess <= 0)
    wrong = {
        "any untrue better or worse": verdicts.isin(untrue).any(),
        "interval of a mean": misses(result.learners, LEVEL * (1 + scenario.excess))[-1],
        "interval of the planned contrast": misses(result.families, 0)[0],
        "any interval against handcrafted": misses(result.against_control, LEVEL * scenario.excess).any(),
        "any interval of a pair": misses(
            result.pairs, [truth[a] - truth[b] for a, b in result.pairs.index]
        ).any(),
        "90% interval of the excess": misses(result.equivalence, scenario.excess)[-1],
    }
    if scenario.excess:
        return {"equivalent, at the margin": verdicts.iloc[-1] == "equivalent", **wrong}
    return alarms_of_difference(result, identical=scenario.spreads == EQUAL) | wrong


def markov_alarm(seed: int, states: int = 6, steps: int = 3000) -> bool:
    """A true Markov chain with some rare transitions, under a policy that does depend on the past."""
    rng = np.random.default_rng(seed)
    limits = rng.dirichlet(np.full(states, 0.3), (states, 2)).cumsum(axis=-1)
    rows, before, state = [], 0, 0
    for step, (chance, whim) in enumerate(rng.random((steps, 2))):
        action = int(whim < (0.2, 0.8)[before % 2])
        before, state = state, min(int(limits[state, action].searchsorted(chance)), states - 1)
        rows.append((step // 30, before, action, state))
    tests = markov_test(
        count_histories(pd.DataFrame(rows, columns=["trial", "state", "action", "next_state"]))
    )
    return bool(len(tests) and tests["p"].min() < ALPHA)


def most_allowed(test: str, studies: int) -> float:
    """The count that a test at its stated level stays under in 999 of 1,000 such experiments."""
    return binom.ppf(0.999, studies, 2 * ALPHA if test.startswith("90%") else ALPHA)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", default=["skewed", "margin"], help=f"all, markov, {', '.join(SCENARIOS)}"
    )
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    names = [*SCENARIOS, "markov"] if options.scenarios == ["all"] else options.scenarios
    seeds, counts = range(options.seed, options.seed + options.studies), {}
    with multiprocessing.Pool(options.jobs) as pool:
        for name in names:
            if name == "markov":
                counts[name] = Counter({"any state not Markov": sum(pool.map(markov_alarm, seeds))})
            else:
                print(name, SCENARIOS[name], flush=True)
                counts[name] = Counter(
                    pd.DataFrame(pool.map(partial(errors, SCENARIOS[name]), seeds)).sum().to_dict()
                )
    table = pd.DataFrame(counts)
    allowed = pd.Series({test: most_allowed(test, options.studies) for test in table.index})
    print(f"\nErrors in {options.studies} studies, %; the limit is the stated level plus sampling error")
    print(
        (100 * table.assign(limit=allowed) / options.studies).to_string(
            na_rep="", float_format="{:.1f}".format
        )
    )
    sys.exit(int(table.gt(allowed, axis=0).any(axis=None)))


if __name__ == "__main__":
    main()
