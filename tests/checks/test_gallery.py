"""Planted faults, each a wrapper around the reference, and the checks that must catch them.

The sweeps alone must catch them. Those depend only on the seed, so a default run has them too.
The first group re-enacts faults that have been reported or measured in lens codes.
"""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from lensval import mass
from lensval.adapters.reference import Reference
from lensval.checks import CATALOGUE, run_checks
from lensval.checks.trial import QUANTITIES

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:lenstronomy")
RIGHT = Reference()


def overriding(target, **methods):
    """`target` with other methods. Each takes the true method as its first argument."""
    public = {name: getattr(target, name) for name in dir(target) if not name.startswith("_")}
    for name, method in methods.items():
        public[name] = lambda *a, m=method, true=public[name], **k: m(true, *a, **k)
    return SimpleNamespace(**public)


def values(kind, **changes):
    """Change what a kind returns: `change(value, at)`, where `at` has the point and parameters."""

    def profile(true, asked, **parameters):
        made = true(asked, **parameters)

        def method(name):
            def call(x, y):
                at = SimpleNamespace(x=x, y=y, parameters=parameters, **parameters)
                at.dx, at.dy = (
                    u - np.mean(parameters.get(f"center_{axis}", 0))
                    for u, axis in ((x, "x"), (y, "y"))
                )
                e = np.mean(parameters.get("e1", 0) + 1j * parameters.get("e2", 0))
                at.r, at.q = np.hypot(at.dx, at.dy), (1 - abs(e)) / (1 + abs(e))
                at.phi = np.angle(e, deg=True) / 2
                return changes[name](np.asarray(getattr(made, name)(x, y)), at)

            return call if name in changes else getattr(made, name)

        return SimpleNamespace(**{n: method(n) for n in QUANTITIES}) if asked == kind else made

    return overriding(RIGHT, profile=profile)


def everything(kind, change):
    return values(kind, **dict.fromkeys(QUANTITIES, change))


def keywords(kind, change):
    """Build a kind from other parameters: `change(at)` returns those that differ."""

    def profile(true, asked, **parameters):
        e = np.hypot(parameters.get("e1", 0), parameters.get("e2", 0))
        at = SimpleNamespace(e=e, q=(1 - e) / (1 + e), **parameters)
        return true(asked, **parameters | (change(at) if asked == kind else {}))

    return overriding(RIGHT, profile=profile)


def lens(**methods):
    return overriding(RIGHT, lens=lambda true, parts: overriding(true(parts), **methods))


def scene(change):
    return lens(render=lambda true, given: true(given | change(SimpleNamespace(**given))))


def jacobian(change):
    def method(true, kind, parameters, x, y, mode):
        at = SimpleNamespace(x=x, y=y, mode=mode, **parameters)
        found = true(kind, parameters, x, y, mode)
        return {name: change(np.asarray(value), name, at) for name, value in found.items()}

    return overriding(RIGHT, jacobian=method)


def backend(how, factor):
    def deflections(true, *arguments):
        result = true(*arguments[:-1], "cpu" if arguments[-1] == "gpu" else arguments[-1])
        return np.asarray(result) * (factor if arguments[-1] == how else 1)

    return overriding(RIGHT, deflections=deflections)


def images(keep):
    def method(true, *beta):
        found = np.asarray(true(*beta))
        return found[:, keep(found[0] + 1j * found[1])]

    return lens(images=method)


def remade(at, kind, quantity, **changes):
    profile = RIGHT.profile(kind, **at.parameters | changes)
    return np.asarray(getattr(profile, quantity)(at.x, at.y))


def short_series(true, kind, **parameters):
    if kind != "epl":
        return true(kind, **parameters)
    return mass.EPL(**parameters, accuracy=mass.Accuracy(tolerance=2e-4, min_axis_ratio=0.1))


def shared_cache():
    latest = {}

    def profile(true, kind, **parameters):
        latest[kind] = true(kind, **parameters)
        return SimpleNamespace(
            **{n: lambda x, y, n=n: getattr(latest[kind], n)(x, y) for n in QUANTITIES}
        )

    return overriding(RIGHT, profile=profile)


def one_slope_for_all(true, parts):
    slope = parts[0][1].get("gamma")
    return true([(k, p | {"gamma": slope} if k == "epl" else p) for k, p in parts])


def solver_without_sheet(true, parts):
    rest = [(kind, {"kappa": 0.0} if kind == "sheet" else p) for kind, p in parts]
    return overriding(true(parts), images=lambda _, *beta: true(rest).images(*beta))


def bilinear_quasars(true, given):
    image = np.asarray(true(given | {"quasars": []}))
    for quasar in given["quasars"]:
        centred = np.asarray(true(given | {"sources": [], "quasars": [quasar | {"x": 0, "y": 0}]}))
        shift = np.array([quasar["y"], quasar["x"]]) / given["pixel_scale"]
        image = image + ndimage.shift(centred, shift, order=1)
    return image


def now_and_then(every):
    calls = count(1)
    return lambda true, *arguments: true(*arguments) * (0.5 if next(calls) % every == 0 else 1)


def transformed(**methods):
    return lens(mass_sheet_transform=lambda true, lam: overriding(true(lam), **methods))


def slightly(true, *arguments, **keywords):
    return 1.0001 * np.asarray(true(*arguments, **keywords))


def corner(where):
    """An error of 0.01 %, only where the condition holds."""
    return lambda value, at: value * (1 + 1e-4 * where(at))


def moved(entries, *names, by):
    return [entry | {name: entry[name] + by for name in names} for entry in entries]


def gaps(z):
    return np.abs(z[:, None] - z) + np.triu(np.full((z.size, z.size), np.inf))


# fmt: off
REPORTED = {
    "potential of the wrong sign": (
        values("gnfw", potential=lambda v, at: -v), "identity.gradient[gnfw]"),
    "potential lacks a factor of the scale radius": (
        values("gnfw", potential=lambda v, at: v / at.r_s), "identity.laplacian[gnfw]"),
    "round potential for an ellipse": (
        values("gaussian", potential=lambda v, at: remade(at, "gaussian", "potential", e1=0, e2=0)),
        "identity.gradient[gaussian]"),
    "convergence silently zero": (
        values("gaussian", convergence=lambda v, at: 0 * v),
        "identity.flux[gaussian] accuracy.convergence[gaussian]"),
    "potential 7 % out of step": (
        values("gnfw", potential=lambda v, at: 1.07 * v), "accuracy.potential[gnfw]"),
    "elliptical form normalised unlike the round one": (
        keywords("gaussian", lambda p: {"mass": p.mass * (1 if p.e else 2 / np.pi)}),
        "limit.round[gaussian]"),
    "major-axis width taken for the mean width": (
        keywords("gaussian", lambda p: {"sigma": p.sigma * np.sqrt(p.q)}),
        "accuracy.deflection[gaussian]"),
    "another definition of theta_E": (
        keywords("epl", lambda p: {"theta_E": p.theta_E * np.sqrt((1 + p.q**2) / (2 * p.q))}),
        "limit.isothermal crosscheck.profile[epl]"),
    "an ellipticity conversion of its own": (
        keywords("epl", lambda p: {"e1": p.e1 / (1 + p.e**2), "e2": p.e2 / (1 + p.e**2)}),
        "accuracy.shear[epl]"),
    "position angle measured clockwise": (
        keywords("epl", lambda p: {"e2": -p.e2}), "symmetry.rotation[epl]"),
    "image upside down": (
        lens(render=lambda true, given: true(given)[::-1]), "render.lensed crosscheck.image"),
    "NaN when round": (
        everything("epl", lambda v, at: v * (np.nan if at.q == 1 else 1)), "seam.round[epl]"),
    "NaN gradient at zero ellipticity": (
        jacobian(lambda v, name, at: v * (np.nan if name == "e1" and at.e1 == at.e2 == 0 else 1)),
        "gradient.seams[epl]"),
    "NaN deflection at the centre": (
        values("gnfw", deflection=lambda v, at: np.where(at.r == 0, np.nan, v)),
        "seam.centre[gnfw]"),
    "no branch for r = r_s": (
        values("gnfw", deflection=lambda v, at: np.where(at.r == at.r_s, -v, v)),
        "seam.scale_radius[gnfw] seam.grid[gnfw]"),
    "convergence lost one step below r_s": (
        values("gnfw", convergence=lambda v, at: v * (at.r != np.nextafter(at.r_s, 0))),
        "seam.scale_radius[gnfw]"),
    "a series too short for flat lenses": (
        overriding(RIGHT, profile=short_series), "range.flattened[epl]"),
    "a special function in pieces, 3e-6 apart": (
        values("gaussian", deflection=lambda v, at: v * (1 + 3e-6 * (at.r > 1.6 * at.sigma))),
        "accuracy.deflection[gaussian]"),
    "round computed at q = 0.9999": (
        keywords("gaussian", lambda p: {} if p.e else {"e1": 5e-5}), "seam.round[gaussian]"),
    "float32 inside a float64 render": (
        lens(render=lambda true, given: np.float32(true(given)) + np.float32(1e3) - 1e3),
        "render.psf"),
    "two profiles share cached parameters": (shared_cache(), "backend.repeat[epl]"),
    "two EPLs in a lens share a slope": (
        overriding(RIGHT, lens=one_slope_for_all), "symmetry.superposition"),
    "correlation for convolution": (scene(lambda s: {"psf": s.psf[::-1, ::-1]}), "render.psf"),
    "width in sub-pixels taken for pixels": (
        scene(lambda s: {"sources": [
            g | {"sigma": g["sigma"] / s.supersampling} for g in s.sources]}),
        "render.moments"),
    "0.01 pixel off with even supersampling": (
        scene(lambda s: {} if s.supersampling % 2 else {
            "sources": moved(s.sources, "center_x", by=0.01 * s.pixel_scale),
            "quasars": moved(s.quasars, "x", by=0.01 * s.pixel_scale)}),
        "render.moments render.quasar"),
    "pixel response applied twice": (
        lens(render=lambda true, given: ndimage.convolve1d(true(given), [1 / 24, 11 / 12, 1 / 24])),
        "render.moments"),
    "quasars shifted bilinearly": (lens(render=bilinear_quasars), "render.quasar_width"),
    "the last image is lost": (
        images(lambda z: np.arange(z.size) != 3),
        "images.parity images.complete crosscheck.images"),
    "the solver ignores the sheet": (
        overriding(RIGHT, lens=solver_without_sheet), "images.trace_back"),
    "delays from the physical deflection": (
        lens(arrival_times=lambda true, *a, **c: true(*a, **c) * (
            RIGHT.distances(**c)[1] / RIGHT.distances(**c)[2])),
        "delays.sis"),
    "a surplus 1 + z in the delay": (
        lens(arrival_times=lambda true, *a, **c: true(*a, **c) * (1 + c["z_lens"])),
        "delays.fermat crosscheck.delays"),
    "Einstein radius ignores kappa_ext": (
        lens(with_external_convergence=lambda true, kappa: true(0.0)), "mass_sheet.external"),
    "a likelihood term is not normalised": (
        overriding(RIGHT, delay_log_likelihood=lambda true, model, seen, *widths: (
            true(model, seen, *widths) - true(seen, seen, *widths))),
        "likelihood.delays"),
    "Gaussians that lack the cusp, for the gNFW": (
        overriding(RIGHT, profile=lambda true, kind, **p: (
            mass.GNFWMGE(**p, expansion=mass.PAPER_EXPANSION) if "gnfw" in kind
            else true(kind, **p))),
        "expansion.accuracy crosscheck.round[gnfw]"),
    "an expansion that ignores its range": (
        overriding(RIGHT, expanded_gnfw=lambda true, *_, **p: true(20, 1 / 200, 20.0, **p)),
        "expansion.map"),
    "values frozen near the centre": (
        values("epl", deflection=lambda v, at: v * np.minimum(1, at.r / 0.003)),
        "range.radii[epl]"),
    "NaN gradients in reverse mode only": (
        jacobian(lambda v, name, at: v * (np.nan if at.mode == "reverse" else 1)),
        "gradient.reverse[epl]"),
    "NaN gradients from a ray through the centre": (
        jacobian(lambda v, name, at: v * (1 if np.hypot(at.x, at.y).all() else np.nan)),
        "gradient.centre[epl]"),
    "half a sum, now and then": (lens(log_likelihood=now_and_then(12)), "backend.repeat_sum"),
}
SUBTLE = {
    "steep, flat and large": (
        everything("gnfw", corner(lambda at: at.gamma_in > 1.9 and at.q < 0.35 and at.r_s > 18)),
        "accuracy.deflection[gnfw]"),
    "a narrow band of slopes": (
        everything("epl", corner(lambda at: 2.31 < at.gamma < 2.32)), "accuracy.deflection[epl]"),
    "one angle at middling axis ratios": (
        everything("epl", corner(lambda at: 30 < at.phi < 40 and 0.5 < at.q < 0.6)),
        "accuracy.deflection[epl]"),
    "potential at the smallest radii of steep lenses": (
        values("epl", potential=corner(lambda at: (at.r < 0.012) & (at.gamma > 2.7))),
        "accuracy.potential[epl]"),
    "convergence far out, in one quadrant": (
        values("epl", convergence=corner(lambda at: (at.r > 9) & (at.dx < 0) & (at.dy < 0))),
        "accuracy.convergence[epl]"),
    "psi_xy of shallow halos": (
        values("gnfw", hessian=corner(lambda at: np.array([[0], [at.gamma_in < 0.3], [0]]))),
        "accuracy.shear[gnfw]"),
    "the Hessian alone": (
        values("epl", hessian=corner(lambda at: True)), "identity.hessian[epl]"),
    "next to gamma = 2": (
        everything("epl", corner(lambda at: 0 < abs(at.gamma - 2) < 1e-6)), "seam.slope[epl]"),
    "at gamma_in = 1": (everything("gnfw", corner(lambda at: at.gamma_in == 1)), "limit.nfw"),
    "on the y axis": (values("epl", deflection=corner(lambda at: at.dx == 0)), "seam.axes[epl]"),
    "below the x axis": (
        values("epl", deflection=corner(lambda at: at.dy < 0)), "symmetry.reflection[epl]"),
    "far from the origin": (
        everything("epl", corner(lambda at: at.center_x > 5)), "symmetry.translation[epl]"),
    "a core of fixed size": (
        values("epl", deflection=lambda v, at: v / np.sqrt(1 + (2e-4 / at.r) ** 2)),
        "symmetry.scaling[epl]"),
    "a twist of 1e-4": (
        values("epl", deflection=lambda v, at: v + 1e-4 * np.array([-v[1], v[0]])),
        "identity.curl[epl]"),
    "in large batches": (
        values("epl", deflection=corner(lambda at: at.x.size > 1000)), "backend.batch[epl]"),
    "a sheet 0.01 % too strong": (
        everything("sheet", corner(lambda at: True)), "mass_sheet.profile[epl]"),
    "the derivative in the slope": (
        jacobian(lambda v, name, at: v * (1 + 1e-4 * (name == "gamma"))), "gradient.forward[epl]"),
    "under jit": (backend("jit", 1.0001), "backend.jit[epl]"),
    "under vmap": (backend("vmap", 1.0001), "backend.vmap[epl]"),
    "on the GPU": (backend("gpu", 1.0001), "backend.gpu[epl]"),
    "pairs closer than 0.02 arcsec merge": (images(lambda z: gaps(z).min(1) > 0.02), "images.fold"),
    "triples closer than 0.2 arcsec merge": (images(lambda z: gaps(z).min(1) > 0.2), "images.cusp"),
    "magnifications": (lens(magnification=slightly), "images.magnification"),
    "distances": (overriding(RIGHT, distances=slightly), "delays.distances"),
    "likelihood": (lens(log_likelihood=slightly), "likelihood.image crosscheck.likelihood"),
    "the middle of a non-square image": (
        scene(lambda s: {"sources": moved(s.sources, "center_y", by=1e-4 * np.ptp(s.shape))}),
        "render.non_square"),
    "lambda in the transform": (
        lens(mass_sheet_transform=lambda true, lam: true(1.001 * lam)),
        "mass_sheet.images mass_sheet.image mass_sheet.likelihood"),
    "magnifications after the transform": (
        transformed(magnification=slightly), "mass_sheet.magnification"),
    "delays after the transform": (transformed(arrival_times=slightly), "mass_sheet.delays"),
}
# fmt: on
GALLERY = REPORTED | SUBTLE


@pytest.fixture(autouse=True)
def sweeps_alone(monkeypatch):
    monkeypatch.setattr("lensval.checks.cases.draw", lambda *_: [])
    monkeypatch.setattr("lensval.checks.run.SHRINK_SECONDS", 0)


@pytest.fixture(scope="module")
def peer():
    from lensval.adapters.lenstronomy import Lenstronomy

    return Lenstronomy()


@pytest.mark.parametrize("fault", GALLERY)
def test_the_fault_is_caught(fault, peer):
    code, catchers = GALLERY[fault]
    records = run_checks(code, catchers.split(), peer=peer)
    assert {record.label: record.status for record in records if record.status != "fail"} == {}


@pytest.mark.parametrize(
    ("code", "check"),
    [
        (everything("epl", corner(lambda at: False)), "seam.axes[epl]"),
        (keywords("epl", lambda p: {}), "symmetry.rotation[epl]"),
        (jacobian(lambda v, name, at: v), "gradient.forward[epl]"),
        (backend("gpu", 1), "backend.gpu[epl]"),
        (images(lambda z: gaps(z).min(1) > 0), "images.fold"),
        (scene(lambda s: {}), "render.non_square"),
        (transformed(), "mass_sheet.delays"),
    ],
)
def test_a_wrapper_without_a_fault_passes(code, check):
    assert [record.status for record in run_checks(code, [check])] == ["pass"]


def test_every_check_catches_a_fault_and_no_fault_needs_a_peer():
    catchers = [[c.partition("[")[0] for c in names.split()] for _, names in GALLERY.values()]
    assert {name for names in catchers for name in names} == set(CATALOGUE)
    assert all(any(not CATALOGUE[name].needs_peer for name in names) for names in catchers)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize("fault", GALLERY)
def test_the_fault_is_caught_on_other_seeds(fault, seed):
    code, catchers = GALLERY[fault]
    alone = [name for name in catchers.split() if not name.startswith("crosscheck")]
    assert any(record.status == "fail" for record in run_checks(code, alone, seed=seed))
