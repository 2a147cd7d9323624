"""Herculens, whose profiles have lenstronomy's conventions."""

from functools import cache, partial
from importlib.metadata import version
from typing import Any

import jax
from herculens import PSF, LensImage, LightModel, MassModel, PixelGrid

from .autodiff import JaxCode
from .keyword_model import KeywordModel, grid_keywords, source_keywords

NAMES = {"epl": "EPL", "sis": "SIS", "shear": "SHEAR"}


@cache
def mass_model(*names: str) -> MassModel:
    """Plain calls compile the EPL's series anew each time, so only the deflection is left plain."""
    model = MassModel(list(names))
    model.potential, model.hessian = jax.jit(model.potential), jax.jit(model.hessian)
    return model


def single(model: MassModel, **values: Any) -> KeywordModel:
    return KeywordModel(model, [values])


BUILDERS = {kind: partial(single, mass_model(name)) for kind, name in NAMES.items()}


class Herculens(JaxCode):
    name = "herculens"
    version = f"{version('herculens')} (JAX {version('jax')})"

    def translate(self, kind: str, parameters: dict[str, Any]) -> Any:
        return (BUILDERS[kind], parameters) if kind in BUILDERS else None

    def lens(self, components: list[tuple[str, dict[str, Any]]]) -> Any:
        """Herculens has no sheet, but an empty one is the same as an empty shear."""
        nothing = ("shear", {"gamma1": 0.0, "gamma2": 0.0})
        parts = [nothing if part[1] == {"kappa": 0} else part for part in components]
        if any(kind not in NAMES for kind, _ in parts):
            return None
        return Lens(
            mass_model(*(NAMES[kind] for kind, _ in parts)), [values for _, values in parts]
        )


class Lens(KeywordModel):
    def render(self, scene: dict[str, Any]) -> Any:
        rows, columns = scene["shape"]
        model = LensImage(
            PixelGrid(columns, rows, **grid_keywords(scene)),
            PSF("PIXEL", kernel_point_source=scene["psf"]),
            lens_mass_model_class=self.model,
            source_model_class=LightModel(["GAUSSIAN_ELLIPSE"] * len(scene["sources"])),
            kwargs_numerics={"supersampling_factor": scene["supersampling"]},
        )
        image = model.source_surface_brightness(source_keywords(scene), self.kwargs)
        for quasar in scene["quasars"]:
            image += model.ImageNumerics.render_point_sources(
                quasar["x"], quasar["y"], quasar["flux"]
            )
        return image
