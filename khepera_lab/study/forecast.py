"""How large a study is, and how long a robot would take over it, going by a sample in the simulator."""

from statistics import fmean

import numpy as np

from khepera_lab.experiment import Experiment
from khepera_lab.settling.rehearsal import analysis_of, rehearse
from khepera_lab.settling.rounds import Plan, Round, controls_of

SAMPLE_LEARNERS = 8
SAMPLE_TRIALS = 100  # of a run
SAMPLE_ROUNDS = (6, 20)  # the least and the most
SAMPLE_RUNS = 40  # in all, where that allows the least rounds


def forecast(experiment: Experiment, until_settled: bool = False) -> str:
    """The study's learners, runs and robot hours, in words. Time between trials is left out."""
    study, labels = experiment.study, list(experiment.learners)
    stand_in, at_most = _stand_in(experiment), "at most " * until_settled
    sample = labels[:: -(-len(labels) // SAMPLE_LEARNERS)]
    trial_s = fmean(trial.seconds for label in sample for trial in stand_in.run(label).trials)
    plan = Plan(experiment, settling=until_settled and not experiment.simulated)
    run_hours = {label: trial_s * plan.length(label) / 3600 for label in labels}
    most_hours, count = study.runs * sum(run_hours.values()), len(labels) * study.runs
    lines = [
        f"Learners: {', '.join(labels)}.",
        f"Runs: {at_most}{count:,} ({study.runs:,} a learner), of {study.trials:,} trials each.",
        f"Robot hours: {at_most or 'about '}{most_hours:,.1f}, going by a sample in the simulator.",
    ]
    if until_settled and len(labels) <= SAMPLE_LEARNERS:
        runs = _runs_to_settle(experiment, stand_in)
        hours = sum(run_hours[label] * n for label, n in runs.items())
        each = ", ".join(f"{n} of {label}" for label, n in runs.items())
        lines.append(f"Until settled: probably about {hours:,.1f} robot hours, a rough guess. Runs: {each}.")
    return "\n".join(lines)


def _stand_in(experiment: Experiment) -> Experiment:
    study = experiment.study if experiment.simulated else experiment.given
    update: dict[str, object] = {"trials": min(study.trials, SAMPLE_TRIALS)}
    if not experiment.simulated:
        update["reset"] = "carry-on" if experiment.study.reset == "carry-on" else None
    return Experiment(study.model_copy(update=update), recorded=True)


def _runs_to_settle(experiment: Experiment, stand_in: Experiment) -> dict[str, int]:
    """If the truth is as the sample has it. A learner runs for as long as any of its comparisons."""
    labels, most = list(stand_in.learners), experiment.study.runs
    numbers = range(1, 1 + int(np.clip(SAMPLE_RUNS // len(labels), *SAMPLE_ROUNDS)))
    if experiment.simulated:
        rounds = [Round(n, {label: stand_in.run(label, n).trials for label in labels}) for n in numbers]
    else:
        env = stand_in.simulator(stand_in.seeds(labels[0], 1))
        rounds = [rehearse(stand_in, env, n, labels) for n in numbers]
    analysis, runs = analysis_of(stand_in, rounds), dict.fromkeys(labels, 0)
    if controls := controls_of(stand_in.learners):
        needed = {
            pair: analysis.equivalence.get("runs_needed", {}).get(pair[0], most) for pair in controls.items()
        }
    else:
        needed = analysis.final_pairs["runs_needed"].to_dict()
    for pair, count in needed.items():
        runs |= {label: max(runs[label], int(np.fmin(count, most))) for label in pair}
    return runs
