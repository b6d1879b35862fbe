"""The small companions of `khepera run`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from khepera_lab.cli import shared
lazy import learning
lazy from khepera_lab import priors
lazy from khepera_lab.experiment import Experiment
lazy from khepera_lab.records import REPORT_HTML, Records
lazy from khepera_lab.records.writer import recording
lazy from khepera_lab.report import write_report
lazy from khepera_lab.study import Study, starter
lazy from khepera_lab.trial_loop import replay_decisions

Folder = Annotated[Path, Argument(help="A study's folder.")]
Outcome = Literal["success", "failure", "timeout", "period", "aborted"]


def init(
    file: Annotated[Path, Argument(help="The file to write. It must not exist yet.")] = Path("study.yaml"),
    task: shared.TaskOption = None,
) -> None:
    """Write a commented study file to start from."""
    text = starter.starter(task, file.parent)
    with file.open("x", encoding="utf-8") as output:
        output.write(text)
    print(f"Wrote {file}. Check it with: khepera run {file} --dry-run", file=sys.stderr)


def schema() -> None:
    """Print the JSON Schema of study files, for an editor."""
    print(starter.schema())


def correct(
    folder: Folder,
    learner: Annotated[str, Option(help="Its label, as in trials.csv.")],
    trial: Annotated[int, Option(min=1, max=10**9, help="The trial's number.")],
    outcome: Annotated[Outcome, Option(help="What really happened. A false success is a timeout.")],
    run: shared.RunNumber = 1,
    decisions: Annotated[int | None, Option(help="The decision at which an unsensed success came.")] = None,
    reward: Annotated[
        float | None, Option(help="The true total of the task's own measure, as the report shows it.")
    ] = None,
    note: Annotated[str, Option(help="Why, for the records.")] = "",
) -> None:
    """Correct a wrongly sensed outcome, and renew the report. The original is kept."""
    measure = Records.read(folder).task.measure
    if measure and reward is None and outcome not in ("aborted", "period"):
        raise ValueError("this task is judged by its reward, so give the trial's true total with --reward")
    with recording(folder) as recorder:
        recorder.correct(learner, run, trial, outcome, decisions, note, reward)
    print("Corrected." if reward is None else f"Corrected, with {measure} {reward:g}.", file=sys.stderr)
    if (folder / REPORT_HTML).exists():
        print(f"Renewed {write_report(folder).report}.", file=sys.stderr)


def policy(
    folder: Folder,
    file: Annotated[Path, Argument(help="The text file to write. It must not exist yet.")],
    learner: Annotated[str, Option(help="Its label, as in trials.csv.")] = "default",
    run: shared.RunNumber = 1,
) -> None:
    """Save what a run learnt as readable text, to be run frozen."""
    shared.require_new(file)
    records = Records.read(folder)
    seed = records.seeds(learner, run).learner
    experiment = Experiment.of(records, simulating=False)
    rebuilt = experiment.learner(learner, seed)
    replay_decisions(records.history(learner, run), rebuilt, experiment.masks)
    learning.save_policy(rebuilt, file)
    print(f"Wrote {file}. In a study's learners: {{name: frozen, policy: {file}}}", file=sys.stderr)


def prior(
    file: Annotated[Path, Argument(help="The text file to write. It must not exist yet.")],
    study: Annotated[Path | None, Argument(help="A study file, for its task, arena and cost.")] = None,
    calibration: Annotated[Path | None, Option(help="Train on twins of this robot.")] = None,
    records: Annotated[Path | None, Option(help="Learn from this study folder's decisions instead.")] = None,
    task: shared.TaskOption = None,
    robots: Annotated[int | None, Option(min=1, max=1000, help="How many to draw.  [default: 40]")] = None,
    seed: shared.Seed = None,
) -> None:
    """Train in the simulator, or on earlier records, for a session to start from."""
    if records and (study or task or calibration or robots or seed is not None):
        raise ValueError("--records takes no study file, --task, --calibration, --robots or --seed")
    shared.require_new(file)
    if records:
        learnt = priors.from_records(Records.read(records))
    else:
        settings = Study.load(study, task=task, calibration=calibration, seed=seed)
        learnt = priors.from_twins(settings, robots or priors.TWINS)
    learning.save_policy(learnt, file)
    same = f" {study}" * bool(study) + f" --task {task}" * bool(task)
    print(f"Wrote {file}. Use it with: khepera run{same} --learner default --prior {file}", file=sys.stderr)
