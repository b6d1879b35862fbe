import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import Phase, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the programs that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def outside_data():
    """Other people's data sets, which their licences keep out of this repository."""
    folder = os.environ.get("KHEPERA_OUTSIDE_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("KHEPERA_OUTSIDE_DATA names no folder")
    return Path(folder)


@pytest.fixture(autouse=True)
def _own_search_path(monkeypatch):
    """A study adds its folder to the path, where a later test would import that study's neighbours."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
