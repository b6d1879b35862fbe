"""What the decisions show: each learnt policy, how the macros fare, and where the state misleads."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from statsmodels.stats.proportion import proportion_confint

from analysis.reading.labels import listing
from analysis.statistics.markov import STEP, count_histories, markov_test
from analysis.statistics.variance import ALPHA
from khepera_lab.records import Records
from khepera_lab.records.contents import DECISION_DTYPE

MAX_SITUATIONS = 20  # of a policy: the most frequent
NAMED_DIFFERENCES = 3
COMMON_RESULTS = 3
NO_CHANGE = "changes nothing"


@dataclass(frozen=True)
class Policy:
    """What one learner's runs ended up preferring, as a table and in a few sentences."""

    learner: str
    words: str
    table: pd.DataFrame


class Behaviour:
    """Reads one run at a time, and keeps only counts."""

    def __init__(self, records: Records) -> None:
        self._records, self._task = records, records.task
        self._shape = len(self._task.masks), len(self._task.macros)
        self._digits = self._task.digits.tolist()
        self._histories: Counter[tuple[int, ...]] = Counter()
        self._changes: Counter[tuple[int, ...]] = Counter()  # macro, state, next state
        self._seconds = np.zeros(len(self._task.macros))
        self._tries: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(self._shape))
        self._votes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(self._shape))
        self._leads: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(self._shape))
        runs = records.runs()
        # The random policy's misuse of the macros would swamp what the others do with them.
        sensible = [run for run in runs if records.learners[run[0]].algorithm != "random"]
        for learner, run in sensible or runs:
            self._add(learner, run)

    def _add(self, learner: str, run: int) -> None:
        trials = [trial.steps for trial in self._records.history(learner, run, repeats=True)]
        decisions = np.frombuffer(b"".join(trials), DECISION_DTYPE)
        state, action, after = (decisions[name] for name in STEP)
        numbers = np.repeat(np.arange(len(trials)), [len(steps) for steps in trials])
        self._histories.update(count_histories({name: decisions[name] for name in STEP} | {"trial": numbers}))
        self._changes.update(zip(action.tolist(), state.tolist(), after.tolist(), strict=True))
        np.add.at(self._seconds, action, decisions["seconds"])
        if self._records.learners[learner].family != "fixed":
            np.add.at(self._tries[learner], (state, action), 1)
            self._vote(learner, self._records.action_values(learner, run), np.unique(state))

    def _vote(self, learner: str, values: np.ndarray, visited: np.ndarray) -> None:
        """A run has a say in the states that it met. Tied macros share its vote."""
        visited = visited[np.isfinite(values[visited]).any(axis=1)]
        values = values[visited]
        ranked = np.sort(np.pad(values, [(0, 0), (0, 1)], constant_values=np.inf))
        best = np.isclose(values, ranked[:, :1], rtol=1e-9, atol=0)
        votes = best / best.sum(axis=1, keepdims=True)
        self._votes[learner][visited] += votes
        self._leads[learner][visited] += votes * np.nan_to_num(ranked[:, 1:2] - ranked[:, :1], posinf=0)

    def policies(self) -> list[Policy]:
        """One for each learner that learns."""
        tables = {name: self._policy_table(name) for name in self._records.learners if name in self._votes}
        return [Policy(name, _in_words(t), t.head(MAX_SITUATIONS)) for name, t in tables.items() if len(t)]

    def _policy_table(self, learner: str) -> pd.DataFrame:
        """The states that leave a choice, the most frequent first."""
        task, tries, votes = self._task, self._tries[learner], self._votes[learner]
        states = np.flatnonzero(votes.any(axis=1) & (np.sum(task.masks, axis=1) > 1))
        states = states[np.argsort(-tries[states].sum(axis=1), kind="stable")]
        chosen, macros = votes[states].argmax(axis=1), np.array(task.macros)
        agreeing, voting = votes[states, chosen], votes[states].sum(axis=1).round()
        columns = {
            "share": tries[states].sum(axis=1) / tries.sum(),
            "handcrafted": macros[np.take(task.handcrafted, states)] if task.handcrafted else None,
            "learnt": macros[chosen],
            # An optimist rates best what it has never tried.
            "how_sure": np.where(tries[states, chosen] > 0, _sureness(agreeing, voting), "untried"),
            "runs_agreeing": [f"{a:.4g} of {v:.0f}" for a, v in zip(agreeing.round(1), voting, strict=True)],
            "lead": self._leads[learner][states, chosen] / agreeing,
            "times_tried": tries[states, chosen].astype(int),
        }
        return pd.DataFrame(columns, pd.Index([task.descriptions[s] for s in states], name="situation"))

    def macros(self) -> pd.DataFrame:
        """How often each macro ran, for how long, and what it usually changed."""
        rows, by_macro = {}, [Counter[str]() for _ in self._task.macros]
        for (action, state, after), count in self._changes.items():
            by_macro[action][self._change(state, after)] += count
        for action, (name, changes) in enumerate(zip(self._task.macros, by_macro, strict=True)):
            if uses := changes.total():
                results = [each for each in changes.most_common() if each[0] != NO_CHANGE][:COMMON_RESULTS]
                rows[name] = {
                    "uses": uses,
                    "share_of_time": self._seconds[action] / (self._seconds.sum() or 1),
                    "seconds_each": self._seconds[action] / uses,
                    "share_changing_nothing": changes[NO_CHANGE] / uses,
                    "usual_results": "; ".join(f"{change} ({n / uses:.0%})" for change, n in results),
                }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("macro")

    def markov(self) -> pd.DataFrame:
        """Each situation and macro that could be tested, the strongest dependence first."""
        tests = markov_test(self._histories).reset_index()
        if tests.empty:
            return pd.DataFrame()
        words, macros = self._task.descriptions, self._task.macros
        cases = [
            f"After {macros[t.action_before]} in “{words[t.state_before]}”, it "
            f"{self._change(t.state, t.next_state)} {t.share_after:.0%} of "
            f"the time; otherwise {t.share_else:.0%}."
            for t in tests.itertuples()
        ]
        named = tests.assign(
            situation=[words[state] for state in tests["state"]],
            macro=[macros[action] for action in tests["action"]],
            plainest_case=pd.Series(cases).where(tests["p"] < ALPHA),
        )
        return named.set_index("situation")[["macro", "count", "cramers_v", "p", "plainest_case"]]

    def _change(self, state: int, after: int) -> str:
        task, changed = self._task, {"gains": [], "loses": [], "sets": []}  # type: ignore[var-annotated]
        for i, (old, new) in enumerate(zip(self._digits[state], self._digits[after], strict=True)):
            if old != new and task.levels and task.levels[i]:
                changed["sets"].append(f"{task.features[i]} to {task.levels[i][new]}")
            elif old != new:
                changed["gains" if new else "loses"].append(task.features[i])
        return ", ".join(f"{verb} {listing(names)}" for verb, names in changed.items() if names) or NO_CHANGE


def _sureness(agreeing: np.ndarray, voting: np.ndarray) -> np.ndarray:
    """Sure: the exact 95% interval of the share of runs that agree lies above a half."""
    sure = np.zeros(len(voting), bool)
    if (voting > 1).any():
        sure = proportion_confint(np.floor(agreeing + 1e-9), voting, ALPHA, method="beta")[0] > 0.5
    return np.select([sure, agreeing <= voting / 2, voting == 1], ["sure", "split", "one run"], "likely")


def _in_words(table: pd.DataFrame) -> str:
    if table["handcrafted"].isna().all():
        usual = table.head(NAMED_DIFFERENCES)
        return " ".join(
            f"In the state “{row.Index}” it chooses {row.learnt} ({row.how_sure})."
            for row in usual.itertuples()
        )
    differs = table[table["learnt"] != table["handcrafted"]]
    agreement = (
        f"It agrees with the handcrafted policy in {len(table) - len(differs)} of the {len(table)} "
        f"situations that leave a choice, and {1 - differs['share'].sum() / table['share'].sum():.0%} of its "
        "choices fell in those."
    )
    firm = ["sure", "likely"] if table["how_sure"].isin(["sure", "likely"]).any() else ["one run"]
    differences = (
        f"In the state “{row.Index}” it prefers {row.learnt} to {row.handcrafted} ({row.how_sure})."
        for row in differs[differs["how_sure"].isin(firm)].head(NAMED_DIFFERENCES).itertuples()
    )
    return " ".join([agreement, *differences])
