import numpy as np
import pytest

from khepera_lab import priors
from khepera_lab.study import Study

pytestmark = pytest.mark.slow


def test_twins_are_reset_as_the_study_says(monkeypatch):
    monkeypatch.setattr(priors, "LEARNING_TRIALS", 10)
    monkeypatch.setattr(priors, "CHECKING_TRIALS", 1)
    usual, scatter, carry_on = (
        priors.from_twins(Study(reset=reset), robots=1).action_values()
        for reset in (None, "scatter", "carry-on")
    )
    assert np.array_equal(scatter, usual) and not np.array_equal(scatter, carry_on)
