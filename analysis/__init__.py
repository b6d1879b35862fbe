"""Statistics and plots over tables of trials, with the run as the unit. Every result is a DataFrame."""

from analysis.reading.csv_file import read_table
from analysis.reading.measure import Measure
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
