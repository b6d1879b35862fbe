"""The title of each of the analysis's tables, and how to read it."""

from typing import NamedTuple


class Section(NamedTuple):
    title: str
    legend: str


TABLES = {
    "learners": Section(
        "The learners",
        "Decisions and seconds are means a trial; low and high bound the 95% interval of the decisions. "
        "Final is the mean over the last trials. Waste is what a run takes beyond the control's, and trials "
        "to level how many pass before ten in a row average within the margin of it (empty: never).",
    ),
    "equivalence": Section(
        "Equivalence at the end (TOST)",
        "Excess is the share of decisions beyond the control's, with its 90% interval. Equivalent means "
        "shown to be within the margin; better and worse mean shown to differ (with Holm's correction), and "
        "estimated to lie beyond it. More runs is how many to add to each for an 80% chance of a verdict, if "
        "the truth is as estimated.",
    ),
    "families": Section(
        "Model-based against model-free",
        "The planned contrast, in decisions a trial, with its 95% interval. Each learner has the same "
        "weight.",
    ),
    "against_control": Section(
        "Against the control, over all trials",
        "Decisions a trial beyond the control's, learning included. The p-values have Holm's correction, "
        "and the 95% intervals hold all at once.",
    ),
    "pairs": Section(
        "All pairs",
        "Decisions a trial of the first less the second. The p-values have Holm's correction, and the 95% "
        "intervals hold all at once.",
    ),
    "one_way": Section(
        "One-way ANOVA",
        "Of the runs' mean decisions, without the random policy. The robust p does not assume equal "
        "variances. η² and ω² are the share of the variance explained, in the sample and in the long run.",
    ),
    "blocked": Section("ANOVA with blocks", "The learners' effect, once that of the blocks is allowed for."),
    "welch": Section(
        "Welch's ANOVA",
        "Its p comes from shuffling runs between learners, since that from the F distribution is too small "
        "when a few runs are skewed.",
    ),
    "factorial": Section(
        "Factorial ANOVA of the swept settings",
        "Type II sums of squares. Learners that sweep nothing, such as the control, stand outside it.",
    ),
    "mixed": Section(
        "Mixed ANOVA of learner by block of trials",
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
