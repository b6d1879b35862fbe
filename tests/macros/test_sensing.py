import numpy as np
import pytest

from khepera.tick import Senses
from macros.sensing import Direction, Lamp, watch_lamp

SENSORS_DEG = np.array([85, 45, 10, -10, -45, -85, -170, 170])


def direction_of(bearing_deg, strength, dark):
    """A sensor that is linear until it saturates, which the simulator's is not."""
    light = strength * np.cos(np.radians(SENSORS_DEG - bearing_deg)).clip(0)
    senses, lamp = Senses(ambient=(dark - light).clip(40).astype(int)), Lamp()
    for _ in range(3):
        watch_lamp(lamp, senses)
    return Direction(lamp.direction).name


@pytest.mark.parametrize("dark", [500, 200])
@pytest.mark.parametrize("strength", [40, 150, 3000])
def test_a_lamps_direction_depends_neither_on_its_strength_nor_on_the_daylight(strength, dark):
    found = [direction_of(bearing_deg, strength, dark) for bearing_deg in (0, 60, 110, 180, -110, -60)]
    assert found == ["AHEAD", "LEFT", "LEFT", "BEHIND", "RIGHT", "RIGHT"]


def test_even_light_has_no_direction():
    assert direction_of(0, 5, 100) == "UNSEEN"
