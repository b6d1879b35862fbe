"""Results as plain text, which reads the same in a terminal, a log or a pipe."""

import shutil
import textwrap

import pandas as pd
from rich.cells import cell_len

from analysis import verdict
from analysis.tables import as_text, numeric_columns
from khepera_lab.report.sections import shown_tables
from khepera_lab.report.summary import Summary

MAX_ROWS = 45  # all pairs of ten learners


def show(summary: Summary, every_table: bool = False) -> None:
    """Print a short table of the learners, or every table, and then the verdict."""
    analysis, measure = summary.analysis, summary.analysis.measure.name
    if every_table:
        for title, _, table in shown_tables(analysis).values():
            print_table(title, table, measure)
    else:
        columns = dict.fromkeys(["runs", measure, "final", "success", f"wasted_{measure}", "wasted_minutes"])
        print_table("", analysis.learners.filter(list(columns)), measure)
    print_sentences([*verdict(analysis), *analysis.notes])
    if summary.report:
        print(f"\nReport: {summary.report}")


def print_sentences(sentences: list[str]) -> None:
    """Each on lines of its own, as wide as the terminal."""
    width = min(shutil.get_terminal_size().columns, 110)
    for sentence in sentences:
        print(
            textwrap.fill(
                sentence, width, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
            )
        )


def print_table(title: str, table: pd.DataFrame, measure: str = "") -> None:
    """In aligned columns, of which that of the `measure` keeps its name as it is."""
    if table.empty:
        return
    text = as_text(table.head(MAX_ROWS), measure)
    columns = []
    for (name, cells), numeric in zip(text.items(), numeric_columns(text), strict=True):
        width = max(map(cell_len, [name, *cells]))  # a Chinese letter takes two places
        padded = ((cell, " " * (width - cell_len(cell))) for cell in [name, *cells])
        columns.append([gap + cell if numeric else cell + gap for cell, gap in padded])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if len(table) > MAX_ROWS:
        lines.append(f"and {len(table) - MAX_ROWS} more rows, which --json gives")
    print(*filter(None, [title, *lines]), sep="\n", end="\n\n")
