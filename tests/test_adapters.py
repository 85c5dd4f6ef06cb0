"""Each unpublished name of another library that grbmix relies on. Run this before raising a cap."""

import inspect
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
SOURCES = {
    path: path.read_text("utf-8")
    for folder in ("grbmix", "inference", "models")
    for path in (ROOT / folder).rglob("*.py")
}


@pytest.mark.parametrize(
    ("names", "adapter"),
    [
        (r"numba\.core|_nrt\b", "numba_internals.py"),
        (r"pytensor\.link|\.jit_fn|\.maker\b", "pytensor_internals.py"),
        (r"nutpie\.compile_pymc import|get_arrow_trace", "nutpie_internals.py"),
        (r"arviz_stats\.utils", "loo.py"),
    ],
)
def test_unpublished_names_stay_in_their_adapter(names, adapter):
    assert {path.name for path, text in SOURCES.items() if re.search(names, text)} == {adapter}


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    wanted = project["dependencies"] + extras["dask"] + extras["notebooks"]
    declared = {re.match(r"[\w-]+", line)[0].lower() for line in wanted}
    statement = re.compile(r"^ *(?:import (\w+)[\w.]*(?: as \w+)?$|from (\w+)[\w.]* import )", re.M)
    imported = {a or b for text in SOURCES.values() for a, b in statement.findall(text)}
    owners = packages_distributions()
    for module in imported - sys.stdlib_module_names - {"grbmix"}:
        assert {name.lower().replace("_", "-") for name in owners[module]} & declared, module


def test_numbas_cache_load_overload_and_flush(tmp_path):
    """A cache whose index or code was cut short is compiled again, and then serves."""
    (tmp_path / "twice.py").write_text(
        "from grbmix.models.kernel.compiling import compiled\n"
        "twice = compiled(lambda x: 2 * x)\n"
        "print(twice(21), len(twice.stats.cache_hits))"
    )
    environment = os.environ | {"GRBMIX_CACHE": str(tmp_path), "NUMBA_CACHE_DIR": ""}

    def run():
        command = [sys.executable, tmp_path / "twice.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run() == ["42", "0"]
    for ending, share in ("nbc", 0.5), ("nbi", 0):
        (path,) = tmp_path.rglob(f"*.{ending}")
        os.truncate(path, int(share * path.stat().st_size))
        assert run() == ["42", "0"]
    assert run() == ["42", "1"]


def test_numbas_nrt_option_and_cgutils():
    import numba

    from grbmix.models.kernel import numba_internals as ours

    with pytest.raises(Exception, match="NRT"):
        numba.njit(**ours.NO_ALLOCATION)(lambda: np.empty(1))()
    assert list(inspect.signature(ours.get_or_insert_function).parameters)[1:] == ["fnty", "name"]
    assert list(inspect.signature(ours.unpack_tuple).parameters)[:2] == ["builder", "tup"]


def test_numbas_compiler_and_code_library():
    """A callee works within its caller, and gets no machine code of its own."""
    import numba

    from grbmix.models.kernel.compiling import internal

    twice = internal(lambda x: 2 * x)
    assert numba.njit(lambda x: twice(x) + twice(1.5))(3) == 9
    assert len(twice.overloads) == 2
    for each in twice.overloads.values():
        assert not each.library.get_pointer_to_function(each.fndesc.llvm_func_name)


def test_pytensors_jit_fn_vm_linker_maker_and_numba_njit():
    import numba
    import pytensor.tensor as pt

    from grbmix.models.graph import pytensor_internals as ours

    x = pt.dvector("x")
    plain = ours.numpy_function([x], [2 * x])
    assert plain([21.0])[0] == 42
    inner = ours.numba_function([x], [x[::-1]])
    assert isinstance(inner, numba.core.dispatcher.Dispatcher)
    assert inner(np.array([1.0, 2.0]))[0].tolist() == [2, 1]
    assert ours.callable_from_python(lambda x: x + 1)(1) == 2


def test_nutpies_compiled_pymc_model_bad_point_and_arrow_trace():
    """A normal whose mean comes through the data pointer, cut off below by bad points."""
    import numba
    import nutpie
    import pyarrow

    from grbmix.inference.bayes.nutpie_internals import BAD_POINT, arrow_batches, from_callbacks

    integer, floats = numba.int64, numba.types.CPointer(numba.float64)

    @numba.cfunc(integer(integer, *[floats] * 4))
    def density(size, x, gradient, logp, data):
        gradient[0], logp[0] = data[0] - x[0], -((x[0] - data[0]) ** 2) / 2
        return BAD_POINT if x[0] < 3 else 0

    @numba.cfunc(integer(integer, integer, *[floats] * 3))
    def record(size, _, x, draw, data):
        draw[0] = x[0]
        return 0

    model = from_callbacks(density, record, np.array([5.0]), 1, lambda _: np.array([5.5]))
    trace = nutpie.sample(model, chains=1, seed=0, progress_bar=False, return_raw_trace=True)
    (draws,), (statistics,) = arrow_batches(trace)
    values = np.ravel(pyarrow.array(draws.column("vector")).to_pylist())[-1000:]
    assert values.min() >= 3 and values.mean() == pytest.approx(5.055, abs=0.3)
    assert any(pyarrow.array(statistics.column("diverging")).to_pylist())


def test_arviz_stats_elpd_data_loo():
    from arviz_stats.utils import ELPDDataLOO

    given = [
        "elpd",
        "se",
        "p",
        "n_samples",
        "n_data_points",
        "scale",
        "warning",
        "good_k",
        "elpd_i",
        "pareto_k",
    ]
    assert ELPDDataLOO(**dict.fromkeys(given, 0)).kind == "loo"


def test_the_cache_is_keyed_on_every_file_that_holds_compiled_code():
    from pathlib import Path

    from grbmix.models.kernel.compiling import SOURCES

    root = Path(__file__).parent.parent
    keyed = {path for pattern in SOURCES for path in root.glob(pattern)}
    sources = [*root.glob("models/**/*.py"), *root.glob("inference/**/*.py")]
    marks = "\n@compiled", "\n@internal", "\n@inlined", "\n@allocating"
    compiled = {path for path in sources if any(m in path.read_text("utf-8") for m in marks)}
    assert len(compiled) > 10 and compiled <= keyed
