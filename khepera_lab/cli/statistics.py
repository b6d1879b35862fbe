"""`khepera analyze` and `khepera anova`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

lazy import analysis
lazy from analysis import Columns
lazy from analysis.reading.labels import tidy
lazy from analysis.tables import analysis_as_json
lazy from khepera_lab import report
lazy from khepera_lab.report.terminal import print_sentences, print_table

AsJson = Annotated[bool, Option("--json", help="Print the results as JSON, and nothing else.")]


def _column(holding: str) -> Any:
    return Option(metavar="COLUMN", help=f"A log's column of {holding}.")


def _repeatable(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{help} Repeatable.", default_factory=list, show_default=False)


Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet to read, if a workbook has several.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Such as cp1251.  [default: Unicode, or else Windows-1252]")
]


def analyze(
    blocks: Annotated[
        list[str], _repeatable("--block", "COLUMN", "Allow for robot, day, source or any column.")
    ],
    factors: Annotated[list[str], _repeatable("--factor", "COLUMN", "A log's column of a swept setting.")],
    based: Annotated[list[str], _repeatable("--model-based", "NAME", "Count this learner as model-based.")],
    free: Annotated[list[str], _repeatable("--model-free", "NAME", "Count this learner as model-free.")],
    sources: Annotated[
        list[Path] | None, Argument(metavar="SOURCE", help="Study folders, logs, or folders of logs.")
    ] = None,
    measure: Annotated[
        str | None, Option(metavar="COLUMN", help="What to compare.  [default: the decisions, or the return]")
    ] = None,
    higher_is_better: Annotated[
        bool | None,
        Option("--higher-is-better/--lower-is-better", help="Needed if the measure's name does not tell."),
    ] = None,
    pattern: Annotated[
        str | None, Option(help="Where paths hold the labels, such as 'logs/{learner}/{run}.csv'.")
    ] = None,
    as_json: AsJson = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a report, figures and tables here.")
    ] = None,
    control: Annotated[str | None, Option(help="The learner to match.  [default: handcrafted]")] = None,
    margin: Annotated[
        float | None, Option(help="The share that counts as no difference.  [default: the study's, or 0.1]")
    ] = None,
    trials: Annotated[int | None, Option(help="Use the first N trials.  [default: a typical run's]")] = None,
    last: Annotated[int | None, Option(help="Trials that give the final level.  [default: a fifth]")] = None,
    learner_column: Annotated[str, _column("learners")] = "learner",
    run_column: Annotated[str, _column("runs")] = "run",
    trial_column: Annotated[str, _column("trial numbers")] = "trial",
    decisions_column: Annotated[str, _column("the decisions that a trial took")] = "decisions",
    seconds_column: Annotated[str, _column("robot time")] = "seconds",
    outcome_column: Annotated[str, _column("outcomes")] = "outcome",
    steps_column: Annotated[str | None, _column("a run's steps so far")] = None,
    wide: Annotated[bool, Option("--wide", help="Each remaining column of the log is a learner.")] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    by_steps: Annotated[
        bool | None,
        Option(
            "--by-steps/--by-episodes",
            help="How to line up runs.  [default: by steps, if they share a budget of steps]",
        ),
    ] = None,
) -> None:
    """Compare the learners in studies or trial logs, with the run as the unit."""
    names = learner_column, run_column, trial_column, decisions_column, seconds_column, outcome_column
    if higher_is_better and decisions_column != "decisions":
        measure = measure or decisions_column
    columns = Columns(
        *names, factors, blocks, measure, pattern, sheet, wide, by_steps, steps_column, encoding
    )
    summary = report.summarise(
        sources or [],
        columns,
        higher_is_better=higher_is_better,
        families={tidy(n): "model-based" for n in based} | {tidy(n): "model-free" for n in free},
        control=control and tidy(control),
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
    file: Annotated[Path, Argument(help="A CSV file or workbook with one observation a row.")],
    response: Annotated[str, Option(metavar="COLUMN", help="The numbers to explain.")],
    factors: Annotated[list[str], _repeatable("--factor", "COLUMN", "A factor between subjects.")],
    within: Annotated[list[str], _repeatable("--within", "COLUMN", "A factor within subjects.")],
    blocks: Annotated[list[str], _repeatable("--block", "COLUMN", "A factor without interactions.")],
    more_factors: Annotated[list[str] | None, Argument(hidden=True, metavar="FACTOR")] = None,
    subject: Annotated[str | None, Option(metavar="COLUMN", help="Who is measured repeatedly.")] = None,
    ss_type: Annotated[int, Option("--type", min=2, max=3, help="The type of sums of squares.")] = 2,
    sheet: Sheet = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """One-way, factorial, repeated-measures or mixed ANOVA of any tidy table."""
    if bool(within) != bool(subject):
        raise ValueError("--within and --subject go together")
    if more_factors and not factors:
        raise ValueError(f"put --factor or --within before {more_factors[0]}")
    if not (factors := [*factors, *(more_factors or [])]) and not within:  # as in `--factor a b`
        raise ValueError("name a factor with --factor, or with --within and --subject")
    labels = [*factors, *blocks, *within, *filter(None, [subject])]
    table = analysis.read_table(file, response, labels, sheet, encoding)
    notes = table.attrs.pop("notes")
    design: dict[str, Any] = {"ss_type": ss_type, "blocks": blocks}
    try:
        if subject:
            results = {"terms": analysis.mixed_anova(table, response, factors, within, subject, **design)}
        else:
            results = {"terms": analysis.anova(table, response, factors, **design)}
    except analysis.DesignError as error:
        raise analysis.DesignError("\n".join([str(error), *notes])) from None
    notes += results["terms"].attrs["notes"]
    if not (subject or blocks) and len(factors) == 1:
        for name, test in {"welch": analysis.welch_anova, "tukey": analysis.tukey}.items():
            try:
                results[name] = test(table, response, factors[0])
            except analysis.DesignError as error:
                notes.append(f"Left out: {error}.")
    if not subject:
        results["assumptions"] = analysis.assumptions(table, response, factors, blocks=blocks)
    if as_json:
        tables = {name: analysis.tables.as_json(result) for name, result in results.items()}
        print(json.dumps(tables | {"notes": notes}, indent=2, allow_nan=False))
        sys.stderr.writelines(f"{note}\n" for note in notes)
    else:
        for name, result in results.items():
            title = f"ANOVA of {response}, type {ss_type}" if name == "terms" else name.capitalize()
            print_table(title, result)
        print_sentences(notes)
