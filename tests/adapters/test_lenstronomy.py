"""lenstronomy: sound where it is known to be, faulty where it is known to be, and as our peer."""

import numpy as np
import pytest

from lensval.adapters.lenstronomy import Lenstronomy
from lensval.adapters.reference import Reference
from lensval.checks import ESSENTIALS, oracle, run_checks

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:lenstronomy")


def not_passed(records):
    return {r.label: r.counterexample for r in records if r.status != "pass"}


def test_the_reference_agrees_with_it_from_profiles_to_likelihood():
    wanted = ["crosscheck.profile[epl]", "crosscheck.profile[gaussian]", "crosscheck.round[gnfw]"]
    wanted += [f"crosscheck.{name}" for name in ("images", "delays", "image", "likelihood")]
    assert not_passed(run_checks(Reference(), wanted, peer=Lenstronomy(), effort=0.5)) == {}


def test_its_sound_profiles_pass():
    wanted = ["[epl]", "accuracy[gaussian]", "limit.round[nfw]", "limit.round[sersic]", "delays"]
    records = run_checks(Lenstronomy(), wanted, effort=0.1)
    assert not_passed(r for r in records if r.status != "unsupported") == {}


def test_its_gaussian_gnfw_obeys_the_identities_and_is_still_caught(monkeypatch):
    monkeypatch.setattr("lensval.checks.run.SHRINK_SECONDS", 0)
    wanted = ["accuracy.deflection[gnfw]", "identity.curl[gnfw]", "identity.hessian[gnfw]"]
    assert [r.status for r in run_checks(Lenstronomy(), wanted)] == ["fail", "pass", "pass"]


def test_that_fault_is_in_lenstronomy_and_not_in_the_adapter():
    """Its own round profile agrees with the oracle, given the same normalisation."""
    values, x, y = {"kappa_s": 0.1, "r_s": 10.0, "gamma_in": 1.5}, np.ones(1), np.zeros(1)
    expected = oracle.fields("gnfw", values, x, y).deflection[0]
    exact, summed = (Lenstronomy().profile(kind, **values) for kind in ("gnfw", "gnfwmge"))
    assert exact.deflection(x, y)[0] == pytest.approx(expected, rel=1e-8)
    assert summed.deflection(x, y)[0] / expected - 1 == pytest.approx(-0.014, abs=0.001)


def test_its_nfw_fails_beside_the_scale_radius():
    (record,) = run_checks(Lenstronomy(), ["seam.scale_radius[nfw]"])
    assert record.status == "fail"
    assert record.error > 0.1


@pytest.mark.full
@pytest.mark.parametrize("seed", range(20))
def test_the_checks_of_validate_pass_on_many_seeds(seed):
    records = run_checks(Reference(), [*ESSENTIALS, "crosscheck"], peer=Lenstronomy(), seed=seed)
    assert not_passed(records) == {}
