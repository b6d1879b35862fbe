"""Tries macros one at a time, with no learner. Start with `attempts`."""

from khepera_lab.vetting.checks import Verdict, vet

__all__ = ["Verdict", "vet"]
