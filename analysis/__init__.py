"""Statistics and plots over tables of trials, with the run as the unit. Every result is a DataFrame."""

from .csv_file import read_table
from .linear import DesignError
from .study import Analysis, analyze
from .trials import Columns, read_trials
from .variance import anova, assumptions, mixed_anova, tukey, welch_anova
from .wording import verdict

__all__ = [
    "Analysis",
    "Columns",
    "DesignError",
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
