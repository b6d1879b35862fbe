"""`khepera analyze` and `khepera anova`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

AsJson = Annotated[bool, Option("--json", help="Print the results as JSON, and nothing else.")]


def _column(holding: str) -> Any:
    return Option(metavar="COLUMN", help=f"A CSV file's column of {holding}.")


def _repeatable(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{help} Repeatable.", default_factory=list, show_default=False)


def analyze(
    sources: Annotated[list[Path], Argument(metavar="DIR_OR_CSV...", help="Study folders or trial logs.")],
    blocks: Annotated[
        list[str], _repeatable("--block", "COLUMN", "Allow for robot, day, source or any column.")
    ],
    factors: Annotated[
        list[str], _repeatable("--factor", "COLUMN", "A CSV file's column of a swept setting.")
    ],
    based: Annotated[list[str], _repeatable("--model-based", "NAME", "Count this learner as model-based.")],
    free: Annotated[list[str], _repeatable("--model-free", "NAME", "Count this learner as model-free.")],
    as_json: AsJson = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a report, figures and tables here.")
    ] = None,
    control: Annotated[str | None, Option(help="The learner to match.  [default: handcrafted]")] = None,
    margin: Annotated[float | None, Option(help="Of equivalence.  [default: the study's, or 0.1]")] = None,
    trials: Annotated[int | None, Option(help="Use the first N trials.  [default: a typical run's]")] = None,
    last: Annotated[int | None, Option(help="Trials that give the final level.  [default: a fifth]")] = None,
    learner_column: Annotated[str, _column("learners")] = "learner",
    run_column: Annotated[str, _column("runs")] = "run",
    trial_column: Annotated[str, _column("trial numbers")] = "trial",
    decisions_column: Annotated[str, _column("the cost of a trial")] = "decisions",
    seconds_column: Annotated[str, _column("robot time")] = "seconds",
    outcome_column: Annotated[str, _column("outcomes")] = "outcome",
) -> None:
    """Compare the learners in studies or trial logs, with the run as the unit."""
    from analysis import Columns
    from analysis.tables import analysis_as_json
    from khepera_lab import report

    names = learner_column, run_column, trial_column, decisions_column, seconds_column, outcome_column
    summary = report.summarise(
        sources,
        Columns(*names, factors=factors, blocks=blocks),
        families=dict.fromkeys(based, "model-based") | dict.fromkeys(free, "model-free"),
        control=control,
        margin=margin,
        horizon=trials,
        last=last,
    )
    if out:
        summary = report.write_page(summary, out)
        report.write_files(summary, out)
    if as_json:
        print(json.dumps(analysis_as_json(summary.analysis), indent=2, allow_nan=False))
    else:
        report.show(summary, every_table=True)


def anova(
    file: Annotated[Path, Argument(metavar="FILE.csv", help="A table with one observation a row.")],
    response: Annotated[str, Option(metavar="COLUMN", help="The numbers to explain.")],
    factors: Annotated[list[str], Option("--factor", metavar="COLUMN", help="A factor. Repeatable.")],
    blocks: Annotated[list[str], _repeatable("--block", "COLUMN", "A factor without interactions.")],
    more_factors: Annotated[list[str] | None, Argument(hidden=True, metavar="FACTOR")] = None,
    ss_type: Annotated[int, Option("--type", min=2, max=3, help="Of the sums of squares.")] = 2,
    within: Annotated[str | None, Option(metavar="COLUMN", help="A factor within subjects.")] = None,
    subject: Annotated[str | None, Option(metavar="COLUMN", help="Who is measured repeatedly.")] = None,
    as_json: AsJson = False,
) -> None:
    """One-way, factorial or mixed ANOVA of any tidy CSV file."""
    import analysis
    from analysis import tables
    from khepera_lab.report.terminal import print_table

    if (within is None) != (subject is None):
        raise ValueError("--within and --subject go together")
    factors = [*factors, *(more_factors or [])]  # as in `--factor a b`
    table = analysis.read_table(file, response, [*factors, *blocks, *filter(None, [within, subject])])
    if within and subject:
        terms = analysis.mixed_anova(
            table, response, factors, within, subject, ss_type=ss_type, blocks=blocks
        )
        results = {"terms": terms}
    else:
        results = {"terms": analysis.anova(table, response, factors, ss_type=ss_type, blocks=blocks)}
        for name, test in {"welch": analysis.welch_anova, "tukey": analysis.tukey}.items():
            if len(factors) == 1 and not blocks:
                try:
                    results[name] = test(table, response, factors[0])
                except analysis.DesignError as error:
                    print(f"Left out: {error}", file=sys.stderr)
        results["assumptions"] = analysis.assumptions(table, response, factors, blocks=blocks)
    if as_json:
        print(json.dumps({name: tables.as_json(t) for name, t in results.items()}, indent=2, allow_nan=False))
    else:
        for name, result in results.items():
            print_table(
                f"ANOVA of {response}, type {ss_type}" if name == "terms" else name.capitalize(), result
            )
