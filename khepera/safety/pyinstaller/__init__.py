"""Hooks that PyInstaller finds by itself, so that a frozen application can serve as its own watchdog."""

from pathlib import Path


def hook_dirs() -> list[str]:
    """The `pyinstaller40` entry point."""
    return [str(Path(__file__).parent)]
