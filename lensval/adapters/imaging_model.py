"""Images and likelihoods from lenstronomy or JAXtronomy, whose modules have the same names."""

from pkgutil import resolve_name
from typing import Any

import numpy as np
from lenstronomy.Data.psf import PSF

from .keyword_model import KeywordModel, grid_keywords, source_keywords


class ImagingModel(KeywordModel):
    package: str

    def _make(self, name: str, *args: Any, **kwargs: Any) -> Any:
        return resolve_name(f"{self.package}.{name}")(*args, **kwargs)

    def images(self, beta_x: float, beta_y: float) -> Any:
        """From the semi-analytic solver where it applies, and otherwise from the grid search."""
        solver = self._make("LensModel.Solver.lens_equation_solver:LensEquationSolver", self.model)
        method = "analytical" if self.model.lens_model_list[0] == "EPL" else "lenstronomy"
        return solver.image_position_from_source(beta_x, beta_y, self.kwargs, solver=method)

    def render(self, scene: dict[str, Any]) -> Any:
        blank = np.zeros(scene["shape"])
        model = self._image_model(scene, None, image_data=blank, noise_map=blank + 1)
        return model.image(**self._keywords(scene))

    def log_likelihood(self, scene: dict[str, Any], data: Any, sigma: Any, mask: Any) -> Any:
        model = self._image_model(scene, mask, image_data=data, noise_map=sigma)
        return model.likelihood_data_given_model(**self._keywords(scene))

    def _image_model(self, scene: dict[str, Any], mask: Any, **data: Any) -> Any:
        sources = ["GAUSSIAN_ELLIPSE"] * len(scene["sources"])
        quasars = ["UNLENSED"] * len(scene["quasars"])
        return self._make(
            "ImSim.image_model:ImageModel",
            self._make("Data.imaging_data:ImageData", **data, **grid_keywords(scene)),
            PSF("PIXEL", kernel_point_source=scene["psf"]),
            lens_model_class=self.model,
            source_model_class=self._make("LightModel.light_model:LightModel", sources),
            point_source_class=self._make("PointSource.point_source:PointSource", quasars),
            kwargs_numerics={"supersampling_factor": scene["supersampling"]},
            likelihood_mask=mask,
        )

    def _keywords(self, scene: dict[str, Any]) -> dict[str, Any]:
        names = {"ra_image": "x", "dec_image": "y", "point_amp": "flux"}
        quasars = [
            {name: np.array([q[key]]) for name, key in names.items()} for q in scene["quasars"]
        ]
        sources = source_keywords(scene)
        return {"kwargs_lens": self.kwargs, "kwargs_source": sources, "kwargs_ps": quasars}
