"""Quadrature rules, built once in NumPy."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def gauss_legendre(order: int, edges: ArrayLike = (0.0, 1.0)) -> tuple[Floats, Floats]:
    """Nodes and weights of the composite rule with `order` nodes between neighbouring edges."""
    nodes, weights = legendre.leggauss(order)
    start, width = np.asarray(edges)[:-1, None], np.diff(edges)[:, None]
    return (start + width * (nodes + 1) / 2).ravel(), (width * weights / 2).ravel()


def product_rule(
    kernels: Callable[[Floats], Floats], order: int, edges: ArrayLike, resolution: int
) -> tuple[Floats, Floats]:
    """Nodes s_k and weights W_kj such that integral f(s) kernels(s)_j ds = sum_k f(s_k) W_kj.

    Only f has to be smooth. The kernels are integrated once against its interpolating polynomials,
    on `resolution` points a panel, and may oscillate or have inverse square roots at the edges.
    """
    angle, weight = gauss_legendre(resolution, (0, np.pi))
    fine, fine_weight = -np.cos(angle), weight * np.sin(angle)
    to_series = np.linalg.inv(legendre.legvander(legendre.leggauss(order)[0], order - 1))
    cardinal = legendre.legvander(fine, order - 1) @ to_series
    weights = [
        (cardinal.T * fine_weight * width / 2) @ kernels(start + width * (fine + 1) / 2)
        for start, width in zip(np.asarray(edges)[:-1], np.diff(edges), strict=True)
    ]
    return gauss_legendre(order, edges)[0], np.concatenate(weights)
