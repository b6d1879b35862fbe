"""What a study file says, and the user files that it names. Start with `settings`."""

from khepera_lab.study.settings import Entry, Study

__all__ = ["Entry", "Study"]
