import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def prose(path):
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    return "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "markdown")


def links(path):
    return re.findall(r"\]\((?!https?://)([^)#]+)", prose(path))


@every_notebook
def test_notebook_runs_and_is_stored_with_its_pictures(path, tmp_path):
    notebook = read(path)
    stored = pictures(notebook)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert pictures(notebook) == stored > 0


@pytest.mark.parametrize("path", [FOLDER / "README.md", *NOTEBOOKS], ids=lambda path: path.stem)
def test_links_work_when_the_folder_is_the_servers_root(path):
    """Jupyter serves nothing above its root, so other pages are named and not linked."""
    served = {each.name for each in FOLDER.iterdir()}
    assert set(links(path)) <= served
    for named in re.findall(r"`([\w/-]+/[\w-]+\.md)`", prose(path)):
        assert (FOLDER.parent / named).is_file()


def test_the_index_lists_every_notebook():
    assert links(FOLDER / "README.md") == [path.name for path in NOTEBOOKS]


@every_notebook
def test_stored_outputs_hold_no_errors_warnings_paths_or_progress(path):
    for output in outputs(read(path)):
        assert output.output_type != "error" and output.get("name") != "stderr"
        texts = [text for kind, text in output.get("data", {}).items() if kind.startswith("text/")]
        for text in [output.get("text", ""), *texts]:
            assert not re.search(r"(?i)compiling|(?<![\w<)/])/[\w.-]+/|\b[a-z]:\\", text)


def test_each_exercise_has_its_own_cell_and_an_empty_one_for_the_answer():
    cells = read(FOLDER / "04_lesson.ipynb").cells
    places = [i for i, cell in enumerate(cells) if "**Exercise" in cell.source]
    assert places
    for i in places:
        question, work, answer = cells[i : i + 3]
        assert question.source.startswith("**Exercise") and "<details>" not in question.source
        assert (work.cell_type, work.source) == ("code", "")
        assert answer.source.startswith("<details>")
