"""Drawing, shrinking, replaying and selecting, with a code that needs no compilation."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

from lensval.checks import cases, kinds, oracle, passed, run_checks
from lensval.checks.selection import select
from lensval.checks.trial import QUANTITIES
from lensval.io import InputError


class Quadrature:
    """The oracle as a code, with `spoil` applied to every result."""

    name = "quadrature"

    def spoil(self, value, parameters):
        return value

    def profile(self, kind, **parameters):
        def method(name):
            return lambda x, y: self.spoil(
                getattr(oracle.fields(kind, parameters, x, y), name), parameters
            )

        return SimpleNamespace(**{name: method(name) for name in QUANTITIES})


class WrongWhenSteep(Quadrature):
    def spoil(self, value, parameters):
        return value * (1.001 if parameters["gamma"] > 2.45 else 1)


class Single(Quadrature):
    def spoil(self, value, parameters):
        return np.float32(value * (1 + 1e-5))


def test_a_failure_shrinks_to_the_parameter_that_matters_and_replays(monkeypatch):
    monkeypatch.setattr("lensval.checks.run.SHRINK_SECONDS", np.inf)
    (record,) = run_checks(WrongWhenSteep(), ["accuracy.deflection[epl]"])
    assert (record.status, record.error) == ("fail", pytest.approx(1e-3))
    first, *_, call = record.counterexample.splitlines()
    assert first in {
        f"# profile('epl', theta_E=1.0, gamma={gamma}, center_x=0.0, center_y=0.0, e1=0.0, e2=0.0)"
        for gamma in (2.5, 2.6, 2.7, 2.8)
    }
    with pytest.raises(AssertionError, match=r"error 0\.001, tolerance 1e-06"):
        exec("from lensval.checks import replay\n" + call, {"WrongWhenSteep": WrongWhenSteep})
    exec("from lensval.checks import replay\n" + call, {"WrongWhenSteep": Quadrature})


def test_a_seed_fixes_the_cases():
    space = kinds.KINDS["gnfw"].space

    def made(seed):
        cases._draw.cache_clear()
        return cases.draw(space, 10, seed), cases.sweep(space, 10, seed, corners=False)

    assert made(5) == made(5)
    assert all(one != other for one, other in zip(made(5), made(6), strict=True))


def test_a_sweep_holds_every_corner_and_stays_inside():
    space = kinds.KINDS["epl"].space
    swept = cases.sweep(space, 64, 0, corners=True)
    found = {(case["theta_E"], case["gamma"], case["q"]) for case in swept}
    assert found >= {(t, g, q) for t in (0.1, 5) for g in (1.2, 2.8) for q in (0.3, 1)}
    assert all(axis.low <= c[name] <= axis.high for c in swept for name, axis in space.items())


def test_float32_has_its_own_tolerances():
    wanted = ["accuracy[epl]", "identity[epl]"]
    assert not passed(run_checks(Single(), wanted[:1], effort=0.05))
    assert passed(run_checks(Single(), wanted, effort=0.05, precision="float32"))


def test_what_a_code_lacks_is_unsupported_and_alone_is_no_pass():
    records = run_checks(Quadrature(), ["gradient.forward", "render.psf", "delays"])
    assert {record.status for record in records} == {"unsupported"}
    assert not passed(records)


@pytest.mark.parametrize(("error", "status"), [(ValueError, "unsupported"), (KeyError, "error")])
def test_refusing_is_allowed_only_beyond_the_range(error, status):
    class Refuses(Quadrature):
        def spoil(self, value, parameters):
            raise error

    records = run_checks(Refuses(), ["accuracy.shear[epl]", "range.flattened[epl]"])
    assert [record.status for record in records] == ["error", status]


def test_only_a_slow_code_is_cut_short(monkeypatch):
    class Slow(Quadrature):
        def spoil(self, value, parameters):
            time.sleep(0.02)
            return value

    assert not run_checks(Slow(), ["identity.curl[sis]"])[0].cut_short
    monkeypatch.setattr("lensval.checks.run.SLOW_SECONDS", 0.001)
    (record,) = run_checks(Slow(), ["identity.curl[sis]"])
    assert (record.status, record.cut_short, record.cases) == ("pass", True, 4)


def test_selection_by_name_group_glob_and_profile():
    def labels(*patterns):
        return [f"{check.name}[{profile}]" for check, profile in select(patterns)]

    assert labels("limit.nfw") == ["limit.nfw[gnfw]"]
    assert labels("limit[epl]") == ["limit.round[epl]", "limit.isothermal[epl]"]
    assert labels("*.round[s*ic]", "delays.sis") == [
        "delays.sis[lens]",
        "limit.round[sersic]",
        "seam.round[sersic]",
    ]
    with pytest.raises(InputError, match=r"nearest is 'identity\.curl'"):
        select(["identity.kurl"])
    with pytest.raises(InputError, match="--against"):
        select(["crosscheck"])


class SlightlyAndThenVeryWrong(Quadrature):
    def spoil(self, value, parameters):
        inside = 0.3 < parameters["theta_E"] < 0.6 and 1.4 < parameters["gamma"] < 1.6
        return value * (1.5 if inside else 1 + 1e-5)


def test_a_known_small_error_hides_no_large_one():
    (record,) = run_checks(
        SlightlyAndThenVeryWrong(), ["accuracy.deflection[epl]"], excused=lambda *_: 1e-4
    )
    assert record.error == pytest.approx(0.5)


class RoundOnly(Quadrature):
    def profile(self, kind, **parameters):
        return None if parameters["e1"] or parameters["e2"] else super().profile(kind, **parameters)


def test_a_pass_counts_the_cases_that_it_skipped():
    (record,) = run_checks(RoundOnly(), ["seam.round[epl]"])
    assert record.status == "pass"
    assert record.skipped > record.cases


class ForwardOnly(Quadrature):
    def jacobian(self, kind, parameters, x, y, mode):
        return (
            dict.fromkeys(parameters, np.full((3, len(x)), np.nan)) if mode == "forward" else None
        )


def test_a_wrong_answer_counts_though_the_rest_of_its_case_is_unsupported():
    (record,) = run_checks(ForwardOnly(), ["gradient.seams[epl]"])
    assert record.status == "fail"
