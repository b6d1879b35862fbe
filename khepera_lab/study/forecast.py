"""How large a study is, and how long a robot would take over it."""

from statistics import fmean

from khepera_lab.experiment import Experiment

SAMPLE_LEARNERS = 8
SAMPLE_TRIALS = 100


def robot_hours(experiment: Experiment) -> float:
    """Scaled up from a simulated run each of some of its learners. Time between trials is left out."""
    study, labels = experiment.study, list(experiment.learners)
    if not experiment.simulated:
        experiment = Experiment(
            study.model_copy(update={"reset": "carry-on" if study.reset == "carry-on" else None}),
            recorded=True,
        )
    sample = labels[:: -(-len(labels) // SAMPLE_LEARNERS)]
    runs = [experiment.run(label, trials=min(study.trials, SAMPLE_TRIALS)) for label in sample]
    trial_s = fmean(trial.seconds for run in runs for trial in run.trials)
    return trial_s * len(labels) * study.runs * study.trials / 3600


def forecast(experiment: Experiment) -> str:
    study, learners = experiment.study, len(experiment.learners)
    return (
        f"Learners: {', '.join(experiment.learners)}.\n"
        f"Runs: {learners * study.runs:,} ({study.runs:,} a learner), of {study.trials:,} trials each.\n"
        f"Robot hours: about {robot_hours(experiment):,.1f}, going by a sample in the simulator."
    )
