"""Other codes' quickest calls, each in its own environment. Each times itself, after compiling."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

os.environ["XLA_FLAGS"] = "--xla_cpu_prefer_vector_width=512"  # as lensval has it
THREADS = ThreadPoolExecutor(2)


class Timed:
    def profile(self, kind, **parameters):
        """lensval's protocol, which runs these in their own environments, asks for this."""

    def prepare(self, what, inputs):
        """Returns the result of a first call."""
        self.calls = getattr(self, "calls", {}) | {what: getattr(self, what)(**inputs)}
        return np.asarray(self.calls[what]())

    def seconds(self, what):
        start = time.perf_counter()
        self.calls[what]()
        return time.perf_counter() - start

    def seconds_in_two_chains(self, what):
        """For each call, when two threads make three each."""
        start = time.perf_counter()
        list(THREADS.map(self.seconds, [what] * 6))
        return (time.perf_counter() - start) / 6


def compiled(function, *arguments):
    import jax

    call, arguments = jax.jit(function), jax.device_put(arguments)
    return lambda: jax.block_until_ready(call(*arguments))


class Lensval(Timed):
    """The public calls, with the settings that a program importing lensval has."""

    name, tolerance = "lensval", 1e-6

    def _deflection(self, kind, xy, keywords):
        import jax

        from lensval import mass

        profile = getattr(mass, kind)(**keywords, accuracy=mass.Accuracy(self.tolerance))
        x, y = jax.numpy.asarray(xy)
        return lambda: jax.block_until_ready(profile.deflection(x, y))

    def epl(self, xy, **keywords):
        return self._deflection("EPL", xy, keywords)

    def gnfw(self, xy, **keywords):
        return self._deflection("GNFW", xy, keywords)


class FinerLensval(Lensval):
    name, tolerance = "lensval at 1e-10", 1e-10


class LensvalInAFit(Timed):
    """With the command line's settings."""

    name = "lensval"

    def _gradient(self, model):
        from lensval.numerics import process

        process.keep_calls_whole()
        process.keep_freed_memory()
        process.cache_compilations()
        from lensval.bench import likelihoods

        workload, error = likelihoods.likelihood(model), likelihoods.deflection_error(model)
        workload.checked_error()
        return lambda: (workload.run(), error)[1]

    def composite_gradient(self):
        return self._gradient("composite")

    def epl_gradient(self):
        return self._gradient("epl")


class Paper(Timed):
    name = "the paper's method"

    def composite_gradient(self):
        """Its call gives the error of its deflections."""
        import paper_method

        call, error = paper_method.build()
        return lambda: (call(), error)[1]


class Lenstronomy(Timed):
    name = "lenstronomy"

    def epl(self, xy, **keywords):
        from lenstronomy.LensModel.Profiles.epl_numba import EPL_numba

        profile, (x, y) = EPL_numba(), np.array(xy)
        return lambda: profile.derivatives(x, y, **keywords)

    def gnfw(self, xy, kappa_s, r_s, gamma_in, **shape):
        from lenstronomy.LensModel.Profiles.gauss_decomposition import GeneralizedNFWEllipseGaussDec
        from lenstronomy.LensModel.Profiles.gnfw import GNFW

        profile, alpha = (
            GeneralizedNFWEllipseGaussDec(),
            GNFW().kappa_s_to_alpha_Rs(kappa_s, r_s, gamma_in),
        )
        return lambda: profile.derivatives(*xy, Rs=r_s, alpha_Rs=alpha, gamma_in=gamma_in, **shape)


class JAXtronomy(Timed):
    name = "jaxtronomy"

    def epl(self, xy, **keywords):
        from jaxtronomy.LensModel.Profiles.epl import EPL

        return compiled(lambda xy, keywords: EPL().derivatives(*xy, **keywords), xy, keywords)


class PyAutoLens(Timed):
    """On JAX. Its points are (y, x), and it measures a halo along its major axis."""

    name = "pyautolens"

    def _deflection(self, build, xy, values):
        import autolens as al
        import jax.numpy as jnp

        def call(points, values):
            found = build(al, values).deflections_yx_2d_from(al.Grid2DIrregular(points), xp=jnp)
            return jnp.asarray(found.array).T[::-1]

        return compiled(call, np.ascontiguousarray(xy[::-1].T), values)

    def epl(self, xy, theta_E, gamma, e1, e2, center_x, center_y):
        def build(al, values):
            return al.mp.PowerLawIntermediate((center_y, center_x), (e2, e1), *values)

        return self._deflection(build, xy, (theta_E, gamma))

    def gnfw(self, xy, kappa_s, r_s, gamma_in, e1, e2, center_x, center_y):
        def build(al, values):
            return al.mp.gNFW((center_y, center_x), (e2, e1), *values)

        major = np.sqrt((1 + np.hypot(e1, e2)) / (1 - np.hypot(e1, e2)))
        return self._deflection(build, xy, (kappa_s, gamma_in, r_s * major))


class Herculens(Timed):
    name = "herculens"

    def epl(self, xy, **keywords):
        from herculens import MassModel

        model = MassModel(["EPL"])
        return compiled(lambda xy, keywords: model.alpha(*xy, [keywords]), xy, keywords)

    def epl_gradient(self, image, sigma, psf, pixel_scale, arcs, lens):
        """Of an EPL, shear, perturbers and a 74-pixel source: no quasars, lens light or prior."""
        import jax
        from herculens import PSF, LensImage, LightModel, MassModel, PixelGrid
        from herculens.LightModel.Profiles.pixelated import Pixelated

        corner = -pixel_scale * (len(image) - 1) / 2
        model = LensImage(
            PixelGrid(*image.shape, pixel_scale * np.eye(2), corner, corner),
            PSF("PIXEL", kernel_point_source=psf),
            lens_mass_model_class=MassModel([name for name, _ in lens]),
            source_model_class=LightModel(
                [Pixelated(adaptive_grid=True)], kwargs_pixelated={"num_pixels": 74}
            ),
            source_arc_mask=arcs,
            kwargs_numerics={"supersampling_factor": 2},
        )

        def chi_square(keywords, pixels):
            found = model.model(
                keywords, [{"pixels": pixels}], lens_light_add=False, point_source_add=False
            )
            return (((found - image) / sigma) ** 2).sum()

        gradient = jax.grad(chi_square, (0, 1))
        call = compiled(gradient, [keywords for _, keywords in lens], np.ones((74, 74)))
        return lambda: call()[1]
