import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from khepera import Khepera
from sim.server import ScaledClock

NAME = "khepera_lab:BallAndStick-v0"


@pytest.mark.filterwarnings("error", "ignore::DeprecationWarning:(matplotlib|pyparsing)")
@pytest.mark.parametrize(
    "options", [{}, {"render_mode": "rgb_array", "cost": "seconds", "reset": "carry-on"}]
)
def test_gymnasiums_checker_passes_without_a_warning(options):
    check_env(gymnasium.make(NAME, **options).unwrapped)


@pytest.mark.filterwarnings("error")
def test_the_environment_drives_a_robot_on_a_port_and_releases_it(khepera_sim):
    port = khepera_sim.serve(speed=5)
    with gymnasium.make(NAME, port=port, clock=ScaledClock(5), reset="operator") as env:
        env.reset(seed=1)
        before = khepera_sim.truth()
        state, reward, *_ = env.step(0)
        after = khepera_sim.truth()
        assert state in env.observation_space and reward == -1
        assert (after.x_mm, after.heading_deg) != (before.x_mm, before.heading_deg)
    Khepera(port).close()


def test_a_render_mode_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="rgb_array"):
        gymnasium.make(NAME, render_mode="ansi")


def test_frames_can_be_collected_in_a_list():
    env = gymnasium.make(NAME, render_mode="rgb_array_list")
    env.reset(seed=1)
    env.step(0)
    first, second = env.render()
    assert first.shape == second.shape and (first != second).any()


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_a_human_is_shown_the_arena_in_a_window():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    env = gymnasium.make(NAME, render_mode="human")
    env.reset(seed=1)
    env.step(0)
    (shown,) = pyplot.figure("ball and stick").images
    assert (shown.get_array() == env.unwrapped.backend.picture()).all()
    pyplot.close("all")
