"""The reference against quadrature over its whole stated range, and in every other check."""

import pytest

from lensval.adapters.reference import Reference
from lensval.checks import kinds, run_checks
from lensval.checks.trial import Trial


def failures(records):
    return [f"{r.label}\n{r.counterexample}" for r in records if r.failed]


@pytest.mark.parametrize("kind", ["epl", "sis", "gaussian", "sersic", "gnfw"])
def test_within_a_millionth_of_quadrature_over_the_stated_range(kind):
    records = run_checks(Reference(), [f"accuracy[{kind}]", f"seam[{kind}]"], effort=0.25)
    assert not failures(records)
    assert all(record.status == "pass" and record.error < 1e-6 for record in records)


@pytest.mark.parametrize("kind", ["epl", "gnfw"])
def test_gradients_are_right_at_the_seams(kind):
    (record,) = run_checks(Reference(), [f"gradient.seams[{kind}]"])
    assert record.status == "pass", record.counterexample


@pytest.mark.full
@pytest.mark.parametrize("kind", ["gaussian", "sersic", "gnfw"])
@pytest.mark.parametrize("q", [0.3, 0.66, 1.0])
@pytest.mark.parametrize("end", [0, 1])
def test_as_accurate_for_many_rays_at_once(kind, q, end):
    case = {name: axis.at(end) for name, axis in kinds.KINDS[kind].space.items()}
    trial = Trial(Reference(), kind, case | {"q": q, "phi": 33.0, "pattern": 0})
    assert max(found.error for found in trial.against_oracle(trial.points(5000))) < 1e-6


@pytest.mark.full
@pytest.mark.parametrize("seed", range(20))
def test_every_check_passes_on_many_seeds(seed):
    records = run_checks(Reference(), seed=seed)
    assert not failures(records)
    assert {r.name for r in records if r.status != "pass"} <= {"backend.gpu"}
