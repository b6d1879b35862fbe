from dataclasses import replace

import pytest

from khepera.calibration.procedure import CalibrationError
from macros import BALL_AND_STICK
from sim.arena import Arena
from sim.body import Body
from sim.operator import calibrated, fit_for_use


def test_an_arena_that_defeats_the_calibration_is_named_by_its_settings():
    with pytest.raises(CalibrationError, match=r"wall_brightness 0\.1, .* no dark stick"):
        calibrated(Body.nominal(), Arena(wall_brightness=0.1))


@pytest.mark.slow
def test_a_drawn_robot_that_cannot_be_calibrated_is_exchanged_and_a_given_one_is_not():
    jammed = replace(Body.drawn("khepera2", 1), jaws_jammed=True)
    body, _ = fit_for_use(jammed, 1, Arena(), "planar", None)
    assert not body.jaws_jammed
    with pytest.raises(CalibrationError, match="jaws are jammed"):
        fit_for_use(jammed, None, Arena(), "planar", BALL_AND_STICK.practice)
