"""How often does each test of `analysis.analyze` cry wolf, and how often does each interval miss?

Studies are drawn with known true means, and go through the whole analysis. The runs of a learner differ in
level and in speed of learning. Each study is then extended, and a verdict or interval errs if it does so at
any of eight looks. Exits non-zero if a rate exceeds 5% by more than sampling error.
"""

import argparse
import itertools
import multiprocessing
import sys
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import binom

from analysis import Analysis, analyze
from analysis.reading.measure import DECISIONS
from analysis.statistics.comparisons import Comparisons, unseen_share
from analysis.statistics.markov import count_histories, markov_test

ALPHA, MARGIN, LEVEL, TRIALS = 0.05, 0.1, 20.0, 20
LOOKS = (1, 1.5, 2, 3, 4, 5, 7, 10)  # times a scenario's runs
FADING = np.exp(-np.arange(TRIALS) / 4)
NOT_CLAIMED = "(good news, if misread as of all runs)"  # for information: the verdict does not say this
STUCK = 0.1  # of the runs
LEARNERS = [("handcrafted", "fixed", ""), *itertools.product(["adp"], ["model-based"], ["0.1", "1"])]
LEARNERS += itertools.product(["sarsa"], ["model-free"], ["0.1", "1"])

# Each has mean 0 and variance 1.
LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.exponential(size=n) - 1,
    "stuck": lambda rng, n: ((rng.random(n) < STUCK) - STUCK) / 0.3,  # they never find the way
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
    paired: bool = False  # the runs of a round share their trials' luck
    fading: float = 1.0  # how much more the first trial costs than the last, as a share
    alone: bool = False  # only the last learner meets the control, so no correction for many lends it slack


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
    "alone": Scenario("skewed", 4, TIGHT, +MARGIN, noise=0.01, alone=True),
    "rounds": Scenario("skewed", 5, EQUAL, paired=True),
    "rounds-margin": Scenario("skewed", 4, TIGHT, +MARGIN, noise=0.03, paired=True, alone=True),
    "drift": Scenario("normal", 5, (0.0,) * 5, +MARGIN, fading=0.15, alone=True),
}


def draw(scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    """Each learner's true mean is LEVEL × (1 + excess), over all its trials, on the middle robot."""
    runs, tables = scenario.runs, []
    lucks = rng.gamma(scenario.noise**-2, scenario.noise**2, (len(LEARNERS), runs, TRIALS))
    for i, ((name, family, temperature), spread) in enumerate(zip(LEARNERS, scenario.spreads, strict=True)):
        level = 1 + spread * LAWS[scenario.law](rng, runs)[:, None]
        slowness = 1 + spread * LAWS[scenario.law](rng, runs)[:, None]
        curve = (1 + scenario.fading * slowness * FADING) / (1 + scenario.fading * FADING.mean())
        luck = lucks[0 if scenario.paired else i]
        decisions = LEVEL * (1 + scenario.excess * (i > 0)) * level * curve * luck
        robot = (np.arange(runs) + i) % scenario.robots
        decisions += 10 * (robot - (scenario.robots - 1) / 2)[:, None]
        run, trial = np.indices(curve.shape).reshape(2, -1)
        columns = {"run": run, "trial": trial, "decisions": decisions.ravel().clip(0), "source": robot[run]}
        tables.append(pd.DataFrame({"learner": name, "family": family, "setting.t": temperature, **columns}))
    trials = pd.concat([tables[0], tables[-1]] if scenario.alone else tables, ignore_index=True)
    return trials.assign(round=trials["run"]) if scenario.paired else trials


def textbook_alarms(result: Analysis, identical: bool) -> dict[str, float]:
    """Tests that assume equal variances, or ask whether runs are alike at all, need identical learners."""
    one_way = (result.blocked if result.blocks else result.one_way).loc["learner"]
    interaction, mixed = result.factorial.droplevel(0).loc["algorithm:t"], result.mixed.loc["learner:trials"]
    p_values = {
        "one-way ANOVA, robust": one_way.p_robust,
        "factorial interaction, robust": interaction.p_robust,
        "learner × trials, robust": mixed.p_robust,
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


def misses(table: pd.DataFrame, truths: np.ndarray) -> bool:
    """Whether any interval lies wholly above or below all the truths that it may stand for."""
    return bool(((table["low"] > truths.max(axis=0)) | (table["high"] < truths.min(axis=0))).any())


def errors_at_a_look(scenario: Scenario, runs: pd.DataFrame, blocks: list[str]) -> dict[str, bool]:
    """A claim is about all runs, but may leave out stuck ones while it admits to as many unseen."""
    comparisons = Comparisons(runs, DECISIONS, blocks, {} if scenario.paired else None)
    control, *others = names = comparisons.names
    controls, count = dict.fromkeys(others, control), len(runs) // len(names)
    means = pd.Series([1] + [1 + scenario.excess] * len(others), names)
    shortfall = np.array(scenario.spreads)[-len(names) :] * STUCK / 0.3  # of a run that is not stuck
    typical = means * (1 - shortfall) * (1 - shortfall * FADING.mean() / (1 + FADING.mean()))

    def truths(pairs: list[tuple[str, str]], compare: np.ufunc) -> np.ndarray:
        excused = scenario.law == "stuck" and unseen_share(count, ALPHA / len(pairs)) >= STUCK
        kinds = [means, typical] if excused else [means]
        return np.array([[compare(one[a], other[b]) for a, b in pairs] for one in kinds for other in kinds])

    levels, pairs = comparisons.equivalence(controls, MARGIN), comparisons.pairs(comparisons.overall)
    excesses, verdicts = truths([*controls.items()], np.divide).round(9) - 1, levels["verdict"]
    good = verdicts.isin(["better", "equivalent", "no worse"])
    untrue = (
        (good & (excesses.min(axis=0) > MARGIN - 1e-6))
        | ((verdicts == "equivalent") & (excesses.max(axis=0) < 1e-6 - MARGIN))
        | ((verdicts == "better") & (excesses.min(axis=0) >= 0))
        | ((verdicts == "worse") & (excesses.max(axis=0) <= 0))
    )
    wrong = {
        "any untrue verdict": untrue.any(),
        "any interval of an excess": misses(levels, excesses),
        "any against handcrafted": misses(
            comparisons.against(controls), LEVEL * truths([*controls.items()], np.subtract)
        ),
        "any pair": misses(pairs, LEVEL * truths([*pairs.index], np.subtract)),
    }
    if len(families := comparisons.families()) and not (scenario.law == "stuck" and scenario.excess):
        wrong["model-based against model-free"] = misses(families, np.zeros((1, 1)))
    if scenario.law == "stuck" and scenario.excess:
        wrong[NOT_CLAIMED] = good.any()
    return wrong


def errors(scenario: Scenario, seed: int) -> dict[str, float]:
    """What one study got wrong: in the textbook's tables at its first size, and in its verdicts at any."""
    sizes = [round(scenario.runs * look) for look in LOOKS]
    trials = draw(replace(scenario, runs=sizes[-1]), np.random.default_rng(seed))

    def look(size: int) -> dict[str, bool]:
        """A control that nearly holds steady must be judged afresh. Otherwise one analysis serves all."""
        result = analyze(trials[trials["run"] < size], textbook=False) if scenario.fading < 1 else whole
        runs = result.runs.rename(columns={"decisions": "value"}).assign(hours=np.nan, censored=0, noise=0)
        return errors_at_a_look(scenario, runs[runs["run"].astype(int) < size], result.blocks)

    whole = analyze(trials, textbook=False)
    looks = [look(size) for size in sizes]
    wrong = {test: any(each[test] for each in looks) for test in looks[0]}
    if scenario.excess:
        return wrong
    first = analyze(trials[trials["run"] < scenario.runs], margin=MARGIN)
    return textbook_alarms(first, identical=scenario.spreads == EQUAL) | wrong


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


def most_allowed(studies: int) -> float:
    """The count that a test at its stated level stays under in 999 of 1,000 such experiments."""
    return binom.ppf(0.999, studies, ALPHA)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", default=["skewed", "margin"], help=f"all, markov, {', '.join(SCENARIOS)}"
    )
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    names = [*SCENARIOS, "markov"] if options.scenarios == ["all"] else options.scenarios
    seeds, allowed, too_many = (
        range(options.seed, options.seed + options.studies),
        most_allowed(options.studies),
        False,
    )
    print(f"Errors in {options.studies} studies; 5% and sampling error allow {allowed:.0f}")
    with multiprocessing.Pool(options.jobs) as pool:
        for name in names:
            if name == "markov":
                counts = pd.Series({"any state not Markov": sum(pool.map(markov_alarm, seeds))})
            else:
                counts = pd.DataFrame(pool.map(partial(errors, SCENARIOS[name]), seeds)).sum()
            print(f"\n{name}: {SCENARIOS.get(name, '')}", counts.to_string(), sep="\n", flush=True)
            too_many |= (counts.drop(NOT_CLAIMED, errors="ignore") > allowed).any()
    sys.exit(int(too_many))


if __name__ == "__main__":
    main()
