"""Reports and predictive checks, for seeded draws of every option together."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from test_combinations import drawn_case

import grbmix


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_every_kind_of_fit_is_reported_and_checked(seed, tmp_path):
    sample, name, options = drawn_case(seed)
    fit = grbmix.fit(sample, name, method="em", starts=4, **options)
    page = grbmix.write_report(fit, tmp_path)
    assert fit.name in page.read_text("utf-8")
    assert any(tmp_path.glob("figures/effects-*")) == bool(fit.design.terms)
    ax = grbmix.plot_predictive(fit, columns=0, ax=Figure().subplots())
    band, seen = (each.get_data() for each in ax.patches)
    assert np.mean((band.baseline <= seen.values) & (seen.values <= band.values)) > 0.5
