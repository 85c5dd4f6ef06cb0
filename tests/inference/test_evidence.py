"""The evidence, against exact sums and outside values."""

import json
import pickle
from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure
from reference import random_mixture, with_errors
from scipy import special, stats

import grbmix
from grbmix.cli import main
from grbmix.inference.bayes import weighing
from grbmix.inference.bayes.labels import Labels
from grbmix.inference.bayes.proposal import Patch, Proposal, log_sum
from grbmix.inference.bayes.tempering import pooled
from grbmix.inference.problem import prepare
from grbmix.models.parameters import to_public

TINY = np.array([-2.1, -1.7, -1.2, 0.3, 0.5, 1.9, 2.4])


def exact(sample, k, concentration=2.0, centre_mean=0.0, stretch=1.0, weights=1.0, errors=0.0):
    """ln Z of K normals in one column: a sum over every allocation of the rows, with each
    component's centre and width integrated on a grid."""
    units = prepare(sample).units
    x, unit = (sample.values[:, 0] - units.shift) / units.unit, units.unit[0]
    u, v = np.linspace(-5, 5, 901)[:, None], np.linspace(-7, 7, 91) * stretch
    widths = np.hypot(0.6 * np.exp(v), errors / unit)
    rows = stats.norm.logpdf(x[:, None, None], np.sinh(u), widths) - np.log(unit)
    subsets = np.array(list(product([0, 1], repeat=len(x))))
    logliks = np.tensordot(subsets * weights, rows, 1)
    allocations = np.array(list(product(range(k), repeat=len(x))))
    alphas = np.broadcast_to(concentration, k)
    total = special.gammaln(alphas.sum()) - special.gammaln(alphas.sum() + len(x))
    for j, mean in enumerate(np.broadcast_to(centre_mean, k)):
        prior = stats.t.logpdf(np.sinh(u), 4, mean, 3 * stretch) + np.log(np.cosh(u))
        prior = special.log_softmax(prior + stats.norm.logpdf(v, 0, stretch))
        marginals, own = special.logsumexp(logliks + prior, axis=(1, 2)), allocations == j
        total += special.gammaln(alphas[j] + own.sum(1)) - special.gammaln(alphas[j])
        total += marginals[own @ 2 ** np.arange(len(x))[::-1]]
    return special.logsumexp(total)


@pytest.fixture(scope="module")
def tiny():
    return grbmix.evidence(TINY, models=["1N", "2N", "3N", "4N"])


def test_tiny_data_match_the_exact_sums(tiny):
    table = tiny.table.sort_index()
    truth = [exact(tiny.sample, k) for k in (1, 2, 3, 4)]
    assert (table.error < 0.06).all() and table.agrees.all()
    assert (abs(table.log_evidence - truth) < 4 * table.error + 0.003).all()
    np.testing.assert_allclose(table.check, truth, atol=0.4)
    np.testing.assert_allclose(tiny.components, special.softmax(truth), atol=0.02)


def test_narrower_and_wider_priors_match_the_exact_sums(tiny):
    moved = tiny.table.loc["1N", ["log_evidence_narrower", "log_evidence_wider"]]
    truth = [exact(tiny.sample, 1, stretch=stretch) for stretch in (1 / 1.5, 1.5)]
    np.testing.assert_allclose(moved.astype(float), truth, atol=0.06)
    np.testing.assert_allclose(tiny.sensitivity.sum(), 1)
    np.testing.assert_allclose(tiny.sensitivity.stated, tiny.components)


def test_unequal_priors_count_each_labelling_by_its_own_density():
    given = {"concentration": [1, 2, 6], "centre_mean": [-4, 0, 5]}
    found = grbmix.evidence(TINY, models=["3N"], priors=grbmix.Priors(**given))
    assert found.table.log_evidence.item() == pytest.approx(
        exact(found.sample, 3, **given), abs=0.1
    )


def test_measurement_errors_match_the_exact_sum():
    sample = grbmix.load(with_errors(TINY[:, None], np.full((7, 1), 0.8)))
    found = grbmix.evidence(sample, models=["2N"], errors=True)
    assert found.table.log_evidence.item() == pytest.approx(exact(sample, 2, errors=0.8), abs=0.08)
    assert "with measurement errors" in found.verdict


def test_the_stated_error_is_the_scatter_over_seeds():
    """With twenty seeds, the ratio falls outside these bounds under once in a thousand."""
    found = [grbmix.evidence(TINY, models=["2N"], seed=seed, workers=1) for seed in range(20)]
    values, errors = np.array([each.table.iloc[0, :2] for each in found], dtype=float).T
    scatter = np.sqrt(np.mean((values - exact(found[0].sample, 2)) ** 2))
    assert 0.5 < scatter / np.sqrt(np.mean(errors**2)) < 1.6


def test_separate_modes_are_all_counted():
    """Two components can share three clusters in two ways, which are mirror images."""
    half = np.random.default_rng(0).normal(np.repeat([5, 0], [40, 20]), 0.3)
    found = grbmix.evidence(np.r_[half, -half], models=["2N"])
    draws = to_public(found.targets["2N"].thetas(np.vstack(found.estimates["2N"].draws)))
    lone = draws["locations"][np.arange(len(draws["weights"])), draws["weights"].argmin(axis=1)]
    assert (lone > 0).mean() == pytest.approx(0.5, abs=0.07)
    assert found.table.agrees.item() and found.table.error.item() < 0.06


def test_batse_matches_importance_sampling_with_a_separate_likelihood(batse, batse_posterior):
    found = grbmix.evidence(batse, models=["2N", "3N"])
    assert list(found.table.index) == ["3N", "2N"]
    np.testing.assert_allclose(found.table.log_evidence, [-2416.61, -2458.70], atol=0.1)
    assert list(found.memberships.columns) == ["short", "intermediate", "long"]
    three = batse_posterior("3N").memberships
    assert (found.memberships.short - three.short).abs().mean() < 0.01


@pytest.mark.parametrize("k", [2, 3])
def test_mocks_put_most_probability_on_their_own_count(k):
    rows = random_mixture("N", k, gap=6).rvs(300, seed=0)
    found = grbmix.evidence(rows, families="N", components=[k - 1, k, k + 1], tolerance=0.2)
    assert found.components[k] > 0.5
    assert found.memberships.shape[1] == k
    np.testing.assert_allclose(found.memberships.sum(axis=1), 1)


@pytest.mark.parametrize("k", [3, 7])
def test_the_pruned_proposal_has_the_density_that_it_states(k):
    """Its draws integrate a known density to one, although the components overlap."""
    rng, labels = np.random.default_rng(0), Labels(k, np.arange(k)[:, None])
    patch = Patch(labels, rng.normal(np.linspace(-1, 1, k), 0.9, (500, k)))
    vectors, view, counted = Proposal([patch], np.zeros(1)).draw(40_000, rng)
    weights = counted * np.exp(stats.norm.logpdf(vectors).sum(axis=1) - log_sum(view.terms))
    assert counted.mean() < 0.9
    assert weights.mean() == pytest.approx(1, abs=0.1)


def test_a_disagreement_is_said_and_widens_the_error(monkeypatch):
    monkeypatch.setattr(weighing, "pooled", lambda islands: (pooled(islands)[0] + 3, 0.05))
    with pytest.warns(grbmix.UnsettledEvidenceWarning, match="DISAGREE ON 1N"):
        found = grbmix.evidence(TINY, models=["1N"])
    assert found.table.error.item() > 2.5 and "DISAGREE" in found.verdict


def test_the_prior_on_models_is_by_name_or_by_count():
    found = grbmix.evidence(TINY, models=["1N", "1T", "2N"], model_prior={1: 1, 2: 3})
    assert found.table.prior.to_dict() == {"1N": 0.125, "1T": 0.125, "2N": 0.75}
    odds = found.table.probability / found.table.prior / np.exp(found.table.log_evidence)
    np.testing.assert_allclose(odds, odds.mean())


def test_a_run_resumes_and_depends_on_neither_workers_nor_other_models(tiny, tmp_path, monkeypatch):
    first = grbmix.evidence(TINY, models=["2N"], workers=1, out=tmp_path)
    assert first.table.log_evidence["2N"] == tiny.table.log_evidence["2N"]
    monkeypatch.setattr(weighing, "temper", None)
    assert grbmix.evidence(TINY, models=["2N"], out=tmp_path).table.equals(first.table)
    with pytest.raises(grbmix.GrbmixError, match="other priors"):
        grbmix.evidence(TINY, models=["2N"], out=tmp_path, priors=grbmix.Priors(centre_sd=1))


def test_a_target_travels_without_its_compiled_data(tiny):
    target = tiny.targets["2N"]
    copy, vectors = pickle.loads(pickle.dumps(target)), tiny.estimates["2N"].draws[0]
    assert "data" not in vars(copy)
    np.testing.assert_array_equal(copy.evaluate(vectors), target.evaluate(vectors))


def test_the_figure_stacks_up_to_each_probability(tiny):
    ax = grbmix.plot_evidence(tiny, ax=Figure().add_subplot())
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], tiny.components)


def test_the_command_prints_json_and_writes_a_report(tmp_path, capsys):
    source = tmp_path / "rows.csv"
    source.write_text("size\n" + "\n".join(map(str, TINY)))
    out = tmp_path / "out"
    assert main(["evidence", str(source), "--models", "1N,2N", "--json", "--out", str(out)]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert sum(row["probability"] for row in printed["components"]) == pytest.approx(1)
    assert "The evidence" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tolerance": 0}, "tolerance"),
        ({"priors": "flat"}, "priors"),
        ({"priors": grbmix.Priors(centre_sd=[1, 2, 3])}, "centre_sd"),
        ({"model_prior": {"3N": 1}}, "model_prior"),
        ({"model_prior": {"2N": -1}}, "model_prior"),
        ({"models": ["60ST"]}, "limit"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(grbmix.GrbmixError, match=cause):
        grbmix.evidence(TINY, **{"models": ["2N"]} | options)
