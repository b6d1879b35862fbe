"""Result tables for other eyes and other programs: as text cells, JSON, CSV and LaTeX."""

import unicodedata
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd

from analysis.study import Analysis
from analysis.verdicts import format_p, verdict

SHARES = {"success", "true_success", "unseen", "improvement", "improvement_low", "improvement_high"}
COUNTS = {"runs", "trials", "timeouts", "trials_to_level", "wasted_decisions", "count"}
COUNTS |= {"runs_needed", "more_runs"}
TENTHS = {"wasted_minutes", "more_robot_hours"}
HEADING_WIDTH, LONG_TEXT = 8, 24  # letters, beyond which LaTeX wraps them
HEADINGS = {
    "sum_sq": "sum of squares",
    "df_error": "error df",
    "p_robust": "robust p",
    "p_from_f": "p from F",
    "partial_eta_sq": "partial η²",
    "partial_omega_sq": "partial ω²",
    "epsilon": "ε",
    "cramers_v": "Cramér's V",
    "iqm": "IQM",
    "iqm_low": "IQM low",
    "iqm_high": "IQM high",
    "improvement": "P(improvement)",
    "improvement_low": "P low",
    "improvement_high": "P high",
    "wasted_minutes": "regret in minutes",
}
GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
CAPITALS = {letter.upper(): GREEK[letter] for letter in "γδθλξπσφψω"}
LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "[": "{[}",
        "]": "{]}",
    }
    | {"<": "$<$", ">": "$>$", "|": "$|$", "*": "{*}", "–": "--", "∞": r"$\infty$"}
    | {letter: f"$\\{name.capitalize()}$" for letter, name in CAPITALS.items()}
    | {"²": "$^2$", "≤": r"$\le$", "≥": r"$\ge$", "−": "$-$"}
    | {letter: f"$\\{name}$" for letter, name in GREEK.items()}  # pdfLaTeX stops at any of them
)


def as_text(table: pd.DataFrame, measure: str = "") -> pd.DataFrame:
    """The table as a reader wants it: the index as columns, numbers rounded, and no empty column.

    The column named `measure` keeps that name as it is.
    """
    headings = HEADINGS | {measure: measure, f"wasted_{measure}": f"regret in {measure}"}
    shares = SHARES - {measure} | ({"excess", "low", "high"} if "excess" in table else set())
    table = table.reset_index().dropna(axis=1, how="all")
    cells = {name: [_cell(value, name, shares) for value in table[name]] for name in table}
    return pd.DataFrame(cells).rename(columns=lambda name: headings.get(name, name.replace("_", " ")))


def _cell(value: Any, column: str, shares: set[str]) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if column == "p" or column.startswith("p_"):
        return format_p(value)
    if column in shares or column.startswith("share"):
        return f"{value:z.1%}".replace("inf%", "∞")
    if column in COUNTS or abs(value) >= 1000:
        return f"{value:z.0f}".replace("inf", "∞")
    if column in TENTHS:
        return f"{value:z.1f}"
    return f"{value:z.3g}" if abs(value) < 1 else f"{value:.2f}"


def as_json(table: pd.DataFrame) -> dict[str, Any]:
    """Rows by name. JSON has neither NaN nor infinity, so both become null."""
    if table.index.nlevels > 1:
        return {str(name): as_json(part.droplevel(0)) for name, part in table.groupby(level=0, sort=False)}
    table = table.replace([np.inf, -np.inf], np.nan)
    return table.astype(object).where(table.notna(), None).rename(index=str).to_dict("index")


def analysis_as_json(analysis: Analysis) -> dict[str, Any]:
    """The verdict, the notes, the settings, and every table but those with a row for each run or trial."""
    long = "runs", "curves", "regret"
    tables = {name: as_json(table) for name, table in analysis.tables().items() if name not in long}
    settings = {name: getattr(analysis, name) for name in ("trials", "last", "margin", "control", "blocks")}
    effect = tables.pop("one_way").get("learner")
    return {
        "verdict": verdict(analysis),
        "notes": analysis.notes,
        "learner_effect": effect,
        "measure": analysis.measure.name,
        "higher_is_better": analysis.measure.higher_is_better,
        **settings,
        **tables,
    }


def as_csv(table: pd.DataFrame) -> str:
    """Every digit. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    cells = table.reset_index().astype(object).map(_as_text)
    return cells.to_csv(index=False, lineterminator="\n")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("-=+@\t\r")) else cell


def as_latex(table: pd.DataFrame, measure: str = "") -> str:
    """A `tabular` of `as_text`, for the booktabs package. Headings and long texts wrap, to fit a page."""
    text = as_text(table, measure)
    numeric = numeric_columns(text)
    columns = [
        _latex_column(name, cells, is_numeric)
        for (name, cells), is_numeric in zip(text.items(), numeric, strict=True)
    ]
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*columns, strict=True))
    alignment = "".join("r" if is_numeric else "l" for is_numeric in numeric)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _latex_column(name: str, texts: pd.Series, is_numeric: bool) -> list[str]:
    cells = [(text.replace("-", "−") if is_numeric else text).translate(LATEX) for text in texts]
    if texts.str.len().max() > LONG_TEXT:
        cells = [rf"\parbox[t]{{11em}}{{\raggedright {cell}\strut}}" for cell in cells]
    lines = wrap(name, HEADING_WIDTH, break_long_words=False)
    heading = r"\\".join(line.translate(LATEX) for line in lines)
    if len(lines) > 1:
        heading = rf"\begin{{tabular}}[b]{{@{{}}{'r' if is_numeric else 'l'}@{{}}}}{heading}\end{{tabular}}"
    return [heading, *cells]


def numeric_columns(text: pd.DataFrame) -> list[bool]:
    """Which columns of `as_text` to align on the right."""
    return [bool(cells.str.fullmatch(r"[-+<\d.e%∞ ]*").all()) for _, cells in text.items()]
