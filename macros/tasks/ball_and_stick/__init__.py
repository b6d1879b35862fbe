"""Carry a ball to the stick, and knock it out of the jaws. Start with `task`."""
