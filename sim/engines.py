"""The physics engines, by name."""

from importlib.util import find_spec
from typing import get_args

from sim.engine import Engine, EngineName
lazy from sim.rigid import RigidWorld
lazy from sim.world import World


def engine_named(name: str) -> type[Engine]:
    """The class of "planar" or "mujoco". `ValueError` for another name, or if MuJoCo is not installed."""
    if name == "planar":
        return World
    if name != "mujoco":
        raise ValueError(f"there is no engine {name!r}: choose {' or '.join(get_args(EngineName))}")
    if not find_spec("mujoco"):
        raise ValueError('the mujoco engine needs MuJoCo: in khepera-lab\'s folder, pip install ".[mujoco]"')
    return RigidWorld
