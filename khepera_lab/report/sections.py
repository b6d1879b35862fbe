"""The tables as a reader meets them: the title of each, and how to read it."""

from typing import NamedTuple

import pandas as pd

from analysis import Analysis


class Section(NamedTuple):
    """In both, `{measure}` stands for the measure's name and `{direction}` for which way is better."""

    title: str
    legend: str


AT_ONCE = (
    "The 95% intervals hold all at once, however often the study is looked at; p and verdict follow them."
)
SECTIONS = {
    "learners": Section(
        "The learners: {measure} a trial ({direction})",
        "Low and high bound the 95% interval of the mean, and final is the mean over the last trials. Regret "
        "is what a run loses to the control. Trials to level is how many pass before ten in a row average "
        "within the margin of the control; empty means never.",
    ),
    "improvement": Section(
        "Interquartile mean and probability of improvement, of final {measure}",
        "The interquartile mean (IQM) is that of the middle half of the runs. The probability of improvement "
        "is the chance that a run ends better than one of the control. Their 95% intervals are for a fixed "
        "number of runs.",
    ),
    "equivalence": Section(
        "Final {measure} beside the control's",
        "Excess is the share beyond the control's level; a control that does not learn is measured over all "
        f"its trials. {AT_ONCE} A fault in a share of runs up to Unseen could have been missed. Runs needed "
        "is how many in all give an 80% chance of a verdict, if the truth is as estimated.",
    ),
    "marginal_means": Section(
        "Marginal means of {measure}",
        f"Each level's mean over the other factors, and its difference from the best level. {AT_ONCE}",
    ),
    "factorial": Section(
        "Factorial ANOVA of {measure} by the swept settings",
        "Type II sums of squares. Learners that sweep nothing stand outside it.",
    ),
    "families": Section(
        "Model-based against model-free, in {measure}",
        "The planned contrast, in which each learner has the same weight, with its 95% interval.",
    ),
    "against_control": Section(
        "Against the control, in {measure} over all trials",
        f"The learner's mean less the control's, learning included. {AT_ONCE}",
    ),
    "pairs": Section("All pairs, in {measure} over all trials", f"The first less the second. {AT_ONCE}"),
    "final_pairs": Section("All pairs, in final {measure}", f"The first less the second. {AT_ONCE}"),
    "one_way": Section(
        "One-way ANOVA of {measure}",
        "Of the runs' means, without the random policy. The robust p does not assume equal variances. η² and "
        "ω² are the share of the variance explained, in the sample and in the long run.",
    ),
    "blocked": Section(
        "ANOVA of {measure} with blocks", "The learners' effect, once that of the blocks is allowed for."
    ),
    "welch": Section(
        "Welch's ANOVA of {measure}",
        "Its p comes from shuffling runs between learners, since that from the F distribution is too small "
        "when a few runs are skewed.",
    ),
    "mixed": Section(
        "Mixed ANOVA of {measure}, by learner and block of trials",
        "The term trials asks whether they learn, and learner:trials whether they do so differently. The "
        "p-values have the Greenhouse–Geisser correction ε.",
    ),
    "whole_curves": Section(
        "Permutation test of whole learning curves",
        "Whole runs are shuffled between learners. It assumes nothing of their distribution.",
    ),
    "assumptions": Section(
        "Checks of the assumptions",
        "A small p speaks against what the textbook p-values assume. The verdict does not rest on those.",
    ),
}
IMPROVEMENT = [f"{name}{end}" for name in ("iqm", "improvement") for end in ("", "_low", "_high")]


class Shown(NamedTuple):
    """A table with its words."""

    title: str
    legend: str
    table: pd.DataFrame


def shown_tables(analysis: Analysis) -> dict[str, Shown]:
    """The tables that have rows, in reading order. That of the learners is split, to fit on a page."""
    learners, measure = analysis.learners, analysis.measure
    tables = analysis.tables() | {
        "learners": learners.drop(columns=IMPROVEMENT, errors="ignore"),
        "improvement": learners.filter(IMPROVEMENT)[learners["runs"] > 1],
    }
    return {
        name: Shown(title.format(measure=measure.name, direction=measure.direction), legend, tables[name])
        for name, (title, legend) in SECTIONS.items()
        if len(tables[name])
    }
