"""Estimates and tests, with the run as the unit. Start with `comparisons`."""
