"""Writes the report, one HTML file that needs no network, and its figures and tables as files."""

import json
from dataclasses import asdict, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from analysis.charts import COLOURS, Chart, Curves, charts
from analysis.statistics.variance import ALPHA
from analysis.tables import as_csv, as_latex, as_text, numeric_columns
from analysis.verdicts import headline, verdict
from khepera_lab.records import FILE_NAME, REPORT_HTML, Records
from khepera_lab.report.behaviour import Behaviour
from khepera_lab.report.methods import paragraph, place
from khepera_lab.report.player import playable
from khepera_lab.report.sections import shown_tables
from khepera_lab.report.summary import Summary
lazy from analysis import plots

MAX_ROWS = 1000  # of a table in the page
WRITTEN = ".written"  # the list of the figures and tables in a folder that are ours
# JavaScript takes these for numbers.
NOT_JSON = {"NaN": None, "Infinity": "Infinity", "-Infinity": "-Infinity"}


def write_page(summary: Summary, folder: Path) -> Summary:
    """Write `report.html` into `folder`, whole or not at all, and give the summary with its path.

    Raises ValueError if the folder holds another study.
    """
    if (folder / FILE_NAME).exists() and not (summary.study and summary.study.folder.samefile(folder)):
        raise ValueError(f"{folder} holds a study with a report of its own; choose another folder")
    analysis, study = summary.analysis, summary.study
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {
        "cells": lambda table: _cells(table, analysis.measure.name),
        "plotted": _plotted,
        "yaml": lambda data: yaml.safe_dump(data, sort_keys=False, allow_unicode=True),
    }
    drawn = charts(analysis)
    page = templates.get_template("report.html.jinja").render(
        summary=summary,
        analysis=analysis,
        place=place(study) if study else None,
        headline=headline(analysis),
        verdict=verdict(analysis),
        methods=paragraph(summary),
        tables=shown_tables(analysis),
        charts=drawn,
        first_chart=_first_chart(drawn),
        behaviour=_behaviour(study) if study else None,
        player=playable(study, analysis) if study else None,
        plotly=(files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8"),
    )
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{REPORT_HTML}"
    draft.write_text(page, encoding="utf-8")
    return replace(summary, report=draft.replace(folder / REPORT_HTML))


def write_files(summary: Summary, folder: Path) -> None:
    """Write `figures` as SVG and PDF with their captions, `tables` as CSV and LaTeX, and `methods.txt`.

    What an earlier call wrote into `folder` and this one does not is removed, lest a paper mix two analyses.
    """
    analysis, own = summary.analysis, _own_tables(summary.study) if summary.study else {}
    texts = {"methods.txt": paragraph(summary) + "\n"}
    whole = {name: table for name, table in (analysis.tables() | own).items() if len(table)}
    shown = whole | {name: each.table for name, each in shown_tables(analysis).items()}
    texts |= {f"tables/{name}.csv": as_csv(table) for name, table in whole.items()}
    texts |= {f"tables/{name}.tex": as_latex(table, analysis.measure.name) for name, table in shown.items()}
    contents = {name: text.encode() for name, text in texts.items()}
    for name, chart in charts(analysis).items():
        figure = plots.draw(chart)
        contents |= {f"figures/{name}.{suffix}": plots.render(figure, suffix) for suffix in ("svg", "pdf")}
        contents[f"figures/{name}.txt"] = f"{plots.caption(chart)}\n".encode()
    earlier = (folder / WRITTEN).read_text(encoding="utf-8").split() if (folder / WRITTEN).exists() else []
    for path in [*folder.glob("figures/*"), *folder.glob("tables/*")]:
        if path.relative_to(folder).as_posix() in earlier:
            path.unlink()
    for name, content in (contents | {WRITTEN: "\n".join(contents).encode()}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _first_chart(drawn: dict[str, Chart]) -> str:
    """The one that answers the study's question: which setting, or else which learner."""
    curves = drawn["curves"]
    is_crowded = isinstance(curves, Curves) and len(curves.lines) > len(COLOURS) + 2
    choices = ["interaction", "marginal_means", *["runs"] * is_crowded, "regret", "curves"]
    return next(name for name in choices if name in drawn)


def _plotted(chart: Chart) -> dict[str, Any]:
    """The chart as report.js takes it."""
    data = json.loads(json.dumps(asdict(chart)), parse_constant=NOT_JSON.get) | {"kind": type(chart).__name__}
    if isinstance(chart, Curves):
        data |= {name: getattr(chart, name) for name in ("has_intervals", "has_room_for_intervals")}
    return data


def _own_tables(records: Records) -> dict[str, pd.DataFrame]:
    behaviour = Behaviour(records)
    tables = {"macros": behaviour.macros(), "markov": behaviour.markov()}
    if policies := {policy.learner: policy.table for policy in behaviour.policies()}:
        tables["policies"] = pd.concat(policies, names=["learner"])
    return tables


def _behaviour(records: Records) -> dict[str, Any]:
    behaviour = Behaviour(records)
    markov = behaviour.markov()
    return {
        "policies": behaviour.policies(),
        "macros": behaviour.macros(),
        "tested": len(markov),
        "not_markov": markov[markov["p"] < ALPHA] if len(markov) else markov,
    }


def _cells(table: pd.DataFrame, measure: str) -> dict[str, Any]:
    text = as_text(table.head(MAX_ROWS), measure)
    rows = text.to_numpy().tolist()
    return {
        "header": list(text),
        "rows": rows,
        "numeric": numeric_columns(text),
        "more": len(table) - len(rows),
    }
