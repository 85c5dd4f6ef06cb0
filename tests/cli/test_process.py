"""What only a process of its own can show: imports, Ctrl-C, and the installed wheel."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["-c", "import grbmix"], {"pymc", "pytensor", "numba"}),
        (["-m", "grbmix", "--help"], {"pymc", "pytensor", "numba"}),
        (["-m", "grbmix", "fit", "batse", "1N", "--method", "em"], {"pymc", "pytensor"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(arguments, unwanted):
    lines = python("-X", "importtime", *arguments).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "grbmix" in imported and not imported & unwanted


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize(
    ("line", "task"),
    [
        ("fit batse 2ST --method em --starts 1000000", "searching"),
        ("bootstrap batse --models 3N --replicates 1000000", "bootstrap"),
        ("posterior batse 3T --draws 1000000", "sampling"),
    ],
)
def test_ctrl_c_ends_a_long_run_that_shows_progress(line, task):
    """Each run would take many minutes."""
    code = (
        "import signal, sys, grbmix.cli, grbmix.api.progress as progress;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "progress._QUIET_SECONDS = progress._SECONDS_BETWEEN_LINES = 0;"
        "sys.exit(grbmix.cli.main())"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code, *line.split()], **pipes) as process:
        try:
            assert any(message.startswith(task) for message in process.stderr)
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 130 and not out
    assert "interrupted" in err and "Traceback" not in err


def test_a_clone_without_links_imports_and_its_wheel_holds_everything(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    junk = shutil.ignore_patterns("__pycache__", ".*")
    for folder in "grbmix", "models", "inference":
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=junk)
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    expected = {
        "grbmix/" + path.relative_to(source).as_posix().removeprefix("grbmix/")
        for path in source.glob("*/**/*")
        if path.is_file() and path.name not in ("models", "inference")
    }
    for link in "models", "inference":  # What Git makes of a link where it cannot make one.
        (source / "grbmix" / link).unlink()
        (source / "grbmix" / link).write_text(f"../{link}")
    code = "import grbmix.models.spec as s, grbmix.inference.sample; print(s.__file__)"
    clone = python("-c", code, cwd=source, env=os.environ | {"PYTHONPATH": str(source)})
    assert Path(clone.stdout.strip()) == source / "models" / "spec.py"
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)
    code = (
        "import json, sys, grbmix; rows = grbmix.load('batse');"
        "ours = [m.__file__ for name, m in sys.modules.items() if name.startswith('grbmix')];"
        "print(json.dumps([len(rows), ours]))"
    )
    (tmp_path / "models.py").write_text("raise ImportError('a user has a file of this name')")
    done = python("-c", code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    rows, files = json.loads(done.stdout)
    assert rows == 1954 and all(Path(file).is_relative_to(site) for file in files)


def test_an_output_that_lacks_greek_gets_ascii_and_the_report(tmp_path):
    line = "-m grbmix compare batse --families T --components 1-2 --method em --out"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = python(*line.split(), tmp_path, env=environment, encoding="cp1252")
    assert "dBIC" in done.stdout and "\\u" not in done.stdout
    assert "ΔBIC" in (tmp_path / "report.html").read_text("utf-8")
