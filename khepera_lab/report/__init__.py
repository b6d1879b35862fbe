"""An analysis on the terminal, as one HTML file, and as files for a paper. Start with `summary`."""

from pathlib import Path

from khepera_lab.report.page import write_files, write_page
from khepera_lab.report.summary import Summary, summarise
from khepera_lab.report.terminal import show

__all__ = ["Summary", "show", "summarise", "write_files", "write_page", "write_report"]


def write_report(folder: str | Path) -> Summary:
    """Analyse a study and write `report.html` into its folder.

    Returns the `Summary`, with the `analysis` and the `report`'s path. Raises ValueError if the folder holds
    no finished trial.
    """
    return write_page(summarise([Path(folder)]), Path(folder))
