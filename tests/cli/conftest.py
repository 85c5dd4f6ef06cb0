import json
from typing import NamedTuple

import pytest

from grbmix.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        """The one strict JSON object that a successful command printed."""
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
