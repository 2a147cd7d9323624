"""Workloads other than the lens likelihoods."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lensval import Lens, mass
from lensval.bench.workload import Workload
from lensval.checks import oracle
from lensval.dynamics import Bins, Gaussians, Response, Viewing, vrms
from lensval.numerics.quadrature import Floats

RAYS = 40_000
KPC_PER_ARCSEC = 7.0
SHAPE = {"e1": -0.043, "e2": 0.048, "center_x": 0.01, "center_y": -0.013}
PROFILES: dict[str, tuple[Any, dict[str, Any]]] = {
    "epl": (mass.EPL, {"theta_E": 1.0, "gamma": 1.83} | SHAPE),
    "gnfw": (mass.GNFW, {"kappa_s": 0.052, "r_s": 9.21, "gamma_in": 1.32} | SHAPE),
    "gaussian": (mass.Gaussian, {"mass": 1.2, "sigma": 0.85} | SHAPE),
    "sersic": (mass.Sersic, {"k_eff": 0.3, "R_sersic": 0.9, "n_sersic": 3.5} | SHAPE),
    "sis": (mass.SIS, {"theta_E": 1.0, "center_x": 0.01, "center_y": -0.013}),
}
_CHECKED_RAYS = 40


def rays(count: int = RAYS) -> Floats:
    """A square grid over the paper's field."""
    axis = np.linspace(-2.34, 2.34, round(count**0.5))
    return np.reshape(np.meshgrid(axis, axis), (2, -1))


def deflection_error(kind: str, xy: Floats, found: Any) -> float:
    """The worst relative error against quadrature, among rays spread over the grid."""
    some = np.linspace(0, xy.shape[1] - 1, _CHECKED_RAYS).astype(int)
    exact = oracle.fields(kind, PROFILES[kind][1], *xy[:, some]).deflection
    return float(np.max(np.hypot(*(np.asarray(found)[:, some] - exact)) / np.hypot(*exact)))


def deflection(profile: str = "gnfw", count: int = RAYS) -> Workload:
    """Through the public call, at an accuracy of 1e-6."""
    (build, keywords), xy = PROFILES[profile], rays(count)
    accuracy = {"accuracy": mass.Accuracy(1e-6)} if "e1" in keywords else {}
    built, (x, y) = build(**keywords, **accuracy), jnp.asarray(xy)
    return Workload(
        lambda: built.deflection(x, y), lambda found: deflection_error(profile, xy, found), 1e-6
    )


def solver() -> Workload:
    """A quad of an EPL in a shear. Its error is how far the images' rays miss, by quadrature."""
    lens, source = (
        Lens([mass.EPL(**PROFILES["epl"][1]), mass.Shear(*jnp.array([0.02, -0.1]))]),
        (0.03, -0.02),
    )

    def error(images: Any) -> float:
        x, y = np.array(images[:2])[:, np.abs(images.magnification) > 0.1]
        alpha = oracle.fields("epl", PROFILES["epl"][1], x, y).deflection
        miss = [
            x - alpha[0] - 0.02 * x + 0.1 * y - source[0],
            y - alpha[1] + 0.1 * x + 0.02 * y - source[1],
        ]
        return float(np.abs(miss).max()) if len(x) == 4 else np.inf

    return Workload(lambda: lens.images(*source), error, 1e-7)


def population() -> Workload:
    """The likelihood and its gradient, checked against a finer quadrature."""
    from lensval.population.likelihood import RULES, Likelihood
    from lensval.population.recipe import PAPER_TRUTH, Survey
    from lensval.population.simulate import simulate
    from lensval.population.target import log_likelihood

    catalogue, truth = simulate(Survey(), 0).catalogue, np.array(PAPER_TRUTH)
    likelihood, gradient = Likelihood.of(catalogue), jax.jit(jax.value_and_grad(log_likelihood, 1))

    def error(result: Any) -> float:
        value, slope = gradient(Likelihood.of(catalogue, RULES[-2]), truth)
        of_slope = np.linalg.norm(result[1] - slope) / np.linalg.norm(slope)
        return float(np.max([abs(result[0] - value) / len(catalogue), of_slope]))

    return Workload(lambda: gradient(likelihood, truth), error, 0.01)


def jeans_inputs() -> tuple[Gaussians, Floats, Floats, Floats, Floats]:
    """The light and the stars' masses; and for each draw the halo's masses, its q, and beta_z."""
    light = Gaussians(*np.array([[1.0, 2, 6], [0.05, 0.25, 0.85], [0.8, 0.78, 0.75]]))
    rng, widths, draws = np.random.default_rng(0), Response.WIDTHS, 1000
    halo = 1e11 * widths ** rng.uniform(1.4, 2, (draws, 1)) / (1 + widths / 9) ** 1.7
    return (
        light,
        2e10 * light.total,
        halo,
        rng.uniform(0.8, 0.95, draws),
        rng.normal(0.12, 0.03, draws),
    )


def jeans() -> Workload:
    """An aperture's V_rms for many haloes, table included, checked against the direct integral."""
    light, stars, halo, q, anisotropy = jeans_inputs()
    bins, viewing = Bins.aperture(1.0), Viewing(90.0, 1.177)
    many = jax.jit(jax.vmap(Response.vrms, (None, None, 0, 0, None, 0)))

    def error(found: Any) -> float:
        columns = zip(
            (stars, light.sigma, light.q),
            (halo[0], Response.WIDTHS, np.full(halo.shape[1], q[0])),
            strict=True,
        )
        exact = vrms(
            light,
            Gaussians(*map(np.concatenate, columns)),
            bins,
            KPC_PER_ARCSEC,
            anisotropy[0],
            viewing,
        )
        return abs(found[0, 0] / exact[0] - 1)

    return Workload(
        lambda: many(Response(light, bins, viewing), stars, halo, q, KPC_PER_ARCSEC, anisotropy),
        error,
        1e-5,
        len(halo),
    )


def transforms() -> Workload:
    """The FFTs that any gradient at the paper's size needs: two there and back. It is the floor."""
    image = jnp.asarray(np.random.default_rng(0).normal(size=(216, 216)))

    @jax.jit
    def twice(image: Any) -> Any:
        return jnp.fft.irfft2(jnp.fft.rfft2(2 * jnp.fft.irfft2(jnp.fft.rfft2(image)))) / 2

    return Workload(lambda: twice(image), lambda found: float(np.abs(found - image).max()), 1e-12)


def yardstick() -> Workload:
    """Fixed work that uses none of lensval: the unit in which machines are compared."""
    start = jnp.asarray(np.random.default_rng(0).random((200, 200)))

    def step(xp: Any, image: Any) -> Any:
        return xp.log(2 + xp.abs(xp.fft.irfft2(xp.fft.rfft2(xp.exp(-(image**2))))))

    compiled = jax.jit(lambda image: jax.lax.fori_loop(0, 4, lambda _, x: step(jnp, x), image))

    def error(found: Any) -> float:
        return float(
            np.abs(found - step(np, step(np, step(np, step(np, np.asarray(start)))))).max()
        )

    return Workload(lambda: compiled(start), error, 1e-12)
