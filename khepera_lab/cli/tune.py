"""`khepera tune`: better settings for a study, from the simulator."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from khepera_lab.cli import shared
lazy from khepera_lab.runs import tuning
lazy from khepera_lab.runs.tuning import Finding
lazy from khepera_lab.study import Study
lazy from khepera_lab.study.starter import as_yaml
lazy from khepera_lab.study.sweeps import in_words


def tune(
    study: shared.StudyFile = None,
    out: Annotated[Path | None, Option(help="The new study file.  [default: STUDY-tuned.yaml]")] = None,
    task: shared.TaskOption = None,
    learner: shared.Only = None,
    candidates: Annotated[int, Option(min=1, max=2000, help="How many to try in each search.")] = 60,
    runs: Annotated[int, Option(min=1, max=1000, help="How many runs score each candidate.")] = 6,
    trials: shared.Trials = None,
    seed: shared.Seed = None,
    jobs: shared.Jobs = None,
) -> None:
    """Search learners' settings or a task's thresholds in the simulator, and write a study with the best.

    It searches what the study sweeps, so `epsilon: [0, 0.3]` means any value in that range. If the study
    sweeps no setting or threshold, it searches each learner's usual ranges. Fresh runs then check the winner.
    """
    out = out or (study or Path()).parent / f"{Path(study or task or 'study').stem}-tuned.yaml"
    settings = Study.load(study, ranges=True, task=task, learners=learner or None, trials=trials, seed=seed)
    shared.require_new(out)
    tuned, findings = tuning.tune(settings, candidates=candidates, runs=runs, jobs=jobs, progress=_progress)
    said = [_in_words(finding) for finding in findings]
    print("\n".join(said))
    with out.open("x", encoding="utf-8") as file:
        file.write(
            "".join(f"# {line}\n" for text in said for line in text.splitlines()) + as_yaml(tuned, out.parent)
        )
    print(f"Wrote {out}. Run it with: khepera run {out}", file=sys.stderr)


def _progress(subject: str, done: int, total: int) -> None:
    if sys.stderr.isatty() or done == total:
        end = "\n" if done == total else "\r"
        print(f"Tuning {subject}: {done} of {total} candidates", end=end, file=sys.stderr, flush=True)


def _in_words(finding: Finding) -> str:
    low, high = finding.saving
    if finding.confirmed:
        verdict = "That confirms it."
    elif finding.adopted:
        verdict = "That may be luck; more --runs would tell."
    else:
        verdict = "So the untuned values stay."
    sign = -1 if finding.higher_is_better else 1
    return (
        f"{finding.subject}: the best was {in_words(finding.winner)}.\n"
        f"  Mean {finding.measure} a trial, on {finding.runs} fresh runs: "
        f"{sign * finding.cost_after:.4g} with that, and {sign * finding.cost_before:.4g} untuned.\n"
        f"  The 95% interval of the improvement is {low:.3g} to {high:.3g}. {verdict}"
    )
