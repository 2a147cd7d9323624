import json

import jax
import numpy as np
import pytest
from scipy import stats

from lensval.io import InputError
from lensval.population.priors import Prior, h0_gaussian, read_gaussian

TABLE = {
    "names": ["log_alpha_sps", "sigma_DM"],
    "mean": [0.1, 0.06],
    "cov": [[4e-4, -1e-4], [-1e-4, 1e-4]],
}


def test_the_density_is_the_product_of_its_gaussians_on_a_flat_box(tmp_path):
    (path := tmp_path / "prior.json").write_text(json.dumps(TABLE), encoding="utf-8-sig")
    prior = Prior.of([read_gaussian(path), h0_gaussian(70, 5)], {"xi_DM": (0, 0.5)})
    z = np.random.default_rng(0).normal(size=(6, 10))
    values, slopes = jax.jvp(prior.parameters, (z,), (np.ones_like(z),))
    expected = stats.multivariate_normal(TABLE["mean"], TABLE["cov"]).logpdf(values[:, [9, 4]])
    expected += stats.norm(70, 5).logpdf(values[:, 0]) + np.log(slopes).sum(axis=1)
    assert np.ptp(prior.log_density(z) - expected) < 1e-8
    ends = prior.parameters(np.full((6, 10), 9.0) * np.resize([-1, 1], (6, 1)))[:2, 3:5]
    np.testing.assert_allclose(ends, [[0, 0.02], [0.5, 0.5]], atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"names": ["mu_DM", "sigma_DM"]}, "did you mean 'mu_DM0'"),
        ({"names": ["sigma_DM", "sigma_DM"]}, "only once"),
        ({"mean": [0.1]}, "mean needs 2 values"),
        ({"mean": [1.26, 0.06]}, "must lie within"),
        ({"cov": [[1, 2], [2, 1]]}, "positive definite"),
        ({"pivot_log_mstar_sps": 11.4}, "pivot at log M_sps = 11.5"),
    ],
)
def test_a_bad_prior_is_named(tmp_path, change, message):
    (path := tmp_path / "prior.json").write_text(json.dumps(TABLE | change))
    with pytest.raises(InputError, match=message):
        read_gaussian(path)
