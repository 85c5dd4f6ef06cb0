"""MAP on the PyMC model is an independent check on EM."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytest
from reference import BATSE_FITS, FAMILIES, OPTIMA, logpdf, random_mixture

import grbmix
from grbmix.inference.maximum import map_check as by_map
from grbmix.inference.maximum import peaks
from grbmix.inference.maximum.batch import LOGLIK, STEPS, run_batch
from grbmix.models import mixture
from grbmix.models.kernel.likelihood import each_row
from grbmix.models.parameters import CENTRE
from grbmix.models.storage import cache_folder


@pytest.mark.parametrize("family", FAMILIES)
def test_find_map_on_the_flat_model_gives_the_fits_loglik(family):
    rows = random_mixture(family).rvs(300, seed=0)
    fit = grbmix.fit(rows, f"2{family}", method="em")
    start = replace(
        fit.mixture, locations=fit.mixture.locations + 0.4, scales=1.5 * fit.mixture.scales
    )
    assert logpdf(start, rows).sum() < fit.loglik - 20
    model = grbmix.build_model(rows, fit.name, priors="flat", start=start)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        found = pm.find_MAP(model=model, progressbar=False, jitter=False, return_inferencedata=True)
    assert -found["optimizer_result/fun"].item() == pytest.approx(fit.loglik, abs=0.01)
    point = found["posterior"].to_dataset().isel(chain=0, draw=0)
    parts = (point.get(name) for name in ("weights", "locations", "scales", "shapes", "nu"))
    assert logpdf(grbmix.Mixture(*parts), rows).sum() == pytest.approx(fit.loglik, abs=0.01)


def test_a_kept_graph_spares_pymc_and_a_damaged_one_is_built_again(tmp_path):
    code = "import grbmix, sys; print(grbmix.fit('batse', '1T').agrees, 'pymc' in sys.modules)"
    environment = os.environ | {
        "GRBMIX_CACHE": str(tmp_path),
        "NUMBA_CACHE_DIR": os.environ.get("NUMBA_CACHE_DIR") or str(cache_folder()),
    }

    def run():
        return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)

    assert [run(), run()] == ["True True\n", "True False\n"]
    (path,) = (tmp_path / "graphs").iterdir()
    os.truncate(path, path.stat().st_size // 2)
    assert run() == "True True\n"


def test_map_climbs_from_clearly_below(batse, monkeypatch):
    traces, ascend = [], by_map._ascend

    def watched(*arguments):
        result = ascend(*arguments)
        traces.append(result[1])
        return result

    monkeypatch.setattr(by_map, "_ascend", watched)
    fit = grbmix.fit(batse, "2ST")
    first, *_, last = np.array(traces[-1]) + fit.problem.jacobian
    assert first < fit.em_loglik - 0.3
    assert last == pytest.approx(fit.map_loglik, abs=1e-8)


@pytest.mark.parametrize("name", ["2T", "1ST"])
def test_map_finds_the_maximum_without_em(batse, monkeypatch, name):
    def unusable(*_, **__):
        raise AssertionError("EM was called")

    monkeypatch.setattr(peaks, "run_batch", unusable)
    with pytest.raises(AssertionError, match="EM was called"):
        grbmix.fit(batse, name, method="em")
    fit = grbmix.fit(batse, name, method="map", starts=2)
    assert fit.loglik == pytest.approx(OPTIMA["batse"][name], abs=0.01)
    assert fit.converged and np.isnan(fit.em_loglik)


def overstated(points, copies, space, least, target, thetas, records, traces, stop):
    run_batch(points, copies, space, least, -np.inf, thetas, records, traces, stop)
    records[:, LOGLIK] += 0.05
    traces += 0.05


def stopped_short(points, copies, space, least, target, thetas, records, traces, stop):
    """Honest about its likelihood, but not at a maximum."""
    run_batch(points, copies, space, least, -np.inf, thetas, records, traces, stop)
    for theta, record, trace in zip(thetas, records, traces, strict=True):
        theta[:, CENTRE] += 0.01
        record[LOGLIK] = trace[int(record[STEPS])] = each_row(points, theta)[0].sum()


@pytest.mark.parametrize("faulty", [overstated, stopped_short])
def test_an_error_planted_in_em_fails_the_check_loudly(batse, monkeypatch, faulty):
    monkeypatch.setattr(peaks, "run_batch", faulty)
    with pytest.warns(grbmix.DisagreementWarning, match="do not rely"):
        grid = grbmix.compare(batse, models=["2N"])
    fit = grid["2N"]
    assert not fit.agrees and "DISAGREE" in grid.verdict and "DISAGREE" in repr(fit)
    assert fit.loglik == pytest.approx(BATSE_FITS["2N"]["loglik"], abs=0.002)


@pytest.mark.parametrize("block", ["locations", "scales", "shapes", "nu"])
def test_an_error_planted_in_the_public_parameters_fails_the_check(batse, monkeypatch, block):
    to_public = mixture.to_public

    def faulty(theta):
        public = to_public(theta)
        return public | {block: 1.1 * public[block]}

    monkeypatch.setattr(mixture, "to_public", faulty)
    with pytest.warns(grbmix.DisagreementWarning, match="do not rely"):
        assert not grbmix.fit(batse, "2ST", starts=4).agrees
