"""What the commands refuse."""


class StudyError(ValueError):
    """A study, or a file that it names, cannot be used as it stands."""


class RecordsError(ValueError):
    """A study's records cannot be read or written."""
