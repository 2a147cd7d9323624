import numpy as np

from lensval.reporting.lens_figures import image_panels


def test_masked_pixels_are_left_blank():
    image, sigma = np.arange(16.0).reshape(4, 4), np.full((4, 4), 0.1)
    sigma[0, 0] = np.inf
    summary = {
        "image": {"pixel_scale": 0.1, "orientation": np.eye(2)},
        "source_reach": 1.0,
        "provenance": {"configuration": {"images": {}}},
    }
    figure = image_panels({"data": image, "model": image, "source": image, "sigma": sigma}, summary)
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array().mask, np.isinf(sigma))
