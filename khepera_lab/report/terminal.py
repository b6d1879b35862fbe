"""Results as plain text, which reads the same in a terminal, a log or a pipe."""

import shutil
import textwrap

import pandas as pd

from analysis import verdict
from analysis.tables import as_text, numeric_columns
from khepera_lab.report.sections import TABLES
from khepera_lab.report.summary import Summary

SHORT_COLUMNS = ["runs", "decisions", "final", "success", "wasted_decisions", "wasted_minutes"]
MAX_ROWS = 45  # all pairs of ten learners


def show(summary: Summary, every_table: bool = False) -> None:
    """Print a short table of the learners, or every table, and then the verdict."""
    analysis = summary.analysis
    if every_table:
        for name, section in TABLES.items():
            print_table(section.title, getattr(analysis, name))
    else:
        print_table("", analysis.learners.filter(SHORT_COLUMNS))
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


def print_table(title: str, table: pd.DataFrame) -> None:
    if table.empty:
        return
    text = as_text(table.head(MAX_ROWS))
    columns = []
    for (name, cells), numeric in zip(text.items(), numeric_columns(text), strict=True):
        align, width = str.rjust if numeric else str.ljust, max(map(len, [name, *cells]))
        columns.append([align(cell, width) for cell in [name, *cells]])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if len(table) > MAX_ROWS:
        lines.append(f"and {len(table) - MAX_ROWS} more rows, which --json gives")
    print(*filter(None, [title, *lines]), sep="\n", end="\n\n")
