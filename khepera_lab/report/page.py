"""Writes the report, one HTML file that needs no network, and its figures and tables as files."""

import base64
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from analysis import Analysis, verdict
from analysis.statistics.variance import ALPHA
from analysis.tables import as_csv, as_latex, as_text, numeric_columns
from khepera_lab.records import FILE_NAME, REPORT_HTML, Records
from khepera_lab.report.behaviour import Behaviour
from khepera_lab.report.player import playable
from khepera_lab.report.sections import TABLES
from khepera_lab.report.summary import Summary

LIBRARIES = ("khepera-lab", "numpy", "pandas", "scipy")


def write_page(summary: Summary, folder: Path) -> Summary:
    """Write `report.html` into `folder`, whole or not at all."""
    if (folder / FILE_NAME).exists() and not (summary.study and summary.study.folder.samefile(folder)):
        raise ValueError(f"{folder} holds a study with a report of its own; choose another folder")
    analysis = summary.analysis
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {
        "cells": _cells,
        "yaml": lambda data: yaml.safe_dump(data, sort_keys=False, allow_unicode=True),
    }
    page = templates.get_template("report.html.jinja").render(
        summary=summary,
        analysis=analysis,
        verdict=verdict(analysis),
        sections=TABLES,
        figures={name: base64.b64encode(svg).decode() for name, svg in _figures(analysis, "svg").items()},
        behaviour=_behaviour(summary.study) if summary.study else None,
        player=playable(summary.study, analysis) if summary.study else None,
        versions={name: version(name) for name in LIBRARIES},
    )
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{REPORT_HTML}"
    draft.write_text(page, encoding="utf-8")
    return replace(summary, report=draft.replace(folder / REPORT_HTML))


def write_files(summary: Summary, folder: Path) -> None:
    """Write the figures as SVG and PDF under `figures`, and the tables as CSV and LaTeX under `tables`."""
    tables = summary.analysis.tables()
    if summary.study:
        behaviour = Behaviour(summary.study)
        tables |= {"macros": behaviour.macros(), "markov": behaviour.markov()}
        if policies := {policy.learner: policy.table for policy in behaviour.policies()}:
            tables["policies"] = pd.concat(policies, names=["learner"])
    files: dict[str, bytes] = {}
    for name, table in tables.items():
        if len(table):
            files |= {
                f"tables/{name}.csv": as_csv(table).encode(),
                f"tables/{name}.tex": as_latex(table).encode(),
            }
    for suffix in "svg", "pdf":
        files |= {
            f"figures/{name}.{suffix}": file for name, file in _figures(summary.analysis, suffix).items()
        }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _figures(analysis: Analysis, suffix: str) -> dict[str, bytes]:
    from analysis import plots  # Matplotlib is slow to import, and `khepera analyze` can often do without

    return {name: plots.render(figure, suffix) for name, figure in plots.figures(analysis).items()}


def _behaviour(records: Records) -> dict[str, Any]:
    behaviour = Behaviour(records)
    markov = behaviour.markov()
    return {
        "policies": behaviour.policies(),
        "macros": behaviour.macros(),
        "tested": len(markov),
        "not_markov": markov[markov["p"] < ALPHA] if len(markov) else markov,
    }


def _cells(table: pd.DataFrame) -> dict[str, Any]:
    text = as_text(table)
    return {"header": list(text), "rows": text.to_numpy().tolist(), "numeric": numeric_columns(text)}
