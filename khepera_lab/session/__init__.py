"""Runs a study on a robot, with or without an operator. Start with `loop`."""

from khepera_lab.session.loop import run_session

__all__ = ["run_session"]
