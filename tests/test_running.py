"""Progress, interruptions and files: what surrounds the fitting."""

import csv
import importlib
import io
import os
import signal
import sys
import threading
import time

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import grbmix
from grbmix.api import progress
from grbmix.models import storage


@pytest.fixture
def interrupting_module(tmp_path, monkeypatch):
    """The name of a module that Ctrl-C reaches halfway through its import."""
    code = "import signal, time\nsignal.raise_signal(signal.SIGINT)\ntime.sleep(0.2)\nwhole = True"
    (tmp_path / "halfway.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield "halfway"
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert sys.modules.pop("halfway").whole


def test_ctrl_c_waits_for_the_import_behind_a_public_name(interrupting_module, monkeypatch):
    monkeypatch.setattr(grbmix, "_find", importlib.import_module)
    with pytest.raises(KeyboardInterrupt):
        getattr(grbmix, interrupting_module)


@pytest.mark.skipif(os.name != "posix", reason="only there does a signal end a wait")
def test_ctrl_c_waits_for_an_import_within_a_task_but_not_for_the_task(interrupting_module):
    finished = False
    with pytest.raises(KeyboardInterrupt), progress.showing(False):
        importlib.import_module(interrupting_module)
        threading.Event().wait(20)
        finished = True
    assert not finished


def test_a_notebook_is_shown_progress_and_compiling_and_keeps_neither():
    code = """
import time, grbmix
from grbmix.api.progress import showing
from grbmix.models.notices import compiling
with showing(None) as report:
    report("counting", 30, 1000)
    time.sleep(1.5)
with compiling():
    time.sleep(1.5)
"""
    shown = []

    class Watching(NotebookClient):
        def process_message(self, message, *rest):
            shown.append(message["content"].get("data", {}).get("text/plain", ""))
            return super().process_message(message, *rest)

    cell = nbformat.v4.new_code_cell(code)
    (cell,) = Watching(nbformat.v4.new_notebook(cells=[cell])).execute().cells
    assert any("counting: 30 of 1,000" in line for line in shown)
    assert any(line.startswith("compiling") for line in shown)
    assert all(output.get("data") == {} for output in cell.outputs)


@pytest.mark.parametrize("wanted", [True, False])
def test_numba_is_heard_compiling_unless_progress_is_off(wanted, capsys, monkeypatch):
    import numba
    from numba.extending import overload

    importlib.import_module("grbmix.models.kernel.compiling")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)

    def slow():
        pass

    overload(slow)(lambda: time.sleep(0.6) or (lambda: None))

    def ours():
        slow()

    ours.__module__ = "grbmix.models"
    with progress.showing(wanted) as report:
        report("fitting", 1, 2)
        numba.njit(ours)()
    assert ("compiling" in capsys.readouterr().err) == wanted


@pytest.mark.parametrize("name", ["a\rb", "a\r\nb", "a\nb", 'a,"b'])
def test_a_name_stays_in_its_csv_cell(name, tmp_path):
    grbmix.write_table(pd.DataFrame({name: [1.5, 2]}, [name, "c"]), tmp_path / "table.csv")
    text = (tmp_path / "table.csv").read_bytes().decode()
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert rows == [["name", name], [name, "1.5"], ["c", "2.0"]]


def test_the_digest_sees_nested_sources_but_not_line_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "__file__", str(tmp_path / "models" / "storage.py"))
    source = tmp_path / "models" / "a" / "b" / "deep.py"
    source.parent.mkdir(parents=True)
    digests = []
    for text in b"x = 1\n", b"x = 1\r\n", b"x = 2\n":
        source.write_bytes(text)
        digests.append(storage.source_digest("models/**/*.py"))
    assert digests[0] == digests[1] != digests[2]
