"""Statistics and plots over tables of trials, with the run as the unit. Start with `analyze`."""

from analysis.reading.measure import Measure
from analysis.reading.sheet import read_table
from analysis.reading.trials import Columns, read_trials
from analysis.statistics.linear import DesignError
from analysis.statistics.variance import anova, assumptions, mixed_anova, tukey, welch_anova
from analysis.study import Analysis, analyze
from analysis.verdicts import verdict
lazy from analysis import plots, tables  # Matplotlib is slow to import

__all__ = [
    "Analysis",
    "Columns",
    "DesignError",
    "Measure",
    "analyze",
    "anova",
    "assumptions",
    "mixed_anova",
    "plots",
    "read_table",
    "read_trials",
    "tables",
    "tukey",
    "verdict",
    "welch_anova",
]
