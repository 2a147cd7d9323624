"""A whole lensed quasar, rendered by lenstronomy."""

from typing import Any

import numpy as np
from lenstronomy.Util.class_creator import create_image_model

from .keyword_model import grid_keywords


def render(
    model: dict[str, Any], shape: tuple[int, int], pixel_scale: float, psf: Any, finer: int
) -> Any:
    """`model` is from `exchange.to_lenstronomy`, and `psf` is on pixels `finer` times as fine."""
    blank = np.zeros(shape)
    grid = grid_keywords({"shape": shape, "pixel_scale": pixel_scale})
    kernel = {
        "psf_type": "PIXEL",
        "kernel_point_source": np.array(psf),
        "point_source_supersampling_factor": finer,
    }
    numerics = {
        "supersampling_factor": finer,
        "supersampling_convolution": True,
        "supersampling_kernel_size": len(psf) // finer,
        "point_source_supersampling_factor": finer,
    }
    data = {"image_data": blank, "noise_map": blank + 1} | grid
    image_model = create_image_model(data, kernel, numerics, model["kwargs_model"])
    return image_model.image(
        **{key: value for key, value in model.items() if key != "kwargs_model"}
    )
