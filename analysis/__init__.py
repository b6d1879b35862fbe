"""Statistics and plots over tables of trials, with the run as the unit. Start with `analyze`."""

from importlib import import_module
from types import ModuleType

from analysis.reading.measure import Measure
from analysis.reading.sheet import read_table
from analysis.reading.trials import Columns, read_trials
from analysis.statistics.linear import DesignError
from analysis.statistics.variance import anova, assumptions, mixed_anova, tukey, welch_anova
from analysis.study import Analysis, analyze
from analysis.verdicts import verdict

__all__ = [
    "Analysis",
    "Columns",
    "DesignError",
    "Measure",
    "analyze",
    "anova",
    "assumptions",
    "mixed_anova",
    "read_table",
    "read_trials",
    "tukey",
    "verdict",
    "welch_anova",
]


def __getattr__(name: str) -> ModuleType:
    """`analysis.plots` loads at its first use, since Matplotlib is slow to import."""
    if name in ("plots", "tables"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
