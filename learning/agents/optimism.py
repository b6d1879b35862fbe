"""The default learner's optimism: what it hopes an action is worth, and for how many tries.

Values here are measured from `m.initial`, the best that is conceivable.
"""

import numpy as np

from learning.kernels import Memory

HOPE = 0.7  # an untried action's, as a share of the usual value, or of the state's own if that is less
LASTING = 0.35  # the share of that optimism that a tried action keeps
LUCK = 0.8  # it also gets this share of the gain of the state's best outcome yet
FIRST_WEIGHT = 3.5  # times the later weight, before any trial has ended
VARIETY = 7.0  # the weight grows by this many times for each further outcome that an action has there
ADVISED = 80.0  # but half as much, given 1 / ADVISED tries' worth of advice
NEGLECT = 0.035
FIRST_STAKE = 12.0  # in mean costs of a decision: it stands for the usual value, before any trial has ended
SPECIFIC_VISITS = 25.0  # after this many visits to a state, `specificity` has half its effect there


def outlook(m: Memory, state: int) -> tuple[float, float, int]:
    """The values hoped for an untried action and for a tried one, and the most outcomes that any has had."""
    value, luck, most = m.values[state] - m.initial, 0.0, 0
    for action in range(len(m.row)):
        kinds, i = 0, m.first_outcome[state, action]
        while i:
            outcome = m.outcomes[i]
            luck = max(luck, m.values[state] - outcome.cost - outcome.discount * m.values[outcome.next_state])
            kinds, i = kinds + 1, outcome.sibling
        most = max(most, kinds)
    untried = HOPE * min(m.usual, max(value, 0.0))
    tried = max(value - LASTING * (value - untried) - LUCK * luck, 0.0) if m.has_ended else untried
    return untried, tried, most


def weight(m: Memory, state: int, action: int, outcomes: int) -> float:
    """It is greater where chance plays a part, and grows with neglect, so no action is given up for ever."""
    if not m.has_ended:
        return FIRST_WEIGHT * m.imagined
    variety = VARIETY * max(outcomes - 1, 0) / (1 + ADVISED * m.evidence[action])
    neglect = NEGLECT * np.sqrt(m.visits[state] / (m.tries[state, action] + 3))
    return m.imagined * (1 + variety) * (1 + neglect)


def handicap(m: Memory, state: int, action: int) -> float:
    """An action that is seldom allowed was probably made for the states that allow it, so others wait."""
    rarest = m.offered[action]
    for other in range(len(m.row)):
        if m.mask[state, other]:
            rarest = min(rarest, m.offered[other])
    stake = m.usual if m.has_ended else FIRST_STAKE * m.spent / max(m.decisions, 1)
    fading = SPECIFIC_VISITS / (SPECIFIC_VISITS + m.visits[state])
    return m.specificity * stake * fading * (m.offered[action] - rarest) / (m.decisions + 1)
