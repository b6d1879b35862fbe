"""From trials to runs, the unit of analysis: a run's trials share its luck, and are not independent."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.reading.labels import NAMED, listing
from analysis.reading.log import SETTING, settings_in
from analysis.reading.measure import DECISIONS, VALUE, Measure

MAX_LEARNERS = 200
LAST_SHARE = 0.2  # of the trials, over which a learner's final level is measured
MEASURED = ("trial", "decisions", "reward", "ticks", "seconds", "outcome", "true_success")
LABELS = ("algorithm", "family", "round", "condition", "robot", "release")  # of a run, and optional
FAILING_EARLY = "Failing early is no gain"
TELLING_TRIALS = 10  # two varying runs that agree on this many values, or on their times, are no coincidence


def final_trials(trials: int) -> int:
    """How many of a run's trials give its final level, unless the user says otherwise."""
    return max(round(LAST_SHARE * trials), 1)


class Runs:
    """`table` has a row for each run, and `trials` the trials that count, with their `unit` and `position`.

    All runs are measured over the same first `horizon` trials, since a shorter run has a higher mean just for
    having learnt less. `notes` says what was left out. In both tables the `measure` is the column `value`.

    A trial with a `repeat_of` was played by a copy of the learner as it stood before that trial. Such
    `repeats` count only among the `late` trials, which give the final level.
    """

    def __init__(
        self,
        trials: pd.DataFrame,
        blocks: Sequence[str] = (),
        horizon: int | None = None,
        last: int | None = None,
        measure: Measure = DECISIONS,
    ) -> None:
        self.measure = measure
        self.notes: list[str] = []
        trials = _labelled(trials, blocks, measure)
        by_run = trials.groupby(["source", "learner", "run"], observed=True, sort=False)
        trials = trials.assign(
            unit=by_run.ngroup(), position=by_run["trial"].rank(method="dense").astype(int)
        )
        labels = ["source", "learner", "run", *LABELS, *blocks, *settings_in(trials)]
        first = trials.sort_values("position", kind="stable").drop_duplicates("unit").set_index("unit")
        self.table = first[list(dict.fromkeys(labels))].sort_index().astype(str)
        self.table["trials"] = trials[trials["repeat_of"].isna()].groupby("unit")["position"].max()
        self.settings = settings_in(trials)
        trials = self._without_copies(self._without_aborted(trials))
        self.is_a_cost = bool((measure.cost_sign * trials[VALUE]).min() >= 0)  # which a short trial saves
        trials = self._with_failures_charged(trials)
        self._note_releases(trials)
        is_repeat = trials["repeat_of"].notna()
        self.trials, self.repeats = trials[~is_repeat], trials[is_repeat]
        self.horizon = self._choose_horizon(horizon)
        self.last = final_trials(self.horizon) if last is None else last
        if not 1 <= self.last <= self.horizon:
            raise ValueError(f"last must be from 1 to the {self.horizon} trials analysed, not {last}")
        self.trials = self.trials[self.trials["position"] <= self.horizon]
        self._measure()

    @property
    def is_cut_off(self) -> bool:
        """Whether a trial that did not succeed would have cost more, had it gone on until it did.

        That is not so where no trial can succeed, and each is scored for a fixed time.
        """
        is_a_length = self.measure.name in ("decisions", "ticks", "seconds")
        has_a_goal = is_a_length or (self.trials["outcome"] == "success").any()
        return self.is_a_cost and bool(has_a_goal or self.trials[VALUE].nunique() == 1)

    def binned(self, bins: int) -> pd.Series:
        """Each run's mean value in blocks of consecutive trials, by `unit` and the middle `trial`."""
        positions = np.arange(1, self.horizon + 1)
        block = (positions - 1) * min(bins, self.horizon) // self.horizon
        middles = (np.bincount(block, positions) / np.bincount(block))[block]
        keys = [self.trials["unit"], middles[self.trials["position"] - 1]]
        return self.trials[VALUE].groupby(keys).mean().rename_axis(["unit", "trial"])

    def _name(self, unit: int) -> str:
        run = self.table.loc[unit]
        return f"{run.learner} run {run.run}" + (f" of {run.source}" if self._several_sources else "")

    @property
    def _several_sources(self) -> bool:
        return self.table["source"].nunique() > 1

    def _without_aborted(self, trials: pd.DataFrame) -> pd.DataFrame:
        """An aborted trial was cut short from outside, and would pass for a quick one."""
        aborted = trials[trials["outcome"] == "aborted"]
        if len(aborted):
            names = (f"{self._name(t.unit)} trial {t.trial:g}" for t in aborted.head(NAMED).itertuples())
            self.notes.append(f"Aborted trials are left out: {listing(names, len(aborted))}.")
        trials = trials.drop(aborted.index)
        if trials.empty:
            raise ValueError("there is no finished trial to analyse")
        for twice in trials[trials.duplicated(["unit", "position"])].head(1).itertuples():
            raise ValueError(
                f"{self._name(twice.unit)} has trial {twice.trial:g} more than once; give each run a "
                "number of its own, or name the column that tells them apart as a factor"
            )
        return trials

    def _without_copies(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Two studies with one seed hold the very same runs, or the start of them: no new evidence."""
        if not self._several_sources:
            return trials
        hashes = pd.util.hash_pandas_object(trials[["position", VALUE, "seconds"]], index=False)
        by_run = trials.groupby("unit")
        varied = by_run[[VALUE, "seconds"]].nunique() > 3
        telling = varied["seconds"] | (varied[VALUE] & (by_run.size() >= TELLING_TRIALS))
        rows = trials[["unit", "learner", "run", "position"]].assign(
            digest=hashes, length=by_run["position"].transform("size")
        )
        rows = rows.sort_values(["length", "unit", "position"], ascending=[False, True, True])
        rows["so_far"] = rows.groupby("unit")["digest"].cumsum()
        is_copy = telling & rows.duplicated(["learner", "run", "so_far"]).groupby(rows["unit"]).all()
        if len(copies := is_copy.index[is_copy]):
            names = listing(map(self._name, copies[:NAMED]), len(copies))
            self.notes.append(f"Runs that repeat another source's, trial for trial, count once: {names}.")
        self.table = self.table.drop(copies)
        return trials[~trials["unit"].isin(copies)]

    def _with_failures_charged(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Where every step costs, failing early would pass for being quick.

        The limit is on decisions, so a time-out can be quick by the clock too, as a corrected one is.
        """
        failures = ["failure", "timeout"] if self.measure.name in ("seconds", "ticks") else ["failure"]
        failed, costs = trials["outcome"].isin(failures), self.measure.cost_sign * trials[VALUE]
        if not (self.is_a_cost and failed.any()):
            return trials
        if (successes := costs[trials["outcome"] == "success"]).empty:
            self.notes.append("No trial succeeded, so a lower cost may only mean an earlier failure.")
            return trials
        charge = max(costs[~failed].max(), 2 * successes.mean())
        if not (cheap := failed & (costs < charge)).any():
            return trials
        value = self.measure.cost_sign * charge
        self.notes.append(
            f"{FAILING_EARLY}: {cheap.sum():,} failed trials count as {value:g} "
            f"{self.measure.name}, the worse of the worst other trial and twice the mean success."
        )
        return trials.assign(**{VALUE: trials[VALUE].mask(cheap, value)})

    def _note_releases(self, trials: pd.DataFrame) -> None:
        counts = trials["release"].value_counts(sort=False).drop("", errors="ignore")
        if len(counts := counts[counts > 0]) > 1:
            releases = listing(f"{name} ({count:,} trials)" for name, count in counts.items())
            self.notes.append(
                f"The release of khepera-lab changed, and its macros and learners may have too: {releases}."
            )

    def _choose_horizon(self, horizon: int | None) -> int:
        lengths = self.table["trials"]
        if horizon is None:
            finished = self.trials.groupby("unit")["position"].max()
            horizon = min(
                _usual_length(each, self.table["learner"])
                for _, each in finished.groupby(self.table["source"])
            )
        if not 1 <= horizon <= lengths.max():
            raise ValueError(f"trials must be from 1 to {lengths.max()}, the longest run's, not {horizon}")
        if self.trials["position"].max() > horizon:
            self.notes.append(
                f"Only the first {horizon} trials of a run count, though some have {lengths.max()}."
            )
        return horizon

    def _measure(self) -> None:
        table, trials = self.table, self.trials
        outcome, late = trials["outcome"], trials["position"] > self.horizon - self.last
        means = [VALUE, "seconds", "success", "true_success"]
        success = (outcome == "success").astype(float).where(outcome.notna() & (outcome != "period"))
        table[means] = trials.assign(success=success).groupby("unit")[means].mean()
        counted = {"finished": True, "timeouts": outcome == "timeout", "failures": outcome == "failure"}
        table[list(counted)] = pd.DataFrame(counted).groupby(trials["unit"]).sum()
        repeated = self.repeats["repeat_of"].between(self.horizon - self.last + 1, self.horizon)
        columns = ["unit", VALUE, "outcome"]
        self.late = pd.concat([trials.loc[late, columns], self.repeats.loc[repeated, columns]])
        table["final"] = self.late.groupby("unit")[VALUE].mean()
        table["complete"] = (table["trials"] >= self.horizon) & table["final"].notna()
        if len(short := table[~table["complete"]]):
            names = (
                f"{self._name(unit)} ({f'{count} trials' if count < self.horizon else 'its end was aborted'})"
                for unit, count in short["trials"].head(NAMED).items()
            )
            self.notes.append(
                f"Runs that did not reach trial {self.horizon} enter no test: {listing(names, len(short))}."
            )
        self.table = table[table[VALUE].notna()]


def _usual_length(lengths: pd.Series, learners: pd.Series) -> int:
    """The length that half the runs share; or else the shortest, but for runs that were plainly cut short.

    Runs of a fixed number of steps hold more trials or fewer by their merit, so none may be dropped.
    """
    median = lengths.quantile(0.5, interpolation="higher")
    if (lengths == median).mean() >= 0.5 and (lengths >= median).groupby(learners).mean().min() >= 0.5:
        return int(median)
    typical = lengths.groupby(learners).transform("median")
    whole = lengths[lengths >= typical / 2]
    return int(whole.min())


def _labelled(trials: pd.DataFrame, blocks: Sequence[str], measure: Measure) -> pd.DataFrame:
    """The trials with every optional column, and with one learner's name for each combination of settings."""
    if measured := [name for name in blocks if name in (*MEASURED, measure.name)]:
        raise ValueError(
            f"cannot block by {measured[0]}: a block is a condition of a whole run, such as a day"
        )
    required = ["learner", "run", "trial", measure.name, *(name for name in blocks if name != "source")]
    if absent := [name for name in required if name not in trials]:
        raise ValueError(f"the trials have no column {listing(absent)}")
    defaults = {"source": "", **dict.fromkeys(LABELS, ""), "outcome": None}
    defaults |= dict.fromkeys(["seconds", "true_success", "repeat_of"], np.nan)  # type: ignore[arg-type]
    trials = trials.assign(**{name: value for name, value in defaults.items() if name not in trials})
    trials = trials.assign(**{VALUE: trials[measure.name]}).reset_index(drop=True)
    trials = trials.astype(dict.fromkeys([VALUE, "seconds", "true_success", "repeat_of"], float))
    unknown = trials[required[:3]].isna().any(axis=1) | ~np.isfinite(trials[VALUE])
    if (unknown := unknown & (trials["outcome"] != "aborted")).any():
        raise ValueError(
            f"row {unknown.idxmax()} of the trials lacks its learner, run, trial or {measure.name}"
        )
    for name in ["source", "learner", *LABELS, *blocks, *settings_in(trials)]:
        codes, labels = pd.factorize(trials[name])
        merged, texts = pd.factorize(np.array([*map(str, labels), ""], dtype=object))
        trials[name] = pd.Categorical.from_codes(merged[codes], texts)
    return _with_full_names(trials)


def _with_full_names(trials: pd.DataFrame) -> pd.DataFrame:
    keys = ["learner", *settings_in(trials)]
    kinds = trials.drop_duplicates(keys)[[*keys, "algorithm"]].astype(str)
    if len(kinds) > MAX_LEARNERS:
        raise ValueError(f"{len(kinds)} learners are more than the limit of {MAX_LEARNERS}")
    names = kinds["learner"]
    for setting in keys[1:]:
        varies = (kinds.groupby("learner")[setting].transform("nunique") > 1) & (kinds[setting] != "")
        names = names.mask(varies, names + f" {setting.removeprefix(SETTING)}=" + kinds[setting])
    algorithms = kinds["algorithm"].mask(kinds["algorithm"] == "", kinds["learner"])
    kind = trials.groupby(keys, observed=True, sort=False).ngroup()
    return trials.assign(learner=pd.Categorical(names)[kind], algorithm=pd.Categorical(algorithms)[kind])
