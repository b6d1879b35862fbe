"""Statistics and plots over tables of trials, with the run as the unit. Start with `analyze`."""

# SciPy and Matplotlib take a second each to import, and keeping records needs neither.
lazy from analysis import plots, tables
lazy from analysis.reading.measure import Measure
lazy from analysis.reading.sheet import read_table
lazy from analysis.reading.trials import Columns, read_trials
lazy from analysis.statistics.linear import DesignError
lazy from analysis.statistics.variance import anova, assumptions, mixed_anova, tukey, welch_anova
lazy from analysis.study import Analysis, analyze
lazy from analysis.verdicts import verdict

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
