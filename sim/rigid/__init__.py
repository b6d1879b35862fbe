"""The rigid-body engine, on MuJoCo. `model` describes the scene, and `world` runs it."""

from sim.rigid.world import RigidWorld

__all__ = ["RigidWorld"]
