"""lensval's own physics, behind the same protocol as any other code."""

from importlib.metadata import version
from typing import Any

import jax
import numpy as np

from lensval import light, mass
from lensval.adapters.autodiff import JaxCode
from lensval.cosmology import FlatLCDM
from lensval.imaging import Camera, Grid, gaussian_log_likelihood
from lensval.lensing import Lens, time_delays
from lensval.numerics.arrays import floats
from lensval.numerics.process import cache_compilations
from lensval.protocol import Array, Components, Parameters

CLASSES = {
    name.lower(): getattr(mass, name)
    for name in (
        "EPL",
        "SIS",
        "Shear",
        "Sheet",
        "Gaussian",
        "Sersic",
        "StellarMGE",
        "GNFW",
        "GNFWMGE",
    )
}


class Reference(JaxCode):
    name = "reference"
    version = version("lensval")

    def __init__(self) -> None:
        cache_compilations()

    def translate(self, kind: str, parameters: Parameters) -> Any:
        if kind == "nfw":
            return mass.GNFW, parameters | {"gamma_in": 1.0}
        return (CLASSES[kind], parameters) if kind in CLASSES else None

    def expanded_gnfw(self, count: int, smallest: float, largest: float, **parameters: Any) -> Any:
        return mass.GNFWMGE(**parameters, expansion=mass.Expansion(count, smallest, largest))

    def lens(self, components: Components) -> Any:
        return ReferenceLens(
            Lens(tuple(self.profile(kind, **values) for kind, values in components))
        )

    def distances(self, z_lens: float, z_source: float, H0: float, Omega_m: float) -> Any:
        cosmology = FlatLCDM(floats(H0), floats(Omega_m))
        distance = cosmology.angular_diameter_distance
        d_dt = cosmology.time_delay_distance(z_lens, z_source)
        return distance(z_lens), distance(z_source), distance(z_source, z_lens), d_dt

    def delay_log_likelihood(self, model: Array, observed: Any, lower: Any, upper: Any) -> Any:
        from lensval.inference.priors import SplitNormal  # only this check should wait for NumPyro

        return SplitNormal(observed, lower, upper, -np.inf, np.inf).log_prob(model).sum()


class ReferenceLens:
    def __init__(self, lens: Lens) -> None:
        self.lens = lens
        self.potential, self.deflection = lens.potential, lens.deflection
        self.convergence, self.hessian = lens.convergence, lens.hessian
        self.magnification = lens.magnification

    def images(self, beta_x: float, beta_y: float) -> Any:
        return self.lens.images(beta_x, beta_y)[:2]

    def arrival_times(
        self,
        x: Array,
        y: Array,
        beta_x: float,
        beta_y: float,
        z_lens: float,
        z_source: float,
        H0: float,
        Omega_m: float,
    ) -> Any:
        distance = FlatLCDM(floats(H0), floats(Omega_m)).time_delay_distance(z_lens, z_source)
        return time_delays(self.lens.fermat_potential(x, y, beta_x, beta_y), distance)

    def render(self, scene: Parameters) -> Any:
        grid = Grid(tuple(scene["shape"]), scene["pixel_scale"])
        camera = Camera(grid, scene["psf"], scene["supersampling"], binning="box")
        sources = [light.MGE(**source) for source in scene["sources"]]
        quasars = [[quasar[key] for quasar in scene["quasars"]] for key in ("x", "y", "flux")]
        return _render(
            camera, sources, self.lens.ray_shoot(*np.asarray(camera.rays)), np.array(quasars)
        )

    def log_likelihood(self, scene: Parameters, data: Array, sigma: Array, mask: Array) -> Any:
        return _log_likelihood(self.render(scene), data, mask / sigma)

    def mass_sheet_transform(self, lam: float) -> Any:
        return ReferenceLens(self.lens.mass_sheet_transform(lam))

    def with_external_convergence(self, kappa_ext: float) -> Any:
        return ReferenceLens(self.lens.with_external_convergence(kappa_ext))


@jax.jit
def _render(camera: Camera, sources: list[light.MGE], beta: Any, quasars: Any) -> Any:
    brightness = sum((source.brightness(*beta) for source in sources), 0 * beta[0])
    return camera.render(brightness, tuple(quasars))


_log_likelihood = jax.jit(gaussian_log_likelihood)
