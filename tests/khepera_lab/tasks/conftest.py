import sys
from pathlib import Path

import pytest

from khepera_lab.cli import main


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[3] / "examples"


@pytest.fixture
def khepera(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and gives its exit status and all that it said."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["khepera", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        code, said = end.value.code, "".join(capsys.readouterr())
        return (1, said + code) if isinstance(code, str) else (code or 0, said)

    return run
