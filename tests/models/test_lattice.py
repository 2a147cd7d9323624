import jax.numpy as jnp
import numpy as np
import pytest

from lensval.imaging import Grid
from lensval.models.pixels.arcs import MARKERS, Arcs
from lensval.models.pixels.lattice import Lattice

CENTERS = np.array([0.02 - 0.01j, 1.2 + 0.9j])


def deflection(z, centers):
    """A point mass of Einstein radius 0.3" and an SIS of 1" on the first, and an SIS of 0.1"."""
    first, second = (z - center for center in centers)
    return 0.09 / first.conj() + first / abs(first) + 0.1 * second / abs(second)


def worst_error(grid, finer, drift):
    xy = np.array(grid.coordinates(finer))
    z = (xy[0] + 1j * xy[1]).ravel()
    places = np.random.default_rng(0).permutation(np.flatnonzero(abs(z) > 0.2))
    lattice = Lattice(xy, Arcs(places, 0, 0, 0, CENTERS))
    nodes = np.array([1, 1j]) @ np.asarray(lattice.xy)
    np.testing.assert_array_equal(nodes[:MARKERS], z[places[:MARKERS]])
    found = lattice(jnp.asarray(deflection(nodes, CENTERS + drift)))
    return np.abs(found - deflection(z[places], CENTERS + drift)).max(), len(nodes) / len(places)


@pytest.mark.parametrize(
    ("grid", "finer", "share"),
    [
        (Grid((150, 150), 0.031), 2, 0.5),
        (Grid((61, 90), 0.045, ((0.6, 0.8), (0.8, -0.6))), 3, 0.5),
        (Grid((40, 40), 0.1), 1, 2),
    ],
)
def test_interpolated_rays_are_exact_while_the_mass_stays_near_its_place(grid, finer, share):
    error, traced = worst_error(grid, finer, 0.07 + 0.07j)
    assert error < 1e-6
    assert traced < share


def test_the_error_shows_when_the_mass_moves_among_the_nodes():
    assert worst_error(Grid((150, 150), 0.031), 2, 0.7)[0] > 1e-3
